//! The client against a server that the test plays: one that is newer, has sub-agents, or misbehaves.

use std::io;

use futures::{SinkExt, StreamExt, channel::mpsc};
use latigo_client::{Client, Error, Event, Events, Run, Transport, protocol::*};
use serde_json::{Value, json};

struct Server {
    to_client: mpsc::UnboundedSender<io::Result<String>>,
    from_client: mpsc::UnboundedReceiver<String>,
}

impl Server {
    async fn start() -> (Self, Client, Events) {
        let ((to_client, incoming), (outgoing, from_client)) = (mpsc::unbounded(), mpsc::unbounded());
        let transport = Transport::new(outgoing.sink_map_err(io::Error::other), incoming);
        let mut server = Self { to_client, from_client };
        let hello = json!({ "userAgent": "", "codexHome": "/", "platformFamily": "", "platformOs": "" });
        let connecting = Client::connect_with_events(transport, InitializeParams::new("test", "1"));
        let (client, events) = tokio::join!(connecting, server.answer(hello)).0.unwrap();
        assert_eq!(server.next().await, json!({ "method": "initialized" }));
        (server, client, events)
    }

    fn send(&self, message: Value) {
        self.to_client.unbounded_send(Ok(message.to_string())).unwrap();
    }

    fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    async fn next(&mut self) -> Value {
        serde_json::from_str(&self.from_client.next().await.unwrap()).unwrap()
    }

    async fn answer(&mut self, result: Value) {
        let request = self.next().await;
        self.send(json!({ "id": request["id"], "result": result }));
    }

    /// Starts the turn called "main".
    async fn run(&mut self, client: &Client, thread: ThreadId) -> Run {
        let started = json!({ "turn": turn("main", "inProgress") });
        tokio::join!(client.run(TurnStartParams::text(thread, "go")), self.answer(started)).0.unwrap()
    }
}

fn turn(id: &str, status: &str) -> Value {
    json!({ "id": id, "items": [], "itemsView": "full", "status": status })
}

fn name(event: &Event) -> &str {
    match event {
        Event::Notification(notification) => notification.method(),
        Event::Question(_) => "a question",
        Event::Unknown { method, .. } => method,
    }
}

async fn names(run: &mut Run) -> Vec<String> {
    let mut names = Vec::new();
    while let Some(event) = run.next().await.unwrap() {
        names.push(name(&event).to_owned());
    }
    names
}

#[tokio::test]
async fn unknown_notifications_requests_items_and_kinds_of_error_break_nothing() {
    let ((mut server, client, _), thread) = (Server::start().await, ThreadId::generate());
    let mut run = server.run(&client, thread).await;
    let novel = json!({ "type": "hologram", "id": "h" });
    let arguments = json!({ "items": ["kept"] });
    let known =
        json!({ "type": "dynamicToolCall", "id": "d", "tool": "t", "arguments": arguments, "status": "failed" });
    let mut ended = turn("main", "failed");
    ended["items"] = json!([novel, known]);
    ended["error"] = json!({ "message": "it broke", "codexErrorInfo": "solarFlare" });

    server.notify("thread/glowed", json!({ "threadId": thread }));
    server.notify("item/completed", json!({ "threadId": thread, "turnId": "main", "item": novel, "completedAtMs": 0 }));
    server.send(json!({ "id": "r", "method": "item/riddle", "params": { "threadId": thread } }));
    server.notify("turn/completed", json!({ "threadId": thread, "turn": ended, "mood": "calm" }));
    assert_eq!(names(&mut run).await, ["thread/glowed", "item/completed", "item/riddle", "turn/completed"]);
    assert_eq!(server.next().await["error"]["code"], -32601);
    let turn = run.finish().await.unwrap();
    assert!(matches!(&turn.items[..], [ThreadItem::DynamicToolCall(call)] if call.arguments == arguments));
    assert_eq!(turn.error.unwrap().message, "it broke");

    let list = serde_json::from_value::<ThreadItemsListParams>(json!({ "threadId": thread })).unwrap();
    let page = json!({ "data": [{ "turnId": "main", "item": novel }, { "turnId": "main", "item": known }] });
    let page = tokio::join!(client.request(list), server.answer(page)).0.unwrap();
    assert_eq!(Vec::from_iter(page.data.into_iter().map(|entry| entry.item)), turn.items);
}

#[tokio::test]
async fn an_end_that_cannot_be_read_is_an_error_and_no_hang() {
    let ((mut server, client, _), thread) = (Server::start().await, ThreadId::generate());
    let run = server.run(&client, thread).await;
    server.notify("turn/completed", json!({ "threadId": thread, "turn": turn("main", "vanished") }));
    assert!(run.finish().await.unwrap_err().to_string().contains("unknown variant `vanished`"));
}

#[tokio::test]
async fn a_run_gets_what_its_sub_agents_do_and_ends_only_with_its_own_turn() {
    let (mut server, client, mut events) = Server::start().await;
    let [parent, child, grandchild, stranger] = [(); 4].map(|()| ThreadId::generate());
    let mut run = server.run(&client, parent).await;
    server.notify("turn/completed", json!({ "threadId": parent, "turn": turn("earlier", "completed") }));
    for (id, parent) in [(child, parent), (grandchild, child)] {
        server.notify("thread/started", json!({ "thread": { "id": id, "parentThreadId": parent } }));
    }
    let subject = json!({ "threadId": grandchild, "turnId": "t", "itemId": "i", "startedAtMs": 0 });
    server.send(json!({ "id": 7, "method": "item/fileChange/requestApproval", "params": subject }));
    server.notify("thread/archived", json!({ "threadId": stranger }));
    server.notify("turn/completed", json!({ "threadId": child, "turn": turn("side", "failed") }));
    server.notify("turn/completed", json!({ "threadId": parent, "turn": turn("main", "completed") }));
    server.notify("thread/closed", json!({ "threadId": child }));

    let (started, completed) = ("thread/started", "turn/completed");
    assert_eq!(names(&mut run).await, [completed, started, started, "a question", completed, completed]);
    assert_eq!(run.finish().await.unwrap().status, TurnStatus::Completed);
    assert_eq!(server.next().await, json!({ "id": 7, "result": { "decision": "decline" } }));
    for expected in ["thread/archived", "thread/closed"] {
        assert_eq!(name(&events.next().await.unwrap()), expected);
    }
}

#[tokio::test]
async fn a_message_that_answers_nothing_ends_the_connection_and_is_quoted() {
    for line in ["Welcome to the bastion", r#"{"id":null,"error":{"code":-32700,"message":"not JSON"}}"#] {
        let (server, client, mut events) = Server::start().await;
        server.to_client.unbounded_send(Ok(line.into())).unwrap();
        let error = client.request(ThreadListParams::default()).await.unwrap_err();
        assert!(matches!(error, Error::Disconnected(_)) && error.to_string().ends_with(line), "{error}");
        assert!(events.next().await.is_none());
    }
}

#[tokio::test]
async fn the_last_handle_hangs_up() {
    let (mut server, client, _events) = Server::start().await;
    drop(client);
    assert_eq!(server.from_client.next().await, None);
}
