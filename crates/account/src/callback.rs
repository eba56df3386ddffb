//! The loopback address that the browser comes back to.

use std::{collections::HashMap, io, net::Ipv4Addr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use url::Url;

const PATH: &str = "/auth/callback";
/// Browsers send the cookies of every other program on 127.0.0.1.
const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_CONNECTIONS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(10);

pub type Query = HashMap<String, String>;

pub struct Callback {
    listener: TcpListener,
    pub url: String,
    /// Ties the browser's return to the sign-in that sent it away.
    pub state: String,
}

/// A request that waits for its page.
pub struct Browser(TcpStream);

impl Callback {
    pub(crate) async fn listen(state: String) -> io::Result<Self> {
        Self::listen_at(0, PATH, state).await
    }

    /// With port 0, any free one is taken.
    pub async fn listen_at(port: u16, path: &str, state: String) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { url: format!("http://{}{path}", listener.local_addr()?), listener, state })
    }

    /// The query of `address`, whole or from its path on, if that is this sign-in's return.
    pub fn query_of(&self, address: &str) -> Option<Query> {
        let own = Url::parse(&self.url).ok()?;
        let url = own.join(address).ok()?;
        let query: Query = url.query_pairs().into_owned().collect();
        (url.path() == own.path() && query.get("state") == Some(&self.state)).then_some(query)
    }

    /// Waits for the return. Other requests are turned away, and do not end the wait.
    pub async fn arrival(&self) -> io::Result<(Query, Browser)> {
        // Browsers open connections that they never use, so no one connection is waited for.
        let mut reading = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if reading.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(reading.spawn(timeout(PATIENCE, read_target(stream)))),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return Err(error),
                },
                Some(read) = reading.join_next() => {
                    let Ok(Ok(Some((target, browser)))) = read else { continue };
                    match self.query_of(&target) {
                        Some(query) => return Ok((query, browser)),
                        None => browser.show("404 Not Found", "This is not the sign-in that Latigo waits for.").await,
                    }
                }
            }
        }
    }
}

async fn read_target(mut stream: TcpStream) -> Option<(String, Browser)> {
    let mut head = Vec::new();
    while head.len() < MAX_HEAD_BYTES && stream.read_buf(&mut head).await.ok()? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head).ok()?.is_complete() {
            return Some((request.path?.into(), Browser(stream)));
        }
    }
    None
}

impl Browser {
    /// The page is plain text, so nothing in it can be taken for markup.
    pub async fn show(mut self, status: &str, text: &str) {
        let page = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n\
             Cache-Control: no-store\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}",
            text.len()
        );
        // The outcome stands whether or not the tab is still open.
        timeout(PATIENCE, self.0.write_all(page.as_bytes())).await.ok();
    }
}
