//! A turn from its start to its end. The loop itself is in [`agent`].

mod agent;
mod briefing;
mod compact;
mod ending;
mod inbox;
mod intake;
mod recorder;
mod repeats;
mod reply;
mod retry;
mod sample;
mod setup;
mod spending;
mod stopping;
mod transcript;

use std::{any::Any, panic::AssertUnwindSafe};

use futures::FutureExt;
use latigo_protocol::Budget;
use serde_json::Value;
use tracing::Instrument;

pub(crate) use self::{agent::Agent, recorder::Recorder};
use crate::{Error, error::Stop, review::Review, spans};

/// What a turn is to do, beside answering its inbox.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) output_schema: Option<Value>,
    pub(crate) budget: Budget,
    pub(crate) compact_first: bool,
    pub(crate) review: Option<Review>,
    /// Ends the turn before it does anything.
    pub(crate) stop: Option<Stop>,
}

/// The task of one turn. However the work ends, a panic included, the turn is closed exactly once.
pub(crate) async fn run(recorder: Recorder, plan: Plan, started_ms: i64) {
    let span = spans::turn(&recorder);
    let outcome = AssertUnwindSafe(work(&recorder, plan).instrument(span.clone())).catch_unwind().await;
    let outcome = outcome.unwrap_or_else(|panic| Err(Error::Panicked(panic_message(&*panic)).into()));
    ending::end(&recorder, outcome, &span, started_ms).await;
}

async fn work(recorder: &Recorder, plan: Plan) -> Result<(), Stop> {
    if let Some(stop) = plan.stop {
        return Err(stop);
    }
    // A turn that only runs the user's own command needs no model, and so no agent.
    let mut agent = None;
    let mut wake = || Agent::new(recorder.clone(), plan.output_schema.clone());
    recorder.thread.session().guard.begin_turn().await?;
    if plan.compact_first {
        agent.insert(wake()?).compact("manual").await?;
    }
    if let Some(review) = &plan.review {
        review.run(recorder).await?;
    }
    loop {
        if recorder.reply_is_due() {
            let awake = agent.take().map_or_else(&mut wake, Ok)?;
            agent.insert(awake).work().await?;
        }
        recorder.side_jobs_done().await?;
        if recorder.close_inbox().await {
            return Ok(());
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it panicked").into()
}
