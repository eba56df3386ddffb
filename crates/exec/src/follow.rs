//! Following a turn to its end with nobody there to answer its questions.

use std::{io, pin::pin, process::ExitCode};

use latigo_core::{Event, RunningTurn};
use latigo_protocol::{Decision, ServerNotification, Turn, TurnStatus};

use crate::ExecError;

/// Gives the turn if it completes. `stop` interrupts it, and so does a failure to show it.
pub async fn follow(
    mut running: RunningTurn,
    stop: impl Future<Output = ExitCode>,
    mut show: impl FnMut(&ServerNotification) -> io::Result<()>,
) -> Result<Turn, ExecError> {
    let (mut stop, mut cut_short) = (pin!(stop), None);
    loop {
        let cause = tokio::select! {
            biased;
            code = &mut stop, if cut_short.is_none() => ExecError::Signalled(code),
            event = running.next_event() => match event {
                Some(Event::Notification(notification)) => match show(&notification) {
                    Ok(()) => continue,
                    Err(error) => error.into(),
                },
                Some(Event::Question(question)) => {
                    question.decide(Decision::Decline);
                    continue;
                }
                None => break,
            },
        };
        cut_short.get_or_insert(cause);
        running.interrupt();
    }
    let turn = running.finish().await;
    match (cut_short, turn.status) {
        (Some(cause), _) => Err(cause),
        (None, TurnStatus::Completed) => Ok(turn),
        (None, _) => Err(ExecError::Turn(turn.error.map_or("the turn was interrupted".into(), |error| error.message))),
    }
}
