//! `latigo-client` on the real binary.

use std::process::Stdio;

use latigo_client::{Client, Error, Event, Events, Question, Transport, protocol::*};
use latigo_testkit::{Reply, World, call, escalated, json, render, say, say_in_pieces, shell};

use crate::world;

/// Leaves the server's process id in the file `pid`.
async fn connect(world: &World) -> (Client, Events, ThreadId) {
    let mut command = world.other_command("sh");
    command.args(["-c", r#"echo $$ > pid; exec "$0" app-server"#]).arg(&world.program);
    let transport = Transport::spawn(command).unwrap();
    let (client, events) = Client::connect_with_events(transport, InitializeParams::new("test", "1")).await.unwrap();
    let tool = serde_json::from_value(json!({ "name": "lookup" })).unwrap();
    let choices = ThreadChoices { dynamic_tools: Some(vec![tool]), ..Default::default() };
    let thread = client.request(ThreadStartParams { choices, ..Default::default() }).await.unwrap().thread.id;
    (client, events, thread)
}

#[tokio::test]
async fn a_run_streams_and_takes_typed_answers_and_a_dropped_question_declines() {
    let world = world();
    world.model.then(escalated("touch wanted")).then(escalated("touch unwanted")).then(call("lookup", json!({})));
    world.model.then(say_in_pieces(&["All ", "done."]));
    let (client, _, thread) = connect(&world).await;
    assert!(client.server().user_agent.starts_with("test/"));

    let (mut run, mut streamed) = (client.run(TurnStartParams::text(thread, "go")).await.unwrap(), String::new());
    while let Some(event) = run.next().await.unwrap() {
        match event {
            Event::Notification(ServerNotification::AgentMessageDelta(more)) => streamed += &more.delta,
            Event::Question(Question::CommandApproval(asked)) if asked.params.command.contains("touch wanted") => {
                asked.answer(ApprovalResponse { decision: Decision::Accept });
            }
            Event::Question(Question::DynamicToolCall(asked)) => {
                let content_items = vec![String::from("found it").into()];
                asked.answer(DynamicToolCallResponse { success: true, content_items, ..Default::default() });
            }
            Event::Unknown { method, params } => panic!("{method} was not understood: {params}"),
            _ => {}
        }
    }
    assert_eq!((run.finish().await.unwrap().answer(), streamed.as_str()), (Some("All done."), "All done."));
    assert!(world.exists("wanted") && !world.exists("unwanted"));
    assert_eq!(world.model.last_output(), "found it");
}

#[tokio::test]
async fn requests_are_answered_while_nobody_reads_the_events() {
    let world = world();
    world.model.then(say_in_pieces(&vec!["x".repeat(1000); 3000]));
    let (client, mut events, thread_id) = connect(&world).await;
    client.request(TurnStartParams::text(thread_id, "go")).await.unwrap();
    let read = ThreadReadParams { thread_id, include_turns: false };
    while client.request(read.clone()).await.unwrap().thread.status != ThreadStatus::Idle {}
    client.close().await;

    let mut streamed = 0;
    while let Some(event) = events.next().await {
        if let Event::Notification(ServerNotification::AgentMessageDelta(more)) = event {
            streamed += more.delta.len();
        }
    }
    assert_eq!(streamed, 3_000_000);
}

#[tokio::test]
async fn a_run_is_steered_and_interrupted_and_a_thread_has_one_at_a_time() {
    let world = world();
    world.model.then(escalated("true")).then(Reply::Stall(render(&[say("thinking")], None)));
    let (client, _, thread) = connect(&world).await;
    let mut run = client.run(TurnStartParams::text(thread, "go")).await.unwrap();
    let second = client.run(TurnStartParams::text(thread, "too")).await;
    assert!(matches!(second, Err(Error::AlreadyRunning(_))));
    while let Some(event) = run.next().await.unwrap() {
        match event {
            Event::Question(_held) => run.steer(vec![UserInput::text("and the docs")]).await.unwrap(),
            Event::Notification(ServerNotification::AgentMessageDelta(_)) => run.interrupt().await.unwrap(),
            _ => {}
        }
    }
    assert_eq!(run.finish().await.unwrap().status, TurnStatus::Interrupted);
    assert!(world.model.last_request().text.contains("and the docs"));

    let again = client.run(TurnStartParams::text(thread, "again")).await.unwrap();
    assert_eq!(again.finish().await.unwrap().answer(), Some("done"));
}

#[tokio::test]
async fn a_dead_server_fails_the_run_and_every_request_with_its_exit_status() {
    let world = world();
    let (client, _, thread) = connect(&world).await;
    let refusal = client.request(ThreadDeleteParams { thread_id: ThreadId::generate() }).await.unwrap_err();
    assert!(matches!(&refusal, Error::Refused { method: "thread/delete", source } if source.code == -32600));

    world.model.then(shell("sleep 100"));
    let run = client.run(TurnStartParams::text(thread, "go")).await.unwrap();
    let kill = format!("kill -9 {}; sleep 100", world.read("pid").trim());
    let kill = json!({ "command": ["sh", "-c", kill], "sandboxPolicy": { "type": "dangerFullAccess" } });
    let pending = client.request(serde_json::from_value::<CommandExecParams>(kill).unwrap()).await.unwrap_err();
    let later = client.request(ThreadListParams::default()).await.unwrap_err();
    for error in [pending, run.finish().await.unwrap_err(), later] {
        assert!(matches!(error, Error::Disconnected(_)) && error.to_string().contains("SIGKILL"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let missing = Transport::app_server("/no/such/latigo").err().unwrap();
    assert!(missing.to_string().starts_with("cannot start /no/such/latigo: No such file"));

    let world = world();
    let mut command = world.command(&["app-server", "--no-such-flag"]);
    command.stderr(Stdio::piped());
    let error = Client::connect(Transport::spawn(command).unwrap(), InitializeParams::new("test", "1")).await.err();
    let error = error.unwrap().to_string();
    assert!(error.contains("exit status: 2") && error.contains("--no-such-flag"), "{error}");
}
