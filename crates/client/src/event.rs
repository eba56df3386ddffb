//! What a server sends without being asked.

use std::{
    mem,
    pin::Pin,
    task::{Context, Poll},
};

use futures::Stream;
use latigo_protocol::{
    jsonrpc::{ErrorResponse, RequestId, Response, RpcError},
    *,
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, WeakUnboundedSender};

use crate::connection::Outgoing;

#[derive(Debug)]
pub enum Event {
    Notification(ServerNotification),
    /// The turn waits until this is answered or dropped.
    Question(Question),
    /// A message, or an item in one, that this client is too old to know. If it was a request, it has been refused.
    Unknown {
        method: String,
        params: Value,
    },
}

/// The events that belong to no [`Run`](crate::Run). Each is kept until it is read, or this is dropped. It ends with
/// the connection.
#[derive(Debug)]
pub struct Events(pub(crate) UnboundedReceiver<Event>);

impl Events {
    /// Safe to use in `select!`: no event is lost when the future is dropped.
    pub async fn next(&mut self) -> Option<Event> {
        self.0.recv().await
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.0.poll_recv(context)
    }
}

macro_rules! questions {
    ($($variant:ident($params:ty),)*) => {
        /// A request from the server. Dropping it declines.
        #[derive(Debug)]
        pub enum Question {
            $($variant(Asked<$params>),)*
        }

        impl Question {
            pub(crate) fn new(request: ServerRequest, reply: Reply) -> Self {
                match request {
                    $(ServerRequest::$variant(params) => Self::$variant(Asked::new(params, reply)),)*
                }
            }

            /// `serverRequest/resolved` names this when the question is answered or withdrawn.
            pub fn id(&self) -> &RequestId {
                match self {
                    $(Self::$variant(asked) => &asked.reply.id,)*
                }
            }
        }
    };
}

questions! {
    CommandApproval(CommandApprovalParams),
    FileChangeApproval(FileChangeApprovalParams),
    PermissionsApproval(PermissionsApprovalParams),
    UserInput(UserInputParams),
    DynamicToolCall(DynamicToolCallParams),
    McpElicitation(McpElicitationParams),
}

/// One kind of [`Question`], which takes only its own kind of answer.
#[derive(Debug)]
pub struct Asked<P> {
    pub params: P,
    reply: Reply,
}

impl<P: ServerMethod> Asked<P> {
    fn new(params: P, mut reply: Reply) -> Self {
        reply.set(P::Response::default());
        Self { params, reply }
    }

    pub fn answer(mut self, result: P::Response) {
        self.reply.set(result);
    }
}

/// Sends the response to a request when it is dropped, so that there is always exactly one.
#[derive(Debug)]
pub(crate) struct Reply {
    id: RequestId,
    response: String,
    /// An open question does not keep the connection open.
    outgoing: WeakUnboundedSender<Outgoing>,
}

impl Reply {
    /// Until it is given a result, it says that `method` is unknown.
    pub(crate) fn new(id: RequestId, method: &str, outgoing: WeakUnboundedSender<Outgoing>) -> Self {
        let response = json!(ErrorResponse { id: Some(&id), error: &RpcError::unknown_method(method) }).to_string();
        Self { id, response, outgoing }
    }

    /// A result that JSON cannot hold, such as a path that is not UTF-8, leaves the refusal in place.
    fn set(&mut self, result: impl Serialize) {
        if let Ok(response) = serde_json::to_string(&Response { id: &self.id, result }) {
            self.response = response;
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(outgoing) = self.outgoing.upgrade() {
            outgoing.send(Outgoing::Message(mem::take(&mut self.response))).ok();
        }
    }
}
