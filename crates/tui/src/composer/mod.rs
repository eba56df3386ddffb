//! Where the user writes: the text, its images, earlier texts and completions.

mod completion;
mod editor;
mod history;
mod image;

use std::{mem, path::PathBuf};

use latigo_protocol::UserInput;

use self::{completion::Completion, history::History};
pub(crate) use self::{
    completion::{Query, Subject, Suggestion},
    editor::Editor,
    image::Image,
};
use crate::{
    terminal::Key,
    text::{Para, Size, Stylize, View},
};

const MAX_ROWS: usize = 12;

/// What the user has finished writing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) images: Vec<Image>,
    /// Whether it is a message even if it starts with `/` or `!`.
    pub(crate) is_literal: bool,
}

pub(crate) struct Composer {
    pub(crate) editor: Editor,
    pub(crate) images: Vec<Image>,
    pub(crate) history: History,
    /// Which entry of the history is shown, and what was being written before.
    recalled: Option<(usize, String)>,
    completion: Completion,
}

impl Draft {
    pub(crate) fn message(text: impl Into<String>) -> Self {
        Self { text: text.into(), images: Vec::new(), is_literal: true }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.images.is_empty()
    }

    pub(crate) fn input(&self) -> Vec<UserInput> {
        let text = Some(self.text.trim_end()).filter(|text| !text.is_empty()).map(UserInput::text);
        text.into_iter().chain(self.images.iter().map(|image| UserInput::Image { url: image.url.clone() })).collect()
    }
}

impl Composer {
    pub(crate) fn new(history_file: Option<PathBuf>) -> Self {
        let (editor, images, completion) = Default::default();
        Self { editor, images, history: History::new(history_file), recalled: None, completion }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.editor.text().is_empty() && self.images.is_empty()
    }

    /// Empties it. The text goes into the history, and so does one that was put aside to look at the history.
    pub(crate) fn take(&mut self) -> Draft {
        let text = self.editor.set(String::new());
        if let Some((_, unfinished)) = self.recalled.take() {
            self.history.add(&unfinished);
        }
        self.history.add(&text);
        Draft { text, images: mem::take(&mut self.images), is_literal: false }
    }

    /// Puts back something that was not sent, before whatever has been typed since.
    pub(crate) fn restore(&mut self, draft: Draft) {
        let parts = [draft.text.as_str(), self.editor.text()].into_iter().filter(|part| !part.is_empty());
        self.editor.set(parts.collect::<Vec<_>>().join("\n"));
        self.images.splice(..0, draft.images);
    }

    /// Returns whether the key has been dealt with. Enter on a command completes it, and still has to run it.
    pub(crate) fn press(&mut self, key: &Key) -> bool {
        let count = self.completion.suggestions.len();
        match key {
            Key::Up if count > 0 => self.completion.selected = (self.completion.selected + count - 1) % count,
            Key::Down if count > 0 => self.completion.selected = (self.completion.selected + 1) % count,
            Key::Esc if count > 0 => self.completion.suggestions.clear(),
            Key::Tab | Key::Enter if let Some((query, suggestion)) = self.completion.choice() => {
                let runs = *key == Key::Enter && query.subject == Subject::Command;
                self.editor.replace_from(query.start, &(suggestion.text.clone() + if runs { "" } else { " " }));
                return !runs;
            }
            // It was meant for a list that has not come yet.
            Key::Tab if self.completion.is_stale => {}
            Key::Backspace if self.editor.before_cursor().is_empty() => drop(self.images.pop()),
            Key::Paste(text) if let Some(image) = self.dropped_image(text) => self.images.push(image),
            _ if self.editor.press(key) => {}
            Key::Up => self.recall(-1),
            Key::Down => self.recall(1),
            _ => return false,
        }
        true
    }

    /// The word to find suggestions for, if that has changed.
    pub(crate) fn new_query(&mut self) -> Option<Query> {
        // A list would take the arrow keys away from someone who is going through the history.
        let is_recalled =
            self.recalled.as_ref().is_some_and(|(at, _)| self.history.entries()[*at] == self.editor.text());
        let query = Query::at_end_of(self.editor.before_cursor()).filter(|_| !is_recalled);
        if query == self.completion.query {
            return None;
        }
        let place = |query: &Option<Query>| query.as_ref().map(|query| (query.subject, query.start));
        if place(&query) != place(&self.completion.query) {
            self.completion.suggestions.clear();
        }
        self.completion.query = query.clone();
        self.completion.is_stale = query.is_some();
        query
    }

    pub(crate) fn suggest(&mut self, query: Query, suggestions: Vec<Suggestion>) {
        if self.completion.query.as_ref() == Some(&query) {
            self.completion = Completion { query: Some(query), suggestions, selected: 0, is_stale: false };
        }
    }

    /// Whether the word before the cursor is a bare `@`, for which there is no list.
    pub(crate) fn awaits_file_name(&self) -> bool {
        self.completion.query.as_ref().is_some_and(|query| query.subject == Subject::File && query.text.is_empty())
    }

    pub(crate) fn suggestions(&self) -> Vec<Para> {
        self.completion.paras()
    }

    pub(crate) fn view(&self, placeholder: &'static str, size: Size) -> View {
        let bar = if self.editor.text().starts_with('!') { "▌ ".magenta() } else { "▌ ".cyan() };
        let mut view = View::default();
        for image in &self.images {
            view.add(&Para::of(format!("[image {}]", image.name).cyan()).beside(bar.clone()), size.width);
        }
        view.add_focused(self.editor.view(bar, Size { height: (size.height / 2).clamp(1, MAX_ROWS), ..size }));
        if self.is_empty() {
            view.rows[view.focus].push_span(placeholder.dim());
        }
        view
    }

    /// In a shell command, a path is a path.
    fn dropped_image(&self, paste: &str) -> Option<Image> {
        (!self.editor.text().starts_with('!')).then(|| Image::dropped(paste)).flatten()
    }

    fn recall(&mut self, step: isize) {
        let entries = self.history.entries();
        let from = self.recalled.as_ref().map_or(entries.len(), |(at, _)| *at);
        let Some(to) = from.checked_add_signed(step) else { return };
        let unfinished = self.recalled.take().map(|(_, unfinished)| unfinished);
        match (entries.get(to), unfinished) {
            (Some(entry), unfinished) => {
                let shown = self.editor.set(entry.clone());
                self.recalled = Some((to, unfinished.unwrap_or(shown)));
            }
            (None, Some(unfinished)) => drop(self.editor.set(unfinished)),
            (None, None) => {}
        }
    }
}
