//! `latigo-client` over a connection that keeps being lost.

use std::{collections::HashMap, time::Duration};

use latigo_client::{Client, Error, Event, Question, Remote, Run, protocol::*};
use latigo_testkit::{
    Model, Relay, Reply, World, call, escalated, json, render, say_in_pieces, shell, signal, think, wait_until,
};

use super::{ANY_PORT, token, token_file};
use crate::world;

async fn connect(world: &World, relay: &Relay) -> (Client, ThreadId) {
    let remote = Remote::new(&format!("ws://{}", relay.address)).unwrap().token(&token(world));
    let introduction = InitializeParams::new("test", "1");
    let client = Client::connect(remote.connect().await.unwrap(), introduction).await.unwrap();
    let thread = client.request(ThreadStartParams::default()).await.unwrap().thread.id;
    (client, thread)
}

/// A turn's items as its events tell them. Every command is approved.
async fn rebuild(mut run: Run) -> Vec<ThreadItem> {
    let (mut open, mut items, mut starts, mut questions) = (HashMap::new(), Vec::new(), 0, 0);
    while let Some(event) = run.next().await.unwrap() {
        match event {
            Event::Question(Question::CommandApproval(asked)) => {
                questions += 1;
                asked.answer(ApprovalResponse { decision: Decision::Accept });
            }
            Event::Notification(ServerNotification::TurnStarted(_)) => starts += 1,
            Event::Notification(ServerNotification::ItemStarted(started)) => {
                assert!(open.insert(started.item.id().clone(), started.item).is_none(), "an item started twice");
            }
            Event::Notification(ServerNotification::ItemCompleted(ItemCompletedNotification { item, .. })) => {
                let mut streamed = open.remove(item.id()).expect("an item completed that was not open");
                // The deltas of a command that ended while the client was away are not told again.
                for ((stream, told), (_, whole)) in
                    streamed.take_streamed().into_iter().zip(item.clone().take_streamed())
                {
                    assert!(
                        told == whole || stream == Stream::Output && whole.starts_with(&told),
                        "{told} is not {whole}"
                    );
                }
                items.push(item);
            }
            Event::Notification(ref event) if let Some((stream, piece)) = event.streamed() => {
                *stream.text_of(open.get_mut(&piece.item_id).unwrap()).unwrap().0 += &piece.delta;
            }
            _ => {}
        }
    }
    assert_eq!((open.len(), starts, questions), (0, 1, 1));
    items
}

#[tokio::test]
async fn after_200_cuts_at_random_bytes_the_timeline_equals_the_stored_one() {
    let world = world();
    let server = world.listen(ANY_PORT, &[]);
    let relay = Relay::to(server.address());
    let (client, thread_id) = connect(&world, &relay).await;
    let mut random = fastrand::Rng::with_seed(9);
    relay.cut_after(move || random.isize(1..9000));
    relay.cut();

    let (mut rebuilt, slowly) = (Vec::new(), |events| Reply::Slow(events, Duration::from_millis(3)));
    while relay.connections() <= 200 {
        let words: Vec<_> = (0..25).map(|word| format!("{word}é{} ", rebuilt.len())).collect();
        world.model.then([think("look first"), shell("for n in 1 2 3 4; do echo $n; sleep 0.01; done")]);
        world.model.then(escalated("echo >> ran")).then(slowly(render(&[say_in_pieces(&words)], Some(100))));
        rebuilt.push(rebuild(client.run(TurnStartParams::text(thread_id, "go")).await.unwrap()).await);
    }
    relay.cut_after(|| isize::MAX);
    let stored = client.request(ThreadReadParams { thread_id, include_turns: true }).await.unwrap().thread.turns;
    assert_eq!(Vec::from_iter(stored.into_iter().map(|turn| turn.items)), rebuilt);
    assert_eq!(world.read("ran").len(), rebuilt.len());
}

#[tokio::test]
async fn a_run_ends_when_its_server_is_killed_and_a_late_answer_approves_nothing_on_the_next() {
    let world = world();
    let server = world.listen(ANY_PORT, &[]);
    let relay = Relay::to(server.address());
    let (client, thread) = connect(&world, &relay).await;
    let question = async |run: &mut Run| loop {
        if let Event::Question(Question::CommandApproval(asked)) = run.next().await.unwrap().unwrap() {
            break asked;
        }
    };
    world.model.then(escalated("touch first")).then(escalated("touch second"));
    let mut run = client.run(TurnStartParams::text(thread, "go")).await.unwrap();
    let stale = question(&mut run).await;
    drop(server);
    let server = world.listen(ANY_PORT, &[]);
    relay.redirect(server.address());
    assert_eq!(run.finish().await.unwrap().status, TurnStatus::Interrupted);

    let mut run = client.run(TurnStartParams::text(thread, "again")).await.unwrap();
    let current = question(&mut run).await;
    stale.answer(ApprovalResponse { decision: Decision::Accept });
    drop(current);
    assert_eq!(run.finish().await.unwrap().answer(), Some("done"));
    assert!(!world.exists("first") && !world.exists("second"));
}

#[tokio::test]
async fn a_sub_agents_turn_that_ends_while_the_client_is_away_is_heard_whole() {
    let (world, helper) = (world(), Model::start());
    world.configure(&format!("model_providers.helper.base_url = '{}'", helper.url()));
    let server = world.listen(ANY_PORT, &[]);
    let relay = Relay::to(server.address());
    let (client, thread_id) = connect(&world, &relay).await;
    let spawn = call("spawn_agent", json!({ "message": "help", "provider": "helper", "model": "small" }));
    world.model.then([spawn, call("wait_agent", json!({}))]);
    let (feed, fed) = std::sync::mpsc::channel();
    helper.then(Reply::Fed(fed));
    let reply = render(&[say_in_pieces(&["first half, ", "second half"])], Some(100));
    let (early, late) = reply.split_at(reply.find("second half").unwrap());
    feed.send(early.into()).unwrap();

    let mut run = client.run(TurnStartParams::text(thread_id, "go")).await.unwrap();
    let (mut heard, mut sub_agent) = (Vec::new(), None);
    while let Some(event) = run.next().await.unwrap() {
        match event {
            Event::Notification(ServerNotification::AgentMessageDelta(more)) if more.thread_id != thread_id => {
                if heard.is_empty() {
                    relay.cut();
                    feed.send(late.into()).unwrap();
                    // This blocks the test's one thread, so the client cannot come back meanwhile.
                    wait_until("the parent has the answer", || world.model.requests().len() == 2);
                }
                heard.push(more.delta);
            }
            Event::Notification(ServerNotification::TurnCompleted(ended)) if ended.thread_id != thread_id => {
                heard.push("the end".into());
                sub_agent = Some(ended.thread_id);
            }
            _ => {}
        }
    }
    assert_eq!(heard, ["first half, ", "second half", "the end"]);
    let let_go = client.request(ThreadUnsubscribeParams { thread_id: sub_agent.unwrap() }).await.unwrap();
    assert!(matches!(let_go.status, UnsubscribeStatus::NotSubscribed), "the client still held the sub-agent");
}

#[tokio::test]
async fn a_connection_that_stays_open_and_carries_nothing_is_replaced() {
    let world = world();
    let [frozen, healthy] = [(); 2].map(|()| world.listen(ANY_PORT, &[]));
    let relay = Relay::to(frozen.address());
    let remote = Remote::new(&format!("ws://{}", relay.address)).unwrap().token(&token(&world));
    let transport = remote.patience(Duration::from_secs(2)).connect().await.unwrap();
    let client = Client::connect(transport, InitializeParams::new("test", "1")).await.unwrap();
    signal(&frozen.child, "STOP");
    relay.redirect(healthy.address());
    assert!(client.request(ThreadListParams::default()).await.unwrap().data.is_empty());
}

#[tokio::test]
async fn a_client_gives_up_when_its_token_is_no_longer_taken() {
    let world = world();
    let server = world.listen(ANY_PORT, &[]);
    let relay = Relay::to(server.address());
    let (client, _) = connect(&world, &relay).await;
    drop(server);
    std::fs::remove_file(token_file(&world)).unwrap();
    let server = world.listen(ANY_PORT, &[]);
    relay.redirect(server.address());
    let error = client.request(ThreadListParams::default()).await.unwrap_err();
    assert!(matches!(error, Error::Disconnected(_)) && error.to_string().contains("token"), "{error}");
}

#[tokio::test]
async fn a_token_goes_unencrypted_only_to_loopback_unless_that_is_allowed() {
    let world = world();
    let server = world.listen(ANY_PORT, &[]);
    // This reaches the same server, and is none of the names of loopback.
    let remote = Remote::new(&format!("ws://0.0.0.0:{}", server.address().port())).unwrap().token(&token(&world));
    assert!(matches!(remote.connect().await, Err(Error::Plaintext(_))));
    assert!(remote.allow_plaintext(true).connect().await.is_ok());
}
