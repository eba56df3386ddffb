//! MCP on stdin and stdout. Unlike rmcp's own transport, it leaves the host's answers as they came.

use std::convert::Infallible;

use latigo_launch::stdio::Output;
use latigo_protocol::jsonrpc::{Envelope, RpcError};
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ClientResult, CustomResult, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub(crate) struct Stdio {
    pub(crate) input: mpsc::Receiver<Envelope>,
    pub(crate) output: Output,
}

impl Transport<RoleServer> for Stdio {
    type Error = Infallible;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let sent = self.output.send(&message);
        async {
            sent.await;
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(envelope) = self.input.recv().await {
            match message(&envelope) {
                Ok(message) => return Some(message),
                Err(error) if envelope.id.is_some() && envelope.method.is_some() => {
                    // This future is dropped whenever rmcp has something else to do, and the refusal must outlive it.
                    let output = self.output.clone();
                    let refusal = RpcError::invalid_params(format_args!("the request is not valid MCP: {error}"));
                    tokio::spawn(async move { output.refuse(envelope.id.as_ref(), &refusal).await });
                }
                Err(_) => {}
            }
        }
        None
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

fn message(Envelope { id, method, params, result, error }: &Envelope) -> serde_json::Result<ClientJsonRpcMessage> {
    if method.is_none() {
        // Read as rmcp's type, `{"action": "accept", "decision": "denied"}` would lose its refusal. An error declines,
        // and so does an answer that cannot be read.
        let answer = result.as_ref().filter(|_| error.is_none()).map_or("null", |result| result.get());
        let answer = ClientResult::CustomResult(CustomResult::new(serde_json::from_str(answer).unwrap_or_default()));
        return Ok(ClientJsonRpcMessage::response(answer, serde_json::from_value(json!(id))?));
    }
    let params: Value = serde_json::from_str(params.as_ref().map_or("null", |params| params.get()))?;
    let members = [("jsonrpc", json!("2.0")), ("id", json!(id)), ("method", json!(method)), ("params", params)];
    serde_json::from_value(members.into_iter().filter(|(_, value)| !value.is_null()).collect())
}
