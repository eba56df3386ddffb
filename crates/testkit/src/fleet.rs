//! A fleet on this machine: a database, a repository named `project`, and as many gateways and workers as are asked for.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Instant,
};

use serde_json::{Value, json};

use crate::{DATABASE_PASSWORD, PATIENCE, Postgres, Run, World, extended, wait_until};

pub const USERS: [&str; 2] = ["first", "second"];

pub struct Fleet<'a> {
    pub world: &'a World,
    pub postgres: Postgres,
    /// It has one commit, with `README.md` and a `.gitignore` for `*.tmp`.
    pub repository: PathBuf,
}

/// A gateway or a worker. Dropping this kills it.
pub struct Node {
    pub child: Child,
    log: PathBuf,
}

/// One user at one gateway.
#[derive(Clone)]
pub struct Api {
    pub address: String,
    pub token: String,
}

/// A stream of server-sent events.
pub struct Events {
    reader: BufReader<TcpStream>,
    pub seen: Vec<Value>,
}

impl<'a> Fleet<'a> {
    /// `None`, with a note, if this machine has no PostgreSQL.
    pub fn new(world: &'a World, postgres_settings: &str) -> Option<Self> {
        let fleet =
            Self { world, postgres: Postgres::start(postgres_settings)?, repository: world.root.join("project") };
        world.configure("sandbox_mode = 'workspace-write'");
        world.write(world.root.join("password"), DATABASE_PASSWORD);
        world.write(fleet.repository.join("README.md"), "A project\n");
        world.write(fleet.repository.join(".gitignore"), "*.tmp\n");
        for arguments in ["init -q -b main", "add .", "-c user.name=Test -c user.email=test@localhost commit -qm Begin"]
        {
            fleet.git(&Vec::from_iter(arguments.split(' ')));
        }
        fleet.configure("", "");
        Some(fleet)
    }

    /// Writes `fleet.toml`, with further keys at its top and in the repository's table.
    pub fn configure(&self, top: &str, repository: &str) {
        let digest = |user| {
            let digest = ring::digest::digest(&ring::digest::SHA256, token_of(user).as_bytes());
            digest.as_ref().iter().fold(String::new(), |hex, byte| format!("{hex}{byte:02x}"))
        };
        let users = USERS.map(|user| format!("users.{user} = '{}'", digest(user))).join("\n");
        let url = self.repository.display();
        let text = format!(
            "pass_env = ['SCRIPTED_API_KEY']\n{users}\n{top}\n[repositories.project]\nurl = '{url}'\n{repository}"
        );
        self.world.write(self.world.home.join("fleet.toml"), text);
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        Run::of(self.world.other_command("git").current_dir(&self.repository).args(arguments), "").ok()
    }

    /// `latigo` with `arguments`, and the flags that name the database.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.command(arguments);
        command.args(["--database", &self.postgres.url(), "--monitor", "127.0.0.1:0", "--database-password-file"]);
        command.arg(self.world.root.join("password")).env("PGPASSWORD", DATABASE_PASSWORD);
        command
    }

    pub fn gateway(&self) -> Node {
        self.node(self.command(&["serve", "--port", "0"]), "Serving the fleet at ")
    }

    pub fn worker(&self, flags: &[&str]) -> Node {
        self.node(self.command(&[&["worker"], flags].concat()), "Working as worker ")
    }

    fn node(&self, mut command: Command, sign_of_life: &str) -> Node {
        let (_, log) = tempfile::NamedTempFile::new_in(&self.world.root).unwrap().keep().unwrap();
        let output = || File::options().append(true).open(&log).unwrap();
        let mut node =
            Node { child: command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn().unwrap(), log };
        wait_until("it is up", || {
            assert!(node.child.try_wait().unwrap().is_none(), "it did not start: {}", node.log());
            node.log().split_once(sign_of_life).is_some_and(|(_, rest)| rest.contains('\n'))
        });
        node
    }
}

impl Node {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// For a gateway.
    pub fn api(&self, user: &str) -> Api {
        Api { address: self.address_after("Serving the fleet at "), token: token_of(user) }
    }

    /// The status and the body of a page for monitoring.
    pub fn monitor(&self, path: &str) -> (u16, String) {
        Api { address: self.address_after("Metrics are at "), token: String::new() }.request("GET", path, "").unwrap()
    }

    pub fn metric(&self, name: &str) -> f64 {
        let (_, page) = self.monitor("/metrics");
        page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).expect(name)
    }

    fn address_after(&self, words: &str) -> String {
        self.log().split_once(words).unwrap().1.split('/').nth(2).unwrap().into()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- {}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

impl Api {
    /// The result, or else the status and the message. The status is 0 if the gateway is out of reach.
    pub fn try_call(&self, method: &str, params: Value) -> Result<Value, (u16, String)> {
        let response = self.request("POST", &format!("/api/{method}"), &params.to_string());
        let (status, body) = response.map_err(|error| (0, error.to_string()))?;
        match (status, serde_json::from_str::<Value>(&body)) {
            (204, _) => Ok(Value::Null),
            (200, Ok(result)) => Ok(result),
            (_, Ok(failure)) => Err((status, failure["error"]["message"].as_str().unwrap().into())),
            (_, Err(error)) => Err((0, error.to_string())),
        }
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap()
    }

    /// Gives the task's id.
    #[track_caller]
    pub fn submit(&self, prompt: &str, more: Value) -> String {
        let params = extended(json!({ "repository": "project", "prompt": prompt }), more);
        self.call("latigo/task/submit", params)["threadId"].as_str().unwrap().into()
    }

    pub fn task(&self, id: &str) -> Value {
        self.call("latigo/task/read", json!({ "threadId": id }))
    }

    /// Waits until the task has ended, and gives it.
    #[track_caller]
    pub fn ended(&self, id: &str) -> Value {
        wait_until("the task ends", || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            !matches!(self.task(id)["state"].as_str(), Some("queued" | "running" | "waiting"))
        });
        self.task(id)
    }

    pub fn turns(&self, id: &str) -> Vec<Value> {
        let read = self.call("thread/read", json!({ "threadId": id, "includeTurns": true }));
        read["thread"]["turns"].as_array().unwrap().clone()
    }

    /// `place` is `THREAD` or `THREAD:CURSOR`.
    pub fn events(&self, place: &str) -> io::Result<Events> {
        Ok(Events { reader: self.send("GET", &format!("/api/events?thread={place}"), "")?, seen: Vec::new() })
    }

    fn request(&self, method: &str, path: &str, body: &str) -> io::Result<(u16, String)> {
        let mut response = String::new();
        self.send(method, path, body)?.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.into()))
    }

    /// HTTP/1.0 has no chunks to take apart.
    fn send(&self, method: &str, path: &str, body: &str) -> io::Result<BufReader<TcpStream>> {
        let (Self { address, token }, length) = (self, body.len());
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let headers = format!("host: {address}\r\nauthorization: Bearer {token}\r\ncontent-length: {length}");
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        Ok(BufReader::new(stream))
    }
}

impl Events {
    /// Reads up to the next message of `method`. `None` if the stream ends first.
    #[track_caller]
    pub fn try_until(&mut self, method: &str) -> Option<Value> {
        let mut deadline = Instant::now() + PATIENCE;
        loop {
            assert!(Instant::now() < deadline, "{method} never came after {}", json!(self.seen));
            let mut line = String::new();
            self.reader.read_line(&mut line).ok().filter(|_| line.ends_with('\n'))?;
            if let Some(data) = line.strip_prefix("data:") {
                deadline = Instant::now() + PATIENCE;
                self.seen.push(serde_json::from_str(data).unwrap());
                if let Some(message) = self.seen.last().filter(|message| message["method"] == method) {
                    return Some(message.clone());
                }
            }
        }
    }

    #[track_caller]
    pub fn until(&mut self, method: &str) -> Value {
        self.try_until(method).expect("the stream has ended")
    }
}

fn token_of(user: &str) -> String {
    format!("the-token-of-the-{user}-user")
}
