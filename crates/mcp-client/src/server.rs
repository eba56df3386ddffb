//! Keeping a server running.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Connection, Fault, McpError, Spec};

/// A server that dies this often in a row, each time soon after its start, is left alone until it is needed.
const MAX_EARLY_DEATHS: u32 = 3;
const EARLY: Duration = Duration::from_secs(30);

/// A server that starts in the background, and again when it dies. Dropping this ends it.
pub struct Server {
    spec: Arc<Spec>,
    state: watch::Sender<State>,
    stop: DropGuard,
}

#[derive(Clone)]
pub enum State {
    Starting,
    Ready(Arc<Connection>),
    Failed(McpError),
    Stopped,
}

impl Server {
    /// `report` is told of each state, but of `Stopped` only if that cuts a start short.
    pub fn start(spec: Spec, report: impl Fn(&State) + Send + Sync + 'static) -> Self {
        let (spec, state, stop) = (Arc::new(spec), watch::Sender::new(State::Starting), CancellationToken::new());
        report(&State::Starting);
        tokio::spawn(supervise(Arc::clone(&spec), state.clone(), stop.clone(), report));
        Self { spec, state, stop: stop.drop_guard() }
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Gives a server that has failed another try.
    pub fn retry(&self) {
        self.state.send_if_modified(|state| {
            let has_failed = matches!(state, State::Failed(_));
            if has_failed {
                *state = State::Starting;
            }
            has_failed
        });
    }

    /// Waits for a start that is under way.
    pub async fn connection(&self) -> Result<Arc<Connection>, McpError> {
        let is_settled = |state: &State| match state {
            State::Starting => false,
            State::Ready(connection) => !connection.has_ended(),
            State::Failed(_) | State::Stopped => true,
        };
        match self.state.subscribe().wait_for(is_settled).await.as_deref() {
            Ok(State::Ready(connection)) => Ok(Arc::clone(connection)),
            Ok(State::Failed(error)) => Err(error.clone()),
            _ => Err(self.spec.error(Fault::Stopped(String::new()))),
        }
    }

    /// Ends the server, and waits the moment that it is given to leave by itself.
    pub async fn stop(&self) {
        self.stop.token().cancel();
        self.state.subscribe().wait_for(|state| matches!(state, State::Stopped)).await.ok();
    }
}

async fn supervise(spec: Arc<Spec>, state: watch::Sender<State>, stop: CancellationToken, report: impl Fn(&State)) {
    let enter = |new: State| {
        state.send_replace(new.clone());
        report(&new);
    };
    let mut early_deaths = 0;
    loop {
        let failure = match stop.run_until_cancelled(Connection::open(&spec)).await {
            None => return enter(State::Stopped),
            Some(Err(error)) => Some(error),
            Some(Ok((connection, service))) => {
                let (connection, started) = (Arc::new(connection), Instant::now());
                enter(State::Ready(Arc::clone(&connection)));
                let Some(death) = stop.run_until_cancelled(connection.follow()).await else {
                    connection.close(service).await;
                    break;
                };
                early_deaths = if started.elapsed() < EARLY { early_deaths + 1 } else { 0 };
                (early_deaths >= MAX_EARLY_DEATHS).then_some(death)
            }
        };
        if let Some(error) = failure {
            enter(State::Failed(error));
            let mut states = state.subscribe();
            let retried = async { drop(states.wait_for(|state| matches!(state, State::Starting)).await) };
            if stop.run_until_cancelled(retried).await.is_none() {
                break;
            }
        }
        enter(State::Starting);
    }
    state.send_replace(State::Stopped);
}
