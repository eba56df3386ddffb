//! The scripted model on a WebSocket. Like the real service, it remembers only the last response on each connection.

use std::{
    io::{self, Write},
    net::TcpStream,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket, handshake::derive_accept_key, protocol::Role};

use crate::{
    Reply, Request,
    model::{State, reply_to},
    refuse,
};

pub(crate) fn serve(mut stream: &TcpStream, upgrade: &Request, state: &Mutex<State>) -> io::Result<()> {
    let accept = derive_accept_key(upgrade.headers["sec-websocket-key"].as_bytes());
    let head = "HTTP/1.1 101 Scripted\r\nconnection: upgrade\r\nupgrade: websocket";
    stream.write_all(format!("{head}\r\nsec-websocket-accept: {accept}\r\n\r\n").as_bytes())?;
    let (mut socket, mut items) = (WebSocket::from_raw_socket(stream, Role::Server, None), Vec::new());
    for serial in 1.. {
        let Message::Text(text) = socket.read().map_err(io::Error::other)? else { continue };
        let mut body: Value = serde_json::from_str(&text)?;
        let previous = body.get("previous_response_id").cloned();
        items.retain(|_| previous.is_some());
        items.append(body["input"].as_array_mut().unwrap());
        body["input"] = items.clone().into();
        let (method, path, headers) = ("WebSocket".into(), upgrade.path.clone(), upgrade.headers.clone());
        let reply = match previous {
            Some(id) if id != format!("resp_{}", serial - 1) => {
                refuse(400, "previous_response_not_found", "it is gone")
            }
            _ => reply_to(
                Arc::new(Request { method, path, headers, text: text.to_string(), body, at: Instant::now() }),
                state,
            ),
        };
        let (events, pause, then_close) = match reply {
            Reply::Events(events) => (events, Duration::ZERO, true),
            Reply::Slow(events, pause) => (events, pause, true),
            Reply::Fed(events) => (events.into_iter().collect(), Duration::ZERO, true),
            Reply::Stall(events) => (events, Duration::ZERO, false),
            Reply::Status { status, body, .. } => {
                let error = serde_json::from_str::<Value>(&body)?["error"].take();
                (
                    format!("data: {}", json!({ "type": "error", "status": status, "error": error })),
                    Duration::ZERO,
                    false,
                )
            }
        };
        for data in events.lines().filter_map(|line| line.strip_prefix("data: ")) {
            let mut event: Value = serde_json::from_str(data)?;
            match event["type"].as_str() {
                Some("response.output_item.done") => items.push(event["item"].clone()),
                Some("response.completed") => event["response"]["id"] = format!("resp_{serial}").into(),
                _ => {}
            }
            socket.send(event.to_string().into()).map_err(io::Error::other)?;
            thread::sleep(pause);
        }
        if then_close && !events.contains("response.completed") {
            break;
        }
    }
    Ok(())
}
