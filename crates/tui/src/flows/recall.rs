//! Looking things up for the user: completions, earlier texts, and the whole thread.

use std::collections::HashSet;

use latigo_protocol::{FuzzyFileSearchParams, MatchType, ThreadReadParams};

use super::{Outcome, Ui, commands::COMMANDS, reports};
use crate::{
    Error,
    app::Errand,
    composer::{Query, Subject, Suggestion},
    dialog::{Arrival, Choice, Picker},
    text::Para,
    transcript::look::{self, Look},
};

/// A list that cannot be had is no reason to disturb someone who is typing.
pub(crate) async fn suggest(ui: &Ui, query: Query) -> Outcome {
    let suggestions = suggestions_for(ui, &query).await.unwrap_or_default();
    ui.app().composer.suggest(query, suggestions);
    Ok(())
}

async fn suggestions_for(ui: &Ui, Query { subject, text, .. }: &Query) -> Result<Vec<Suggestion>, Error> {
    Ok(match subject {
        Subject::Command => {
            let commands = COMMANDS.iter().filter(|command| command.name.starts_with(text));
            commands.map(|it| Suggestion { text: format!("/{}", it.name), detail: it.summary.into() }).collect()
        }
        Subject::Skill => {
            let skills = reports::usable_skills(ui).await?.0.into_iter().filter(|skill| skill.name.contains(text));
            skills.map(|skill| Suggestion { text: format!("${}", skill.name), detail: skill.description }).collect()
        }
        Subject::File => {
            let roots = vec![ui.session(|session| session.cwd.clone())?];
            let files = ui.request(FuzzyFileSearchParams { query: text.clone(), roots }).await?.files;
            let paths = files.into_iter().map(|file| match file.match_type {
                MatchType::Directory => file.path + "/",
                MatchType::File => file.path,
            });
            let quoted = |path: String| if path.contains(' ') { format!("\"{path}\"") } else { path };
            paths.map(|path| Suggestion { text: quoted(path), detail: String::new() }).collect()
        }
    })
}

pub(crate) async fn search_history(ui: &Ui) -> Outcome {
    let (entries, mut seen) = (ui.peek().composer.history.entries().clone(), HashSet::new());
    let choices = entries.iter().rev().filter(|text| seen.insert(*text)).map(|text| Choice::new(text.clone(), text));
    if let Some(text) =
        ui.pick(Picker::new("What you have typed before", choices).searchable(), Arrival::Expected).await
    {
        let composer = &mut ui.app().composer;
        let unfinished = composer.editor.set(text);
        composer.history.add(&unfinished);
    }
    Ok(())
}

pub(crate) async fn page_thread(ui: &Ui) -> Outcome {
    let turns = ui.request(ThreadReadParams { thread_id: ui.thread()?, include_turns: true }).await?.thread.turns;
    let mut app = ui.app();
    let look = Look { is_whole: true, ..app.transcript.look() };
    let blocks =
        turns.iter().flat_map(|turn| turn.items.iter().map(|item| look.item(item)).chain([look::ending(turn)]));
    let paras = blocks.filter(|block| !block.is_empty()).flat_map(|block| block.into_iter().chain([Para::default()]));
    app.errand = Some(Errand::Page(paras.collect()));
    Ok(())
}
