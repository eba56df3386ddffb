//! A text to fill in.

use super::{Dialog, Heading, Reaction};
use crate::{
    composer::Editor,
    terminal::Key,
    text::{Fit, Para, Size, Stylize, View},
};

const ROWS: usize = 5;

pub(crate) struct Field {
    heading: Heading,
    editor: Editor,
    is_secret: bool,
    is_entered: bool,
}

impl Field {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self { heading: Heading::new(title), editor: Editor::default(), is_secret: false, is_entered: false }
    }

    pub(crate) fn about(mut self, body: impl IntoIterator<Item = Para>) -> Self {
        self.heading.body.extend(body);
        self
    }

    pub(crate) fn holding(mut self, text: String) -> Self {
        self.editor.set(text);
        self
    }

    pub(crate) fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }

    /// `None` if the user backed out.
    pub(crate) fn entered(&self) -> Option<String> {
        self.is_entered.then(|| self.editor.text().trim().into())
    }
}

impl Dialog for Field {
    fn press(&mut self, key: &Key) -> Reaction {
        self.is_entered = *key == Key::Enter;
        match key {
            Key::Enter | Key::Esc => Reaction::Closed,
            _ if self.editor.press(key) => Reaction::Taken,
            _ => Reaction::Ignored,
        }
    }

    fn overflow(&mut self, size: Size) -> Vec<Para> {
        self.heading.overflow(size, ROWS + 1)
    }

    fn view(&self, size: Size) -> View {
        let (mut view, mut dots) = (self.heading.view(size.width), Editor::default());
        dots.set("•".repeat(self.editor.text().chars().count()));
        let editor = if self.is_secret { &dots } else { &self.editor };
        view.add_focused(editor.view("▌ ".cyan(), Size { height: ROWS, ..size }));
        view.add(&Para::of("  Enter accepts · Esc backs out".dim()).fit(Fit::Clipped), size.width);
        view
    }
}
