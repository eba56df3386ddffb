//! Clients that watch a thread: many at once, and one that comes back.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use futures::{SinkExt, StreamExt, future::join_all};
use latigo_testkit::{Listener, Reply, Value, json, render, say_in_pieces};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{ClientRequestBuilder, Message, protocol::WebSocketConfig},
};

use super::{Figures, Stage, figures, milliseconds, peer::result, stage::prose};

const CLIENTS: usize = 500;
const DELTAS: u32 = 500;
const PACE: Duration = Duration::from_millis(10);

struct Watcher(WebSocketStream<TcpStream>);

impl Watcher {
    async fn connect(server: &Listener, token: &str) -> Self {
        let request = ClientRequestBuilder::new(server.url.parse().unwrap());
        let request = request.with_header("Authorization", format!("Bearer {token}"));
        let (stream, config) =
            (TcpStream::connect(server.address()).await.unwrap(), WebSocketConfig::default().read_buffer_size(4096));
        let mut watcher = Self(client_async_with_config(request, stream, Some(config)).await.unwrap().0);
        watcher.call("initialize", json!({ "clientInfo": { "name": "bench", "version": "1" } })).await;
        watcher
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.0.send(Message::text(json!({ "id": 1, "method": method, "params": params }).to_string())).await.unwrap();
        loop {
            let message = self.0.next().await.unwrap().unwrap().into_text().unwrap();
            if message.starts_with(r#"{"id":1,"#) {
                return result(&message);
            }
        }
    }

    /// How late each delta of the running turn came, in milliseconds.
    async fn delays(&mut self, epoch: Instant) -> Vec<f64> {
        let mut delays = Vec::new();
        loop {
            let message = self.0.next().await.unwrap().unwrap().into_text().unwrap();
            if let Some((_, delta)) = message.split_once(r#""delta":""#) {
                let now = epoch.elapsed().as_secs_f64();
                delays.extend(delta.split(' ').filter_map(|sent| Some((now - sent.parse::<f64>().ok()?) * 1000.0)));
            } else if message.contains("turn/completed") {
                return delays;
            }
        }
    }
}

/// Each delta is the time at which the model sent it.
fn tell_the_time(epoch: Instant) -> (Reply, impl FnOnce()) {
    let ((sender, fed), events) = (mpsc::channel(), render(&[say_in_pieces(&["TIME"; DELTAS as usize])], Some(100)));
    let feed = move || {
        let start = Instant::now();
        for (index, event) in (0..).zip(events.split_inclusive("\n\n")) {
            thread::sleep((PACE * index).saturating_sub(start.elapsed()));
            sender.send(event.replacen("TIME", &format!("{:.6} ", epoch.elapsed().as_secs_f64()), 1)).unwrap();
        }
    };
    (Reply::Fed(fed), feed)
}

pub(super) fn delivery(stage: &Stage) -> Figures {
    let (server, epoch) = (stage.listen("ws://127.0.0.1:0", &[]), Instant::now());
    let (token, (reply, feed)) = (stage.read(stage.home.join("latigo/token")), tell_the_time(epoch));
    stage.model.then(reply);
    let mut delays = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut watchers = vec![Watcher::connect(&server, token.trim()).await];
        let thread = watchers[0].call("thread/start", json!({})).await["thread"]["id"].take();
        while watchers.len() < CLIENTS {
            let mut watcher = Watcher::connect(&server, token.trim()).await;
            watcher.call("thread/resume", json!({ "threadId": thread })).await;
            watchers.push(watcher);
        }
        let start = json!({ "threadId": thread, "input": [{ "type": "text", "text": "talk" }] });
        watchers[0].call("turn/start", start).await;
        thread::spawn(feed);
        join_all(watchers.iter_mut().map(|watcher| watcher.delays(epoch))).await.concat()
    });
    assert_eq!(delays.len(), CLIENTS * DELTAS as usize, "deltas were lost");
    delays.sort_by(f64::total_cmp);
    figures([
        (
            "From the model to each of 500 WebSocket clients, at 100 deltas a second: median, ms",
            delays[delays.len() / 2],
        ),
        ("The same: 99th percentile, ms", delays[delays.len() * 99 / 100]),
    ])
}

pub(super) fn catch_up(stage: &Stage) -> Figures {
    let (mut server, turns) = (stage.server(), stage.size(100));
    let thread = server.thread();
    (0..turns).for_each(|turn| server.turn(&thread, &prose(20, turn)));
    let time = milliseconds(|| {
        server.call("latigo/thread/catchUp", json!({ "threadId": thread, "cursor": "0-0" }));
        (0..turns).for_each(|_| drop(server.line_with(&[r#""turn/completed""#])));
    });
    figures([("Catching up on a missed turn, of 100, µs", time * 1000.0 / turns as f64)])
}
