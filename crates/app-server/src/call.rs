//! One request while it is being served. It gets exactly one answer, even if its method panics.

use std::sync::Arc;

use latigo_protocol::{
    ServerNotification, ThreadId,
    jsonrpc::{RequestId, RpcError},
};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;

use crate::{connection::Connection, lanes::Place, methods::Serve};

pub(crate) struct Call {
    pub(crate) connection: Arc<Connection>,
    /// Taken when the request is answered.
    id: Option<RequestId>,
    place: Option<Place>,
    /// The thread whose events wait for the answer.
    held: Option<ThreadId>,
    after_answer: Vec<ServerNotification>,
    _slots: OwnedSemaphorePermit,
}

impl Call {
    pub(crate) fn new(
        connection: Arc<Connection>,
        id: RequestId,
        place: Option<Place>,
        slots: OwnedSemaphorePermit,
    ) -> Self {
        Self { connection, id: Some(id), place, held: None, after_answer: Vec::new(), _slots: slots }
    }

    pub(crate) async fn serve<P: Serve>(mut self, params: P, thread: Option<ThreadId>) {
        if let Some(place) = &mut self.place {
            place.reached().await;
        }
        if let Some(thread) = thread.filter(|_| !P::ONLY_READS) {
            self.hold(thread);
        }
        let outcome = params.serve(&mut self).await;
        self.answer(outcome.map_err(|failure| failure.0));
    }

    fn answer(&mut self, outcome: Result<impl Serialize, RpcError>) {
        if let Some(id) = self.id.take() {
            self.connection.outbox.respond(&id, outcome, self.held);
        }
        self.after_answer.drain(..).for_each(|notification| self.connection.outbox.notify(notification));
    }

    pub(crate) fn notify_after_answer(&mut self, notification: ServerNotification) {
        self.after_answer.push(notification);
    }

    /// Keeps the events of `thread` back until this request is answered. A request holds one thread at most.
    pub(crate) fn hold(&mut self, thread: ThreadId) {
        if self.held.is_none() {
            self.held = Some(thread);
            self.connection.outbox.hold(thread);
        }
    }

    /// Lets later requests of the lane go ahead, although this one is not answered yet.
    pub(crate) fn leave_lane(&mut self) {
        self.place = None;
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.id.is_some() {
            self.answer(Err::<(), _>(RpcError::internal("the request failed because of a bug in Latigo")));
        }
    }
}
