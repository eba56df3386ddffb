//! The task that moves messages over a transport. It reads all the time, so no request waits behind unread events.

use std::{io, sync::Arc, time::Duration};

use futures::{SinkExt, StreamExt, future};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{Transport, router::Router};

/// After a write fails, how long the reading side gets to find the real cause, such as the server's exit status.
const WAIT_FOR_CAUSE: Duration = Duration::from_secs(5);

pub(crate) enum Outgoing {
    Message(String),
    HangUp,
}

pub(crate) async fn drive(
    transport: Transport,
    mut unsent: mpsc::UnboundedReceiver<Outgoing>,
    router: Arc<Mutex<Router>>,
) {
    let Transport { mut outgoing, mut incoming } = transport;
    let read = async {
        while let Some(message) = incoming.next().await {
            router.lock().receive(&message?)?;
        }
        io::Result::Ok(())
    };
    let write = async {
        while let Some(Outgoing::Message(message)) = unsent.recv().await {
            if let Err(error) = outgoing.send(message).await {
                tokio::time::sleep(WAIT_FOR_CAUSE).await;
                return error;
            }
        }
        outgoing.close().await.ok();
        drop(outgoing);
        // The server still answers what it has been asked, and then closes its own side.
        future::pending().await
    };
    let cause = tokio::select! {
        ended = read => ended.err().unwrap_or_else(|| io::Error::other("the server closed it")),
        error = write => error,
    };
    router.lock().disconnect(cause);
}
