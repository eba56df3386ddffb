//! A choice from a list, by arrows, by a key each, or by typing a part of it.

use tokio::sync::mpsc::UnboundedSender;

use super::{Dialog, Heading, Reaction};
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
    /// Its key only selects it, and Enter has to follow.
    is_weighty: bool,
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
    /// Whether nothing counts as selected until the user selects it, and whether they have yet to.
    is_wary: bool,
    is_blank: bool,
    /// Counts among all.
    picked: Option<usize>,
}

impl<T> Choice<T> {
    pub(crate) fn new(value: T, label: impl Into<String>) -> Self {
        Self { value, label: label.into(), detail: String::new(), key: None, is_weighty: false }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// In place of its number.
    pub(crate) fn on(self, key: Key) -> Self {
        Self { key: Some(key), ..self }
    }

    /// As [`Self::on`], for a choice that the first letter of a message must not make.
    pub(crate) fn on_confirmed(self, key: Key) -> Self {
        Self { is_weighty: true, ..self.on(key) }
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
            (self.heading.title, self.choices) = (title.into(), choices);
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
        let hint = if self.is_wary && !self.is_blank { "Enter confirms" } else { self.hint };
        let footer: Vec<&str> = [&place, hint].into_iter().filter(|part| !part.is_empty()).collect();
        if !footer.is_empty() {
            view.add(&Para::of(footer.join(" · ").dim()).fit(Fit::Clipped).after("  "), size.width);
        }
        view
    }
}

impl<T> Dialog for Picker<T> {
    fn press(&mut self, key: &Key) -> Reaction {
        let matches = self.matches();
        let count = matches.len().max(1);
        let is_shortcut = |index: &usize| self.choices[*index].shortcut(*index).as_ref() == Some(key);
        let by_shortcut = (0..self.choices.len()).find(is_shortcut).filter(|_| self.search.is_none());
        let was_blank = std::mem::replace(&mut self.is_blank, false);
        match key {
            _ if let Some(index) = by_shortcut.filter(|index| self.choices[*index].is_weighty) => self.selected = index,
            _ if by_shortcut.is_some() => self.picked = by_shortcut,
            Key::Enter | Key::Down if was_blank => (self.selected, self.is_blank) = (0, *key == Key::Enter),
            Key::Enter => self.picked = matches.get(self.selected).copied(),
            Key::Esc => return Reaction::Closed,
            Key::Up => self.selected = (self.selected + count - 1) % count,
            Key::Down | Key::Ctrl('r') => self.selected = (self.selected + 1) % count,
            Key::PageUp => self.selected = self.selected.saturating_sub(PAGE),
            Key::PageDown => self.selected = (self.selected + PAGE).min(count - 1),
            _ if self.search.as_mut().is_some_and(|search| *key == Key::Tab || search.press(key)) => {
                self.selected = 0;
                self.listener.as_ref().map(|listener| listener.send(key.clone()));
            }
            _ => {
                (self.selected, self.is_blank) = if self.is_wary { (0, true) } else { (self.selected, false) };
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
