//! Requests run side by side, but those about one thing run in the order that they came.

use std::collections::HashMap;

use tokio::sync::oneshot::{self, error::TryRecvError};

#[derive(Default)]
pub(crate) struct Lanes {
    /// For each lane, the end of its last request.
    last: HashMap<String, oneshot::Receiver<()>>,
    sweep_at: usize,
}

/// A request's place in its lane. Dropping it lets the next one go.
pub(crate) struct Place {
    ahead: Option<oneshot::Receiver<()>>,
    _done: oneshot::Sender<()>,
}

impl Lanes {
    pub(crate) fn join(&mut self, lane: String) -> Place {
        if self.last.len() >= self.sweep_at {
            self.last.retain(|_, end| end.try_recv() == Err(TryRecvError::Empty));
            self.sweep_at = 2 * self.last.len() + 16;
        }
        let (done, end) = oneshot::channel();
        Place { ahead: self.last.insert(lane, end), _done: done }
    }
}

impl Place {
    pub(crate) async fn reached(&mut self) {
        if let Some(ahead) = self.ahead.take() {
            ahead.await.ok();
        }
    }
}
