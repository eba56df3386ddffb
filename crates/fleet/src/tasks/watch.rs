//! `latigo tasks watch`: a task's timeline from its beginning, until the task has ended.

use std::{io::Write, path::Path, process::ExitCode, time::Duration};

use futures::StreamExt;
use latigo_launch::{Activity, printable};
use latigo_protocol::{Cursor, ItemStatus, ThreadId, ThreadItem};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::time::sleep;

use super::api::Api;
use crate::{
    Error, OVERLOADED,
    json::{decode, parse, text},
    log,
};

const PAUSE: Duration = Duration::from_millis(200);

pub(super) async fn watch(api: &Api, task: ThreadId) -> Result<ExitCode, Error> {
    let (mut cursor, mut is_in_turn) = (Cursor::default(), false);
    loop {
        // A stream would go on without a thread that is not there.
        api.call("latigo/task/read", json!({ "threadId": task })).await?;
        let mut events = SseByteStream::new(api.events(&format!("{task}:{cursor}")).await?.bytes_stream().boxed());
        let mut has_caught_up = false;
        while let Some(Ok(event)) = events.next().await {
            let message = parse(&event.data.unwrap_or_default());
            let params = &message["params"];
            cursor = text(&params["cursor"]).parse().unwrap_or(cursor);
            match text(&message["method"]) {
                "" if message["error"]["code"] == OVERLOADED => break,
                "" if message["error"].is_object() => {
                    return Err(Error::Refused(text(&message["error"]["message"]).into()));
                }
                "turn/started" => is_in_turn = true,
                "item/completed" => show(&decode(&params["item"])?)?,
                "turn/completed" => {
                    is_in_turn = false;
                    if let Some(why) = params["turn"]["error"]["message"].as_str() {
                        log(format_args!("The turn failed: {why}"));
                    }
                }
                "latigo/connection" => has_caught_up = true,
                method if !method.is_empty() && message["id"].is_string() => log(format_args!(
                    "It waits for an answer, in the web app or at /api/answers/{}",
                    text(&message["id"])
                )),
                _ => continue,
            }
            if has_caught_up
                && !is_in_turn
                && let Some(ended) = end_of(api, task).await?
            {
                return Ok(report(&ended));
            }
        }
        sleep(PAUSE).await;
    }
}

/// Waits while the branch is pushed. `None` if another turn has begun.
async fn end_of(api: &Api, task: ThreadId) -> Result<Option<Value>, Error> {
    loop {
        let facts = api.call("latigo/task/read", json!({ "threadId": task })).await?;
        match text(&facts["state"]) {
            _ if facts["turnId"].is_string() => return Ok(None),
            "queued" | "running" | "waiting" => sleep(PAUSE).await,
            _ => return Ok(Some(facts)),
        }
    }
}

fn show(item: &ThreadItem) -> Result<(), Error> {
    let line = match (item, item.message_text(), Activity::of(item, Path::new("/"))) {
        (ThreadItem::UserMessage { .. }, Some(text), _) => format!("> {text}"),
        (_, Some(text), _) => text,
        (_, _, Some(Activity { title, status: Some(ItemStatus::Completed) | None, .. })) => format!("* {title}"),
        (_, _, Some(Activity { title, .. })) => format!("* {title} (did not succeed)"),
        _ => return Ok(()),
    };
    Ok(writeln!(std::io::stdout(), "{}", printable(&line))?)
}

fn report(task: &Value) -> ExitCode {
    log(format_args!("The task is {}", text(&task["state"])));
    if let Some(branch) = task["branch"].as_str() {
        log(format_args!("Its changes are on the branch {branch}"));
    }
    if let Some(problem) = task["problem"].as_str() {
        log(problem);
    }
    if task["state"] == "completed" && task["problem"].is_null() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
