//! Starting a turn, or handing the work to the one that is running.

use std::time::Duration;

use latigo_protocol::{
    Budget, Cursor, ItemsView, ServerNotification, SettingsOverrides, Turn, TurnId, TurnNotification,
};
use latigo_store::{Record, Then};
use tracing::Instrument;

use super::{Active, Incoming, Prompt, Thread};
use crate::{
    Error, budget,
    error::Stop,
    journal::{Found, Journal},
    now_ms,
    tools::user_shell,
    turn::{self, Plan, Recorder},
};

const USER_SHELL_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// What can be handed to a turn, whether it is running or has to be started.
enum Work {
    Message(Box<Incoming>),
    Shell {
        command: String,
        timeout: Duration,
    },
    /// What the plan says, which needs a turn of its own.
    Alone,
    Messages(Vec<Incoming>),
}

/// What is to become of a turn that is taken up.
#[derive(Debug, Clone)]
pub enum Course {
    /// If it had been worked on, the model is first told `notice`.
    GoOn {
        notice: String,
    },
    Interrupt,
    Fail {
        cause: String,
    },
}

impl Thread {
    /// Starts a turn, or steers the one that is running. Subscribers hear how it goes.
    pub async fn submit(&self, prompt: Prompt) -> Result<Turn, Error> {
        let cwd = self.chosen().settings.cwd.join(prompt.settings.cwd.clone().unwrap_or_default());
        let message = Work::Message(Incoming::from_user(prompt.input, prompt.client_id, &cwd)?.into());
        let plan = Plan { output_schema: prompt.output_schema, budget: prompt.budget, ..Plan::default() };
        self.dispatch(message, plan, prompt.settings).await
    }

    /// As [`Self::submit`], for a message from the harness.
    pub(super) async fn deliver(&self, message: Incoming) -> Result<Turn, Error> {
        self.dispatch(Work::Message(message.into()), Plan::default(), SettingsOverrides::default()).await
    }

    /// Starts a turn that replaces the model's context with a summary. The timeline keeps everything.
    pub async fn compact(&self) -> Result<Turn, Error> {
        self.start_alone(Plan { compact_first: true, ..Plan::default() }).await
    }

    pub(crate) async fn start_alone(&self, plan: Plan) -> Result<Turn, Error> {
        self.dispatch(Work::Alone, plan, SettingsOverrides::default()).await
    }

    /// Runs a command of the user's own, outside the sandbox. The model is shown what came of it.
    pub async fn shell_command(&self, command: String, timeout: Option<Duration>) -> Result<Turn, Error> {
        if command.trim().is_empty() {
            return Err(Error::Invalid("the command is empty"));
        }
        let work = Work::Shell { command, timeout: timeout.unwrap_or(USER_SHELL_TIMEOUT) };
        self.dispatch(work, Plan::default(), SettingsOverrides::default()).await
    }

    /// Runs the turn that the log holds open: one that a queue has begun, or whose process has died. What was under way
    /// in it is closed as failed. Of `prompts`, only the input and the client's id count.
    pub async fn take_up(&self, prompts: Vec<Prompt>, course: Course) -> Result<Turn, Error> {
        let cwd = self.chosen().settings.cwd;
        let messages = prompts.into_iter().map(|prompt| Incoming::from_user(prompt.input, prompt.client_id, &cwd));
        let mut messages = messages.collect::<Result<Vec<_>, _>>()?;
        self.update_settings(SettingsOverrides::default()).await?;
        self.uncancellable(async move |thread| {
            let mut journal = thread.journal_while_idle().await?;
            let open = journal.claim_open_turn().await?.ok_or(Error::NoActiveTurn("take up"))?;
            thread.forget_context().await;
            let stop = match course {
                Course::GoOn { notice } => {
                    messages.splice(..0, open.has_records.then(|| Incoming::nudge(notice)));
                    None
                }
                Course::Interrupt => Some(Stop::Interrupted),
                Course::Fail { cause } => Some(Error::GivenUp(cause).into()),
            };
            let turn = Turn::started(open.id, open.at_ms, ItemsView::NotLoaded);
            let cursor = Cursor::after(open.end - 1, open.at_ms);
            let recorder = thread.begin(turn.clone(), cursor, Work::Messages(messages), Budget::default());
            tokio::spawn(turn::run(recorder, Plan { stop, ..Plan::default() }, open.at_ms).in_current_span());
            Ok(turn)
        })
        .await
    }

    /// The turn that was given the message which a client calls `client_id`, if any was.
    pub async fn turn_of_message(&self, client_id: &str) -> Result<Option<Turn>, Error> {
        self.find_message(&mut *self.journal_between_endings().await?, Some(client_id)).await
    }

    async fn find_message(&self, journal: &mut Journal, client_id: Option<&str>) -> Result<Option<Turn>, Error> {
        let Some(client_id) = client_id else { return Ok(None) };
        if let Some(active) = &self.state().active
            && active.client_ids.iter().any(|known| known == client_id)
        {
            return Ok(Some(active.turn.clone()));
        }
        let Some(turn) = journal.turn_of_message(client_id).await? else { return Ok(None) };
        self.harness().log(self.id()).turn(&turn).await.map(Some)
    }

    async fn dispatch(&self, work: Work, plan: Plan, changes: SettingsOverrides) -> Result<Turn, Error> {
        budget::validate(&plan.budget)?;
        self.uncancellable(async move |thread| {
            let mut journal = thread.journal_between_endings().await?;
            let running = thread.state().active.as_ref().map(|active| active.turn.clone());
            match running {
                Some(turn) => thread.add_to_turn(&mut journal, turn, work, changes).await,
                None => thread.start_turn(&mut journal, work, plan, changes).await,
            }
        })
        .await
    }

    async fn add_to_turn(
        &self,
        journal: &mut Journal,
        turn: Turn,
        work: Work,
        changes: SettingsOverrides,
    ) -> Result<Turn, Error> {
        if let Some(earlier) = self.find_message(journal, work.client_id()).await? {
            return Ok(earlier);
        }
        if let Work::Alone = work {
            return Err(Error::TurnRunning(turn.id));
        }
        self.update_settings(changes).await?;
        if let Some(active) = &mut self.state().active {
            self.hand_over(work, active);
        }
        Ok(turn)
    }

    /// Takes the lease, saves the turn's start and spawns its task.
    async fn start_turn(
        &self,
        journal: &mut Journal,
        work: Work,
        plan: Plan,
        changes: SettingsOverrides,
    ) -> Result<Turn, Error> {
        if journal.claim().await? == Found::Changed {
            self.forget_context().await;
        }
        if let Some(earlier) = self.find_message(journal, work.client_id()).await.transpose() {
            return journal.give_up(earlier).await;
        }
        let (id, at_ms) = (TurnId::generate(), now_ms());
        let saved = async {
            self.update_settings(changes).await?;
            Ok(journal.append(&[Record::TurnStarted { id: id.clone(), at_ms }], Then::Hold).await?)
        };
        let cursor = match saved.await {
            Ok(position) => Cursor::after(position, at_ms),
            Err(error) => return Err(journal.give_up(error).await),
        };
        let turn = Turn::started(id, at_ms, ItemsView::NotLoaded);
        let recorder = self.begin(turn.clone(), cursor, work, plan.budget);
        tokio::spawn(turn::run(recorder, plan, at_ms).in_current_span());
        Ok(turn)
    }

    fn begin(&self, turn: Turn, cursor: Cursor, work: Work, budget: Budget) -> Recorder {
        let started = TurnNotification { thread_id: self.id(), turn: turn.clone(), cursor: Some(cursor) };
        let mut state = self.state();
        state.cancel_rest();
        let active = state.active.insert(Active::new(turn, cursor, budget));
        self.hand_over(work, active);
        let recorder = Recorder::new(self, active);
        state.notify_status();
        state.notify(ServerNotification::TurnStarted(started));
        recorder
    }

    fn hand_over(&self, work: Work, active: &mut Active) {
        match work {
            Work::Message(message) => active.post(*message),
            Work::Shell { command, timeout } => {
                drop(active.side_jobs.spawn(user_shell::run(Recorder::new(self, active), command, timeout)))
            }
            Work::Alone => {}
            Work::Messages(messages) => messages.into_iter().for_each(|message| active.post(message)),
        }
    }
}

impl Work {
    fn client_id(&self) -> Option<&str> {
        if let Self::Message(message) = self { message.client_id() } else { None }
    }
}
