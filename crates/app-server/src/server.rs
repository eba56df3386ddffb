//! A server that many clients come to and leave. Its threads and turns outlive them.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use futures::{SinkExt, StreamExt, future::join_all};
use latigo_core::{Harness, Thread};
use latigo_protocol::ThreadId;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::AbortHandle,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{connection::Connection, listen::tell, outbox::Outbox, wire::Wire};

/// How long a thread stays loaded for a client that has gone, and with it its background commands and its grants.
const WAIT_FOR_RETURN: Duration = Duration::from_secs(30 * 60);
/// A client that has this much of events waiting, while one write takes over a second, is dropped. It can catch up.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// How long a client that is leaving has for its last answers, and again to read them.
const FAREWELL: Duration = Duration::from_secs(2);

/// A cheap handle.
#[derive(Clone)]
pub struct Server {
    harness: Harness,
    /// Once this is cancelled, no new turn starts.
    draining: CancellationToken,
    closing: CancellationToken,
    connections: TaskTracker,
    /// The task that keeps each thread whose client has gone.
    keepers: Arc<Mutex<HashMap<ThreadId, AbortHandle>>>,
}

impl Server {
    pub fn new(harness: Harness) -> Self {
        let (draining, closing, connections, keepers) = Default::default();
        Self { harness, draining, closing, connections, keepers }
    }

    /// Serves one client, a JSON message a line, in a task of its own.
    pub fn attach(&self, io: impl AsyncRead + AsyncWrite + Send + 'static) {
        self.serve(Wire::lines(io));
    }

    /// Starts no more turns, and lets those that run finish until `stop_now`. Then they are interrupted and saved, and
    /// every connection is closed.
    pub async fn drain(&self, stop_now: impl Future) {
        self.draining.cancel();
        let threads = self.harness.loaded_threads();
        tokio::select! {
            _ = join_all(threads.iter().map(Thread::idle)) => {}
            _ = stop_now => {}
        }
        self.harness.shut_down().await;
        self.closing.cancel();
        self.connections.close();
        self.connections.wait().await;
    }

    /// For a program that has had a signal: it says that it drains, and does so until another or for `time_to_drain`.
    pub async fn drain_unless_told_again(&self, time_to_drain: Duration) -> io::Result<()> {
        let told_again = latigo_launch::stop_signal()?;
        tell("Stopping when the running turns have finished. Another signal interrupts them");
        self.drain(timeout(time_to_drain, told_again)).await;
        Ok(())
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    pub(crate) fn serve(&self, wire: Wire) {
        self.connections.spawn(self.clone().converse(wire));
    }

    async fn converse(self, Wire { mut incoming, mut outgoing }: Wire) {
        let outbox = Arc::new(Outbox::never_waited_for());
        let connection = Connection::new(self.harness.clone(), Arc::clone(&outbox), self.draining.clone());
        let listen = async {
            let receive = async {
                while let Some(message) = incoming.next().await {
                    Arc::clone(&connection).receive(message).await;
                }
            };
            self.closing.run_until_cancelled(receive).await;
            timeout(FAREWELL, connection.answered()).await.ok();
            outbox.close();
            sleep(FAREWELL).await;
        };
        let speak = async {
            while let Some(lines) = outbox.take().await {
                tokio::select! {
                    biased;
                    sent = outgoing.send(lines) => sent.ok()?,
                    () = too_far_behind(&outbox) => return None,
                }
            }
            outgoing.close().await.ok()
        };
        tokio::select! {
            () = listen => {}
            _ = speak => {}
        }
        outbox.close();
        connection.end_commands();
        tokio::spawn(async move {
            connection.answered().await;
            connection.threads.lock().values().for_each(|thread| self.keep(thread.clone()));
        });
    }

    fn keep(&self, thread: Thread) {
        let (id, all, mut keepers) = (thread.id(), Arc::clone(&self.keepers), self.keepers.lock());
        let keeper = tokio::spawn(async move {
            thread.idle().await;
            sleep(WAIT_FOR_RETURN).await;
            all.lock().remove(&id);
        });
        if let Some(earlier) = keepers.insert(id, keeper.abort_handle()) {
            earlier.abort();
        }
    }
}

async fn too_far_behind(outbox: &Outbox) {
    sleep(Duration::from_secs(1)).await;
    while outbox.event_bytes() <= MAX_BACKLOG_BYTES {
        sleep(Duration::from_secs(1)).await;
    }
}
