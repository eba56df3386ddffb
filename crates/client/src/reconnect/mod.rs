//! A transport that outlives its connections. To the client above it, they are one.

mod errand;
mod mend;
mod questions;
mod session;
mod threads;

use std::{io, pin::pin, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{
    FutureExt, SinkExt, StreamExt,
    channel::mpsc::{self, UnboundedReceiver},
};
use tokio::time::{Instant, sleep, timeout};

use self::session::Session;
use crate::{Error, Transport};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// A connection that has been silent for this long counts as lost. After a quarter of it, the server is prodded.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// How long the server has to say its last words to a client that hangs up.
const FAREWELL: Duration = Duration::from_secs(5);

impl Transport {
    /// Connects with `dial`, and again whenever the connection is lost, until the server does not admit the client.
    /// Each thread that the client has opened is then caught up, so that no event is missed or comes twice. The client
    /// hears of each change as `latigo/connection`.
    pub async fn reconnecting<F>(dial: impl Fn() -> F + Send + Sync + 'static) -> Result<Self, Error>
    where
        F: Future<Output = Result<Self, Error>> + Send + 'static,
    {
        Self::reconnecting_with(PATIENCE, dial).await
    }

    pub(crate) async fn reconnecting_with<F>(
        patience: Duration,
        dial: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<Self, Error>> + Send + 'static,
    {
        let ((outgoing, unsent), (to_client, incoming)) = (mpsc::unbounded(), mpsc::unbounded());
        tokio::spawn(Link { session: Session::new(to_client), unsent, patience }.keep_up(dial().await?, dial));
        Ok(Self::new(outgoing.sink_map_err(io::Error::other), incoming))
    }
}

struct Link {
    session: Session,
    /// It ends when the client hangs up.
    unsent: UnboundedReceiver<String>,
    patience: Duration,
}

impl Link {
    async fn keep_up<F: Future<Output = Result<Transport, Error>>>(
        mut self,
        mut transport: Transport,
        dial: impl Fn() -> F,
    ) {
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
        let backoff = backoff.with_jitter().without_max_times();
        let mut pauses = backoff.build();
        loop {
            let connected = Instant::now();
            let Some(cause) = self.carry(transport).await else { return };
            // A server that takes connections only to drop them is tried no more often than one that refuses them.
            if self.session.is_caught_up() || connected.elapsed() > LONGEST_PAUSE {
                pauses = backoff.build();
            }
            self.session.lose(&cause);
            transport = loop {
                let pause = sleep(pauses.next().unwrap_or(LONGEST_PAUSE));
                match self.meanwhile(pause.then(|()| dial())).await {
                    Some(Ok(transport)) => break transport,
                    Some(Err(error @ Error::NotAdmitted { .. })) => return self.session.end(io::Error::other(error)),
                    Some(Err(_)) => {}
                    None => return,
                }
            };
        }
    }

    /// Gives the cause when the connection is lost, and `None` when the client has hung up.
    async fn carry(&mut self, Transport { outgoing, mut incoming }: Transport) -> Option<io::Error> {
        let (to_server, queued) = mpsc::unbounded();
        let mut writing = pin!(queued.map(Ok).forward(outgoing).fuse());
        self.session.connect(to_server);
        // A tunnel or a proxy can keep its end open long after the other has gone.
        let (mut silence, mut silent_quarters) = (pin!(sleep(self.patience / 4)), 0);
        loop {
            tokio::select! {
                Err(error) = &mut writing => return Some(error),
                () = &mut silence => {
                    silent_quarters += 1;
                    match silent_quarters {
                        1 => self.session.prod(),
                        4 => return Some(io::Error::other("the server has fallen silent")),
                        _ => {}
                    }
                    silence.set(sleep(self.patience / 4));
                }
                message = incoming.next() => match message {
                    Some(Ok(message)) => {
                        silent_quarters = 0;
                        silence.as_mut().reset(Instant::now() + self.patience / 4);
                        self.session.take_from_server(message);
                    }
                    Some(Err(error)) => return Some(error),
                    None => return Some(io::Error::other("the server closed it")),
                },
                message = self.unsent.next() => match message {
                    Some(message) => self.session.take_from_client(message),
                    None => break,
                },
            }
        }
        self.session.hang_up();
        let last_words = async {
            while let Some(Ok(message)) = incoming.next().await {
                self.session.take_from_server(message);
            }
        };
        timeout(FAREWELL, async { tokio::join!(writing, last_words) }).await.ok();
        None
    }

    /// Takes the client's messages while `wait` lasts. `None` if it hangs up.
    async fn meanwhile<T>(&mut self, wait: impl Future<Output = T>) -> Option<T> {
        let mut wait = pin!(wait);
        loop {
            tokio::select! {
                outcome = &mut wait => return Some(outcome),
                message = self.unsent.next() => self.session.take_from_client(message?),
            }
        }
    }
}
