//! The server's questions: the names that they go by over HTTP, and `POST /api/answers/NAME`.

use axum::{
    extract::{Extension, Path},
    http::StatusCode,
};
use latigo_protocol::{ApprovalResponse, Method, TerminalsListParams, ThreadId};
use serde_json::{Value, json};

use crate::{Upstream, error::Failure, requests::JsonBody};

const APPROVALS: [&str; 2] = ["item/commandExecution/requestApproval", "item/fileChange/requestApproval"];

/// The thread, and a hash of the whole question. The server's own number will not do: it is used again after a
/// restart, and a late yes must not approve some other command.
pub(crate) fn name_of(message: &Value) -> Option<String> {
    message.get("id").and(message.get("method"))?;
    let thread = message["params"]["threadId"].as_str()?;
    let hash = blake3::hash(message.to_string().as_bytes());
    Some(format!("{thread}.{:.32}", hash.to_hex().as_str()))
}

pub(crate) async fn answer(
    Extension(upstream): Extension<Upstream>,
    Path(name): Path<String>,
    JsonBody(result): JsonBody,
) -> Result<StatusCode, Failure> {
    let thread: ThreadId = name.split_once('.').and_then(|(thread, _)| thread.parse().ok()).ok_or(Failure::NotOpen)?;
    let (mut connection, _) = upstream.connect().await?;
    // This subscribes, so the open questions are asked again. A resume would too, but fails if the config is broken.
    connection.call(TerminalsListParams::NAME, json!({ "threadId": thread })).await?;
    let mut heard = connection.settle().await?.into_iter();
    let question = heard.find(|message| name_of(message).as_ref() == Some(&name)).ok_or(Failure::NotOpen)?;
    // The server would take it for a no.
    if question["method"].as_str().is_some_and(|method| APPROVALS.contains(&method)) {
        serde_json::from_str::<ApprovalResponse>(&result.to_string()).map_err(Failure::BadAnswer)?;
    }
    connection.send(json!({ "id": question["id"], "result": result })).await?;
    connection.settle().await?;
    Ok(StatusCode::NO_CONTENT)
}
