//! What the user has sent off, until the server has it. Whatever does not arrive goes back to the composer.

use std::{collections::VecDeque, mem};

use latigo_protocol::{ItemId, ThreadShellCommandParams, TurnId, TurnInterruptParams, TurnStartParams};

use super::App;
use crate::{
    composer::Draft,
    flows::commands::{self, Command, Needs},
};

#[derive(Default)]
pub(crate) struct Outbox {
    /// Each waits until the thread is idle.
    pub(super) queued: VecDeque<Draft>,
    /// Messages that the server has yet to show in the thread.
    pub(super) sent: Vec<Sent>,
    /// Whether something other than a message is about to start a turn.
    pub(crate) awaits_turn: bool,
    running_commands: usize,
}

pub(super) struct Sent {
    pub(super) id: String,
    pub(super) draft: Draft,
    /// The turn that has taken it.
    pub(super) turn: Option<TurnId>,
}

enum Intent {
    Message,
    Shell(String),
    Command(&'static Command, String),
    Unknown(String),
}

impl Intent {
    fn of(draft: &Draft) -> Self {
        let (word, argument) = draft.text.split_once(char::is_whitespace).unwrap_or((&draft.text, ""));
        // `/etc/hosts is wrong` is a message.
        let name = word.strip_prefix('/').filter(|name| name.chars().all(|letter| letter.is_ascii_alphabetic()));
        match (draft.text.strip_prefix('!'), name) {
            _ if draft.is_literal => Self::Message,
            (Some(script), _) => Self::Shell(script.into()),
            (_, Some(name)) if let Some(command) = commands::named(name) => {
                Self::Command(command, argument.trim().into())
            }
            (_, Some(_)) => Self::Unknown(word.into()),
            (None, None) => Self::Message,
        }
    }
}

impl App {
    /// Acts on `draft` as soon as that can be done. During a turn, a message steers it.
    pub(crate) fn submit(&mut self, mut draft: Draft) {
        let intent = Intent::of(&draft);
        let needs = match &intent {
            Intent::Command(command, _) => command.needs,
            Intent::Unknown(_) => Needs::Nothing,
            Intent::Message | Intent::Shell(_) => Needs::Thread,
        };
        match intent {
            _ if draft.is_empty() => {}
            _ if needs != Needs::Nothing && !self.has_thread() || needs == Needs::Idle && self.is_busy() => {
                self.outbox.queued.push_back(draft);
            }
            Intent::Message => self.send(draft),
            Intent::Shell(script) => {
                self.composer.images.append(&mut draft.images);
                self.run_shell(script, draft);
            }
            Intent::Command(command, argument) => {
                self.composer.images.append(&mut draft.images);
                self.outbox.running_commands += 1;
                self.start(async move |ui| {
                    let outcome = (command.run)(ui, argument).await;
                    ui.app().outbox.running_commands -= 1;
                    outcome
                });
            }
            Intent::Unknown(word) => {
                let cure = "/help lists them. To send this as a message, put a space before it";
                self.transcript.fail(format_args!("{word} is not a command. {cure}."));
                self.composer.restore(draft);
            }
        }
    }

    /// Sends what has waited for the thread to be idle.
    pub(crate) fn advance(&mut self) {
        while self.has_thread()
            && !self.is_busy()
            && self.outbox.running_commands == 0
            && let Some(draft) = self.outbox.queued.pop_front()
        {
            self.submit(draft);
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_running() || self.outbox.awaits_turn || !self.outbox.sent.is_empty()
    }

    pub(super) fn interrupt(&mut self) {
        let Some(session) = &mut self.session else { return };
        if let Some(turn) = &mut session.turn {
            turn.is_stopping = true;
        }
        let params = TurnInterruptParams { thread_id: session.id, turn_id: None };
        self.take_back_queued();
        // It is refused only if the turn has ended by itself.
        self.start(async move |ui| {
            ui.request(params).await.ok();
            Ok(())
        });
    }

    pub(super) fn take_back_queued(&mut self) {
        mem::take(&mut self.outbox.queued).into_iter().rev().for_each(|draft| self.composer.restore(draft));
    }

    pub(super) fn take_back_unsent(&mut self) {
        self.take_back_queued();
        self.take_back_sent(|sent| sent.turn.is_none());
    }

    pub(super) fn take_back_sent(&mut self, is_lost: impl Fn(&Sent) -> bool) {
        let lost: Vec<Sent> = self.outbox.sent.extract_if(.., |sent| is_lost(sent)).collect();
        lost.into_iter().rev().for_each(|sent| self.composer.restore(sent.draft));
    }

    fn has_thread(&self) -> bool {
        self.session.is_some() && self.held_events.is_none()
    }

    fn send(&mut self, draft: Draft) {
        let Some(session) = &mut self.session else { return };
        session.is_blank = false;
        let id = ItemId::generate().to_string();
        // Unlike `turn/steer`, this cannot miss a turn that is just ending.
        let params = TurnStartParams {
            input: draft.input(),
            client_user_message_id: Some(id.clone()),
            ..TurnStartParams::text(session.id, "")
        };
        self.outbox.sent.push(Sent { id: id.clone(), draft, turn: None });
        self.start(async move |ui| {
            let started = ui.request(params).await;
            let mut app = ui.app();
            match &started {
                Ok(started) if let Some(sent) = app.outbox.sent.iter_mut().find(|sent| sent.id == id) => {
                    sent.turn = Some(started.turn.id.clone());
                }
                Ok(_) => {}
                Err(_) => {
                    app.take_back_queued();
                    app.take_back_sent(|sent| sent.id == id);
                }
            }
            started.map(drop)
        });
    }

    fn run_shell(&mut self, command: String, draft: Draft) {
        self.outbox.awaits_turn = true;
        self.start(async move |ui| {
            let params = ThreadShellCommandParams { thread_id: ui.thread()?, command, timeout_ms: None };
            ui.start_turn(params).await.inspect_err(|_| ui.app().composer.restore(draft))
        });
    }
}
