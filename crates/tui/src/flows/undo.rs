//! `/undo` and `/redo`.

use latigo_protocol::{RedoParams, Undo, UndoParams, UndoResponse};

use super::{Outcome, Ui, reports::report};
use crate::{
    dialog::{Arrival, Choice, Picker},
    text::{Para, amounts::count, columns},
};

const MAX_LISTED: usize = 40;

pub(super) async fn undo(ui: &Ui, _: String) -> Outcome {
    let thread_id = ui.thread()?;
    let plan = || ui.request(UndoParams { thread_id, undo: Undo { dry_run: true, ..Undo::default() } });
    let mut planned = plan().await?;
    let conversation = loop {
        show(ui, "What an undo would do", &planned)?;
        let erase = format!("Also erase the last {} of the conversation", count(planned.turns_to_erase, "turn"));
        let choices = [
            Choice::new(false, "Put the files back").detail("/redo undoes that"),
            Choice::new(true, erase).detail("for good"),
        ];
        let Some(picked) = ui.pick(Picker::new("Undo?", choices), Arrival::Expected).await else { return Ok(()) };
        // Another client may have run a turn meanwhile.
        if std::mem::replace(&mut planned, plan().await?) == planned {
            break picked;
        }
    };
    if let Some(session) = &mut ui.app().session {
        session.is_erasing = conversation;
    }
    let undo = Undo { conversation, ..Undo::default() };
    match ui.request(UndoParams { thread_id, undo }).await? {
        done if done == planned => ui.note("Undone."),
        done => show(ui, "Undone, with another result", &done)?,
    }
    Ok(())
}

pub(super) async fn redo(ui: &Ui, _: String) -> Outcome {
    show(ui, "Redone", &ui.request(RedoParams { thread_id: ui.thread()?, dry_run: false }).await?)
}

/// What is left alone comes first, since it matters most.
fn show(ui: &Ui, title: &'static str, result: &UndoResponse) -> Outcome {
    let cwd = ui.session(|session| session.cwd.clone())?;
    let mut paths = Vec::from_iter(&result.paths);
    paths.sort_by_key(|path| path.outcome.is_done());
    let mut rows = columns(paths.iter().take(MAX_LISTED).map(|path| (path.outcome.to_string(), path.describe(&cwd))));
    rows.extend(paths.get(MAX_LISTED).map(|_| Para::of(format!("and {} more", paths.len() - MAX_LISTED))));
    report(ui, title, rows);
    Ok(())
}
