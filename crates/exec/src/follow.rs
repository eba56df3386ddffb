//! Following a turn to its end with nobody there to answer its questions.

use std::{io, pin::pin, process::ExitCode};

use latigo_protocol::{ErrorInfo, ServerNotification, Turn, TurnStatus};

use crate::ExecError;

/// A turn whose questions are all declined.
pub trait Running {
    /// The last is the turn's own `turn/completed`. Safe to use in `select!`.
    fn next(&mut self) -> impl Future<Output = Result<Option<ServerNotification>, ExecError>>;

    /// Interrupts the turn. Its remaining events still come.
    fn stop(&mut self);
}

/// Gives the turn if it completes. `stop` interrupts it, and so does a failure to show it.
pub async fn follow(
    mut running: impl Running,
    stop: impl Future<Output = ExitCode>,
    mut show: impl FnMut(&ServerNotification) -> io::Result<()>,
) -> Result<Turn, ExecError> {
    let (mut stop, mut cut_short, mut last) = (pin!(stop), None, None);
    loop {
        let cause = tokio::select! {
            biased;
            code = &mut stop, if cut_short.is_none() => ExecError::Signalled(code),
            next = running.next() => match next {
                Ok(Some(notification)) => match show(last.insert(notification)) {
                    Ok(()) => continue,
                    Err(error) => error.into(),
                },
                Ok(None) => break,
                Err(error) => return Err(cut_short.unwrap_or(error)),
            },
        };
        cut_short.get_or_insert(cause);
        running.stop();
    }
    let turn = if let Some(ServerNotification::TurnCompleted(ended)) = last { Some(ended.turn) } else { None };
    match (cut_short, turn) {
        (Some(cause), _) => Err(cause),
        (None, Some(turn)) if turn.status == TurnStatus::Completed => Ok(turn),
        (None, turn) => Err(match turn.and_then(|turn| turn.error) {
            Some(error) if error.codex_error_info == Some(ErrorInfo::SessionBudgetExceeded) => {
                ExecError::BudgetSpent(error.message)
            }
            error => ExecError::Turn(error.map_or("the turn was interrupted".into(), |error| error.message)),
        }),
    }
}
