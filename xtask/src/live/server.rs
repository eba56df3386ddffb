//! A llama.cpp server on loopback, which ends with this value.

use std::{
    error::Error,
    fs::File,
    io::{self, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use super::supplies::beside_this_file;

const LONGEST_START: Duration = Duration::from_secs(120);

pub(super) struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    pub(super) fn start(program: &Path, model: &Path, log_folder: &Path) -> Result<Self, Box<dyn Error>> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let log_path = log_folder.join("server.log");
        let log = File::create(&log_path)?;
        let process = Command::new(program)
            .args(["--host", "127.0.0.1", "--port", &address.port().to_string(), "--offline", "--alias", "smollm2"])
            .args(["--threads", "1", "--parallel", "1", "--ctx-size", "8192", "--temp", "0", "--jinja"])
            .arg("--chat-template-file")
            .arg(beside_this_file("chat.jinja"))
            .arg("--model")
            .arg(model)
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        let (mut server, started) = (Self { process, address }, Instant::now());
        while !server.health().is_ok_and(|reply| reply.starts_with("HTTP/1.1 200")) {
            if server.process.try_wait()?.is_some() || started.elapsed() > LONGEST_START {
                return Err(format!("llama-server did not start; see {}", log_path.display()).into());
            }
            thread::sleep(Duration::from_millis(100));
        }
        Ok(server)
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    fn health(&self) -> io::Result<String> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")?;
        io::read_to_string(stream)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
