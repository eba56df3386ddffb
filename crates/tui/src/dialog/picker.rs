//! A choice from a list, by arrows, by a key each, or by typing a part of it.

use tokio::sync::mpsc::UnboundedSender;

use super::{Arrival, Dialog, Heading, Reaction};
use crate::{
    composer::Editor,
    terminal::Key,
    text::{Fit, Para, Size, Span, Style, Stylize, View, width_of},
};

/// How many choices are in sight at once.
const PAGE: usize = 10;
const SHORT_LABEL: usize = 32;
const LONG_LABEL: usize = 56;

pub(crate) struct Choice<T> {
    value: T,
    label: String,
    detail: String,
    key: Option<Key>,
}

pub(crate) struct Picker<T> {
    heading: Heading,
    choices: Vec<Choice<T>>,
    search: Option<Editor>,
    /// Hears of each key that changes the search, and of Tab.
    listener: Option<UnboundedSender<Key>>,
    hint: &'static str,
    /// Counts among the choices that match the search.
    selected: usize,
    /// Whether nothing counts as selected until the user selects it.
    is_wary: bool,
    /// Whether they have yet to.
    is_blank: bool,
    /// Whether a choice's letter only selects it, so that Enter has to follow.
    confirms_letters: bool,
    /// The last key, if it was such a letter. The next one shows whether it was the start of a message.
    held_letter: Option<Key>,
    /// Counts among all.
    picked: Option<usize>,
}

impl<T> Choice<T> {
    pub(crate) fn new(value: T, label: impl Into<String>) -> Self {
        Self { value, label: label.into(), detail: String::new(), key: None }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// In place of its number.
    pub(crate) fn on(self, key: Key) -> Self {
        Self { key: Some(key), ..self }
    }

    fn shortcut(&self, index: usize) -> Option<Key> {
        self.key.clone().or_else(|| char::from_digit(index as u32 + 1, 10).map(Key::Char))
    }
}

impl<T> Picker<T> {
    pub(crate) fn new(title: impl Into<String>, choices: impl IntoIterator<Item = Choice<T>>) -> Self {
        let choices = Vec::from_iter(choices);
        let has_escape = choices.iter().any(|choice| choice.key == Some(Key::Esc));
        let hint = if has_escape { "" } else { "Enter picks · Esc backs out" };
        Self {
            heading: Heading::new(title),
            choices,
            search: None,
            listener: None,
            hint,
            selected: 0,
            is_wary: false,
            is_blank: false,
            confirms_letters: false,
            held_letter: None,
            picked: None,
        }
    }

    pub(crate) fn about(mut self, body: impl IntoIterator<Item = Para>) -> Self {
        self.heading.body.extend(body);
        self
    }

    /// For an approval, which an Enter that was meant for the composer must not give.
    pub(crate) fn wary(self) -> Self {
        Self { is_wary: true, is_blank: true, ..self }
    }

    /// Where the user may be about to write, the first letter of "yes, but" or "please" must not be an answer.
    pub(crate) fn arriving(self, arrival: Arrival) -> Self {
        Self { confirms_letters: arrival == Arrival::Unbidden, ..self }
    }

    pub(crate) fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub(crate) fn starting_at(self, is_it: impl Fn(&T) -> bool) -> Self {
        Self { selected: self.choices.iter().position(|choice| is_it(&choice.value)).unwrap_or(0), ..self }
    }

    pub(crate) fn searchable(self) -> Self {
        Self { search: Some(Editor::default()), ..self }
    }

    /// For a list that is too long to hold, and is fetched anew for each search.
    pub(crate) fn searched_by(self, listener: UnboundedSender<Key>) -> Self {
        Self { listener: Some(listener), ..self.searchable() }
    }

    pub(crate) fn search_text(&self) -> &str {
        self.search.as_ref().map_or("", Editor::text)
    }

    pub(crate) fn refill(&mut self, title: &str, choices: Vec<Choice<T>>) {
        if self.picked.is_none() {
            self.heading.title = title.into();
            self.choices = choices;
            self.selected = self.selected.min(self.matches().len().saturating_sub(1));
        }
    }

    /// `None` if the user backed out.
    pub(crate) fn take_picked(&mut self) -> Option<T> {
        self.picked.take().map(|index| self.choices.swap_remove(index).value)
    }

    fn matches(&self) -> Vec<usize> {
        let wanted = self.search_text().to_lowercase();
        let is_match = |index: &usize| {
            let Choice { label, detail, .. } = &self.choices[*index];
            wanted.is_empty() || [label, detail].iter().any(|text| text.to_lowercase().contains(&wanted))
        };
        (0..self.choices.len()).filter(is_match).collect()
    }

    fn with_shortcut(&self, key: &Key) -> Option<usize> {
        let has_it = |index: &usize| self.choices[*index].shortcut(*index).as_ref() == Some(key);
        (0..self.choices.len()).find(has_it).filter(|_| self.search.is_none())
    }

    fn select(&mut self, at: usize) {
        self.selected = at;
        self.is_blank = false;
    }

    fn clear_selection(&mut self) {
        self.selected = 0;
        self.is_blank = self.is_wary;
    }

    /// Details line up after the widest of the short labels that have one.
    fn label_width(&self) -> usize {
        let detailed = self.choices.iter().filter(|choice| !choice.detail.is_empty());
        detailed.map(|choice| width_of(&choice.label)).filter(|width| *width <= SHORT_LABEL).max().unwrap_or(0)
    }

    fn para(&self, index: usize, is_selected: bool, label_width: usize) -> Para {
        let choice = &self.choices[index];
        let (mark, style) = if is_selected { ("› ", Style::new().bold()) } else { ("  ", Style::new()) };
        let gap = " ".repeat(label_width.saturating_sub(width_of(&choice.label)) + 2);
        let detail = if choice.detail.is_empty() { String::new() } else { gap + &choice.detail };
        let para = match self.search {
            Some(_) => {
                // A long label gives way, so that the detail stays in sight.
                let most = if detail.is_empty() { 300 } else { LONG_LABEL };
                let ellipsis = if choice.label.chars().nth(most).is_some() { "…" } else { "" };
                let label = format!("{:.most$}{ellipsis}", choice.label).replace('\n', " ");
                Para::new([Span::styled(label, style), detail.dim()]).fit(Fit::Clipped)
            }
            None => Para::new([Span::styled(choice.label.clone(), style), detail.dim()]).after(self.key_label(index)),
        };
        para.after(Span::styled(mark, style.cyan()))
    }

    fn key_label(&self, index: usize) -> Span<'static> {
        let name = match self.choices[index].shortcut(index) {
            Some(Key::Char(letter)) => letter.to_string(),
            Some(Key::Esc) => "Esc".into(),
            _ => String::new(),
        };
        let width = if self.choices.iter().any(|choice| choice.key == Some(Key::Esc)) { 3 } else { 1 };
        format!("{name:width$}  ").cyan()
    }

    /// All below the heading.
    fn list(&self, size: Size) -> View {
        let mut view = View::default();
        if let Some(search) = &self.search {
            view = search.view("▌ ".cyan(), Size { height: 1, ..size });
            if search.text().is_empty() {
                view.rows[0].push_span("Type to search".dim());
            }
        }
        let (matches, page) = (self.matches(), PAGE.min(size.height.saturating_sub(3)).max(1));
        let label_width = self.label_width();
        for (at, index) in matches.iter().enumerate().skip((self.selected + 1).saturating_sub(page)).take(page) {
            if at == self.selected && self.search.is_none() {
                view.focus = view.rows.len();
            }
            view.add(&self.para(*index, at == self.selected && !self.is_blank, label_width), size.width);
        }
        let place = match matches.len() {
            0 => "Nothing found".into(),
            all if all > page => format!("{} of {all}", self.selected + 1),
            _ => String::new(),
        };
        let hint = if self.is_blank {
            "Choose with a letter or the arrows"
        } else if self.is_wary || self.held_letter.is_some() {
            "Enter confirms"
        } else {
            self.hint
        };
        let footer: Vec<&str> = [&place, hint].into_iter().filter(|part| !part.is_empty()).collect();
        if !footer.is_empty() {
            view.add(&Para::of(footer.join(" · ").dim()).fit(Fit::Clipped).after("  "), size.width);
        }
        view
    }
}

impl<T> Dialog for Picker<T> {
    fn press(&mut self, key: &Key) -> Reaction {
        if let Some(letter) = self.held_letter.take()
            && key.is_writing()
        {
            self.clear_selection();
            return Reaction::Returned(letter);
        }
        let matches = self.matches();
        let count = matches.len().max(1);
        match (key, self.with_shortcut(key)) {
            (Key::Char('a'..='z'), Some(index)) if self.confirms_letters => {
                self.select(index);
                self.held_letter = Some(key.clone());
            }
            (_, Some(index)) => self.picked = Some(index),
            (Key::Enter, _) if self.is_blank => {}
            (Key::Enter, _) => self.picked = matches.get(self.selected).copied(),
            (Key::Esc, _) => return Reaction::Closed,
            (Key::Down, _) if self.is_blank => self.select(0),
            (Key::Down | Key::Ctrl('r'), _) => self.select((self.selected + 1) % count),
            (Key::Up, _) => self.select((self.selected + count - 1) % count),
            (Key::PageUp, _) => self.select(self.selected.saturating_sub(PAGE)),
            (Key::PageDown, _) => self.select((self.selected + PAGE).min(count - 1)),
            _ if self.search.as_mut().is_some_and(|search| *key == Key::Tab || search.press(key)) => {
                self.select(0);
                if let Some(listener) = &self.listener {
                    listener.send(key.clone()).ok();
                }
            }
            _ => {
                if self.is_wary {
                    self.clear_selection();
                }
                return Reaction::Ignored;
            }
        }
        if self.picked.is_some() { Reaction::Closed } else { Reaction::Taken }
    }

    fn overflow(&mut self, size: Size) -> Vec<Para> {
        self.heading.overflow(size, self.list(size).rows.len())
    }

    fn view(&self, size: Size) -> View {
        let mut view = self.heading.view(size.width);
        view.add_focused(self.list(size));
        view
    }
}
