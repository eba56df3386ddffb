//! Trying a model request again, a bounded number of times.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use latigo_model::{Fault, ModelError};
use latigo_protocol::TurnError;

use super::Recorder;
use crate::{Error, error::Stop, providers::Connection};

const FIRST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_OWN_DELAY: Duration = Duration::from_secs(20);
/// A service that asks for more is not about to recover, and the user is better off knowing.
const LONGEST_ASKED_DELAY: Duration = Duration::from_secs(120);

pub(super) struct Retries {
    /// For a request that was not accepted.
    request: ExponentialBackoff,
    /// For a reply that failed on the way.
    stream: ExponentialBackoff,
}

impl Retries {
    pub(super) fn new(connection: &Connection) -> Self {
        let backoff =
            ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_delay(LONGEST_OWN_DELAY).with_jitter();
        Self {
            request: backoff.with_max_times(connection.request_retries).build(),
            stream: backoff.with_max_times(connection.stream_retries).build(),
        }
    }

    /// Tells the client and waits, or gives `error` back if another attempt would be of no use.
    pub(super) async fn wait(&mut self, mut error: ModelError, recorder: &Recorder) -> Result<(), Stop> {
        let backoff = if error.status.is_some() || error.fault == Fault::Unreachable {
            &mut self.request
        } else {
            &mut self.stream
        };
        let Some(own_delay) = backoff.next().filter(|_| error.fault.is_transient()) else { return Err(error.into()) };
        let delay = error.retry_after.unwrap_or(own_delay);
        if delay > LONGEST_ASKED_DELAY {
            error.message += &format!(" It asks to be left for {} seconds.", delay.as_secs());
            return Err(error.into());
        }
        let additional_details = Some(format!("Trying again in {:.1} s.", delay.as_secs_f32()));
        recorder.report(TurnError { additional_details, ..(&Error::Model(error)).into() }, true);
        recorder.unless_interrupted(tokio::time::sleep(delay)).await
    }
}
