//! An agent that makes the same failing call again and again is told so, and then stopped.

use latigo_protocol::context::{ContextItem, ToolCall, Topic};

use super::Recorder;
use crate::{Error, thread::Incoming};

const TELL_AT: usize = 3;
const STOP_AT: usize = 6;

/// The calls of the last reply if they all failed, and how many replies in a row have been just that.
#[derive(Default)]
pub(super) struct Repeats {
    calls: Vec<(String, String)>,
    count: usize,
}

impl Repeats {
    pub(super) fn note(&mut self, calls: &[ToolCall], have_all_failed: bool, recorder: &Recorder) -> Result<(), Error> {
        let Some(first) = calls.first().filter(|_| have_all_failed) else {
            *self = Self::default();
            return Ok(());
        };
        let calls = Vec::from_iter(calls.iter().map(|call| (call.name.clone(), call.input.clone())));
        *self = Self { count: if calls == self.calls { self.count + 1 } else { 1 }, calls };
        if self.count == TELL_AT {
            let text = format!(
                "<notice>You have made this same call {TELL_AT} times in a row, and it has failed each time. Do \
                 something else, or tell the user what is in the way. After {STOP_AT} the turn is stopped.</notice>"
            );
            recorder.post(Incoming::aside(vec![ContextItem::about(Topic::Notice, text)]));
        }
        if self.count < STOP_AT { Ok(()) } else { Err(Error::Stuck { tool: first.name.clone(), times: STOP_AT }) }
    }
}
