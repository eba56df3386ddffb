//! An app server that listens, and a relay in front of it that can lose its connections.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::{
        Arc,
        atomic::{AtomicIsize, Ordering::Relaxed},
    },
    thread,
};

use parking_lot::Mutex;

use crate::World;

/// Dropping this kills the server.
pub struct Listener {
    pub child: Child,
    pub url: String,
    /// What it said before it was listening.
    pub notices: String,
}

impl World {
    /// Runs `app-server --listen URL` with `flags`, and waits until it listens.
    #[track_caller]
    pub fn listen(&self, url: &str, flags: &[&str]) -> Listener {
        let mut command = self.command(&["app-server", "--listen", url]);
        let mut child = command.args(flags).stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !said.contains("Listening on ") {
            assert!(stderr.read_line(&mut said).unwrap() > 0, "the server did not start: {said}");
        }
        thread::spawn(move || io::copy(&mut stderr, &mut io::sink()));
        let (notices, url) = said.split_once("Listening on ").unwrap();
        Listener { child, url: url.trim().into(), notices: notices.into() }
    }
}

impl Listener {
    pub fn address(&self) -> SocketAddr {
        self.url.trim_start_matches("ws://").parse().unwrap()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Passes TCP connections on to a server on loopback.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<RelayState>>,
}

struct RelayState {
    server: SocketAddr,
    open: Vec<TcpStream>,
    connections: usize,
    /// How many bytes the next connection may carry, in both directions together.
    allowance: Box<dyn FnMut() -> isize + Send>,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = RelayState { server, open: Vec::new(), connections: 0, allowance: Box::new(|| isize::MAX) };
        let relay = Self { address: listener.local_addr().unwrap(), state: Arc::new(Mutex::new(state)) };
        let state = Arc::downgrade(&relay.state);
        thread::spawn(move || {
            while let (Ok((client, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                state.lock().join(client).ok();
            }
        });
        relay
    }

    /// Ends every open connection.
    pub fn cut(&self) {
        self.state.lock().open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// Ends each later connection once it has carried so many bytes, even in the middle of a message.
    pub fn cut_after(&self, bytes: impl FnMut() -> isize + Send + 'static) {
        self.state.lock().allowance = Box::new(bytes);
    }

    /// Later connections go to another server.
    pub fn redirect(&self, server: SocketAddr) {
        self.state.lock().server = server;
    }

    /// How many it has passed on.
    pub fn connections(&self) -> usize {
        self.state.lock().connections
    }
}

impl RelayState {
    fn join(&mut self, client: TcpStream) -> io::Result<()> {
        let (server, left) = (TcpStream::connect(self.server)?, Arc::new(AtomicIsize::new((self.allowance)())));
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (from, to, left) = (from.try_clone()?, to.try_clone()?, Arc::clone(&left));
            to.set_nodelay(true)?;
            thread::spawn(move || {
                carry(&from, &to, &left).ok();
                [from, to].map(|stream| stream.shutdown(Shutdown::Both))
            });
        }
        self.open.retain(|stream| stream.peer_addr().is_ok());
        self.open.push(client);
        self.connections += 1;
        Ok(())
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, left: &AtomicIsize) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let length = from.read(&mut buffer)? as isize;
        let allowed = left.fetch_sub(length, Relaxed).clamp(0, length);
        to.write_all(&buffer[..allowed as usize])?;
        if length == 0 || allowed < length {
            return Ok(());
        }
    }
}
