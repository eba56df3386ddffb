//! The web app's upstream in a fleet. It speaks the protocol to one user at a time, and keeps nothing of its own.

mod admission;
mod failure;
mod follow;
mod lobby;
mod queue;
mod session;
mod settings;
mod threads;

use std::{future::ready, io, sync::Arc};

use futures::{sink, stream};
use latigo_client::Transport;
use latigo_core::Host;
use latigo_net::gate::TokenDigest;
use latigo_web::Upstream;
use tokio::sync::mpsc;

use self::session::Session;
use crate::{Error, FleetFlags, flags::Fleet};

/// Behind a slow reader, a stream's events stay in the database.
const BACKLOG: usize = 64;

pub struct Gateway(Arc<Fleet>);

impl Gateway {
    pub async fn open(flags: FleetFlags, host: Host) -> Result<Self, Error> {
        let fleet = flags.join(host).await?;
        if fleet.file.users().is_empty() {
            return Err(Error::Usage(
                "the fleet's file names no user; add NAME = \"SHA-256 OF A TOKEN\" under [users]",
            ));
        }
        fleet.monitor.add(session::REQUESTS, 0.0);
        Ok(Self(Arc::new(fleet)))
    }

    pub fn users(&self) -> Vec<(String, TokenDigest)> {
        self.0.file.users()
    }

    pub fn upstream(self) -> Upstream {
        Upstream::per_user(move |user| {
            let ((requests, incoming), (outgoing, messages)) = (mpsc::channel(1), mpsc::channel(BACKLOG));
            tokio::spawn(Session::new(Arc::clone(&self.0), user, outgoing).serve(incoming));
            let sink = sink::unfold(requests, |requests, line: String| async move {
                requests.send(line).await.map_err(io::Error::other).map(|()| requests)
            });
            let stream = stream::unfold(messages, |mut messages| async move {
                let message = messages.recv().await??;
                Some((Ok(message), messages))
            });
            ready(Ok(Transport::new(sink, stream)))
        })
    }
}
