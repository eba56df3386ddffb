//! A web server on loopback that keeps what it is asked: a registry, a collector of traces, or the user's own proxy.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

#[derive(Debug, Clone)]
pub struct Visit {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Site {
    address: SocketAddr,
    state: Arc<State>,
}

type Responder = Box<dyn Fn(&Visit) -> (u16, Vec<u8>) + Send + Sync>;

struct State {
    visits: Mutex<Vec<Visit>>,
    respond: Responder,
}

impl Site {
    /// `respond` gives a status and a body. After `CONNECT`, the site itself is what the tunnel leads to.
    pub fn start(respond: impl Fn(&Visit) -> (u16, Vec<u8>) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { visits: Mutex::default(), respond: Box::new(respond) });
        let (address, alive) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        thread::spawn(move || {
            for (stream, state) in listener.incoming().flatten().map_while(|stream| Some((stream, alive.upgrade()?))) {
                thread::spawn(move || serve(&stream, &state));
            }
        });
        Self { address, state }
    }

    /// A site that has `text` at every path.
    pub fn saying(text: &'static str) -> Self {
        Self::start(move |_| (200, text.into()))
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.state.visits.lock().clone()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.state = Arc::new(State { visits: Mutex::default(), respond: Box::new(|_| (410, Vec::new())) });
        // This wakes the listener, which then finds the state gone.
        TcpStream::connect(self.address).ok();
    }
}

fn serve(mut stream: &TcpStream, state: &State) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(stream);
    loop {
        let visit = read_visit(&mut input)?;
        state.visits.lock().push(visit.clone());
        if visit.method == "CONNECT" {
            stream.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
            continue;
        }
        let (status, body) = (state.respond)(&visit);
        let kind = if visit.path.ends_with('/') { "text/html" } else { "application/octet-stream" };
        let head = format!("HTTP/1.1 {status} Site\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n", body.len());
        stream.write_all(head.as_bytes())?;
        stream.write_all(&body)?;
    }
}

pub(crate) fn read_visit(input: &mut impl BufRead) -> io::Result<Visit> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if input.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: BTreeMap<String, String> = parsed
        .headers
        .iter()
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into()))
        .collect();
    let length = headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    let (method, path) = (parsed.method.unwrap_or_default().into(), parsed.path.unwrap_or_default().into());
    Ok(Visit { method, path, headers, body })
}
