//! What each key does when no dialog takes it.

use std::mem;

use super::{App, Errand};
use crate::{
    Ending,
    composer::{Draft, Image},
    flows,
    terminal::Key,
};

pub(crate) const KEYS: [(&str, &str); 15] = [
    ("Enter", "Send, or steer the running turn"),
    ("Tab", "Queue for when the turn ends; Up takes it back"),
    ("Esc", "Stop the turn"),
    ("Esc Esc", "Go back to an earlier message"),
    ("Ctrl-J", "New line; also Shift-Enter and Alt-Enter"),
    ("Up, Ctrl-R", "Recall or search what you have typed before"),
    ("Ctrl-G", "Write in $EDITOR"),
    ("Ctrl-V", "Attach the clipboard's image; or drop a file"),
    ("Ctrl-T", "The whole thread, unfolded, in $PAGER"),
    ("Shift-Tab", "Plan mode on or off"),
    ("Ctrl-C", "Clear the text, else stop the turn, else quit"),
    ("/", "Commands"),
    ("@", "Name a file"),
    ("$", "Name a skill"),
    ("!", "Run a command of your own, with no sandbox"),
];

impl App {
    pub(crate) fn press(&mut self, key: Key) {
        let is_after_esc = mem::take(&mut self.is_after_esc);
        for key in self.dialogs.press(key) {
            self.press_outside_dialogs(key, is_after_esc);
        }
    }

    fn press_outside_dialogs(&mut self, key: Key, is_after_esc: bool) {
        let is_empty = self.composer.is_empty();
        let is_stopping = self.session.iter().flat_map(|session| &session.turn).any(|turn| turn.is_stopping);
        match key {
            Key::Ctrl('d') if is_empty => self.end(Ok(Ending::Quit)),
            Key::Up if is_empty && let Some(draft) = self.outbox.queued.pop_back() => self.composer.restore(draft),
            _ if self.composer.press(&key) => {}
            Key::Enter => {
                let draft = self.composer.take();
                self.submit(draft);
            }
            Key::Tab if self.is_busy() => {
                let draft = self.composer.take();
                if !is_empty {
                    self.outbox.queued.push_back(draft);
                }
            }
            Key::Esc if self.is_busy() => self.interrupt(),
            Key::Esc if self.composer.editor.text() == "?" => drop(self.composer.editor.set(String::new())),
            Key::Esc if is_empty && is_after_esc => self.run_command("/back"),
            Key::Esc => self.is_after_esc = is_empty,
            Key::BackTab => self.run_command("/plan"),
            Key::Ctrl('c') if !is_empty => drop(self.composer.take()),
            Key::Ctrl('c') if self.is_busy() && !is_stopping && self.outage.is_none() => self.interrupt(),
            Key::Ctrl('c') => self.end(Ok(Ending::Quit)),
            Key::Ctrl('g') => self.errand = Some(Errand::Edit),
            Key::Ctrl('l') => self.errand = Some(Errand::Clear),
            Key::Ctrl('z') => self.errand = Some(Errand::Suspend),
            Key::Ctrl('r') => self.start(flows::search_history),
            Key::Ctrl('t') => self.start(flows::page_thread),
            Key::Ctrl('v') => self.start(async |ui| {
                let image = Image::from_clipboard().await?;
                ui.app().composer.images.push(image);
                Ok(())
            }),
            _ => {}
        }
        if let Some(query) = self.composer.new_query() {
            self.start(async |ui| flows::suggest(ui, query).await);
        }
    }

    fn run_command(&mut self, name: &str) {
        self.submit(Draft { text: name.into(), ..Draft::default() });
    }
}
