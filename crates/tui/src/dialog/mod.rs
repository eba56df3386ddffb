//! What takes the composer's place for a while: a choice, or a text to fill in.
//!
//! A dialog that the user did not ask for is guarded. It takes no key until the terminal has confirmed that it is on
//! the screen and the keyboard has then been still for a moment. Until then, keys go to the composer as they were meant
//! to.

mod field;
mod heading;
mod picker;

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::{Rc, Weak},
};

use tokio::{sync::oneshot, time::Instant};

use self::heading::Heading;
pub(crate) use self::{
    field::Field,
    picker::{Choice, Picker},
};
use crate::{
    terminal::Key,
    text::{Para, Size, View},
};

pub(crate) trait Dialog {
    fn press(&mut self, key: &Key) -> Reaction;

    /// What is too tall for the screen, to be put in the scrollback before the view is drawn.
    fn overflow(&mut self, size: Size) -> Vec<Para>;

    fn view(&self, size: Size) -> View;
}

#[derive(PartialEq)]
pub(crate) enum Reaction {
    Taken,
    Closed,
    Ignored,
    /// The key is ignored, and shows that this one before it was not meant for the dialog either.
    Returned(Key),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrival {
    /// It follows from a key that the user has just pressed.
    Expected,
    Unbidden,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    Unseen,
    StillSince(Instant),
    Lifted,
}

/// The first is shown. Each belongs to the flow that opened it, and goes when that does.
#[derive(Default)]
pub(crate) struct Dialogs(VecDeque<Slot>);

struct Slot {
    dialog: Weak<RefCell<dyn Dialog>>,
    arrival: Arrival,
    guard: Guard,
    _closed_when_dropped: oneshot::Sender<()>,
}

impl Dialogs {
    /// The receiver is woken when the dialog closes.
    pub(crate) fn open(&mut self, dialog: &Rc<RefCell<dyn Dialog>>, arrival: Arrival) -> oneshot::Receiver<()> {
        let (sender, closed) = oneshot::channel();
        let slot = Slot { dialog: Rc::downgrade(dialog), arrival, guard: Guard::Unseen, _closed_when_dropped: sender };
        if arrival == Arrival::Unbidden {
            self.0.push_back(slot);
        } else {
            if let Some(covered) = self.0.front_mut().filter(|covered| covered.arrival == Arrival::Unbidden) {
                covered.guard = Guard::Unseen;
            }
            self.0.push_front(Slot { guard: Guard::Lifted, ..slot });
        }
        closed
    }

    pub(crate) fn front(&self) -> Option<(Rc<RefCell<dyn Dialog>>, Guard)> {
        self.0.iter().find_map(|slot| Some((slot.dialog.upgrade()?, slot.guard)))
    }

    pub(crate) fn guard(&self) -> Option<Guard> {
        self.front().map(|(_, guard)| guard)
    }

    pub(crate) fn set_guard(&mut self, guard: Guard) {
        self.0.retain(|slot| slot.dialog.strong_count() > 0);
        if let Some(slot) = self.0.front_mut() {
            slot.guard = guard;
        }
    }

    /// Starts the wait for a still keyboard again, if one is on.
    pub(crate) fn stir(&mut self) {
        if let Some(Guard::StillSince(_)) = self.guard() {
            self.set_guard(Guard::StillSince(Instant::now()));
        }
    }

    /// Returns the keys that are for the rest of the app.
    pub(crate) fn press(&mut self, key: Key) -> Vec<Key> {
        self.0.retain(|slot| slot.dialog.strong_count() > 0);
        let Some((dialog, Guard::Lifted)) = self.front() else {
            self.stir();
            return vec![key];
        };
        let reaction = dialog.borrow_mut().press(if key == Key::Ctrl('c') { &Key::Esc } else { &key });
        let written = match reaction {
            Reaction::Returned(earlier) => vec![earlier, key],
            Reaction::Ignored if key.is_writing() && self.0[0].arrival == Arrival::Unbidden => vec![key],
            Reaction::Ignored if matches!(key, Key::Ctrl('d' | 'l' | 't' | 'z')) => return vec![key],
            Reaction::Ignored | Reaction::Taken => return Vec::new(),
            Reaction::Closed => {
                self.0.pop_front();
                return Vec::new();
            }
        };
        // Whoever writes on may not have seen the question, and their next letter must not answer it.
        self.set_guard(Guard::StillSince(Instant::now()));
        written
    }
}
