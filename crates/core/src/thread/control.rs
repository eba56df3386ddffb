//! Starting, steering and stopping turns, and changing history between them.

use std::time::Duration;

use latigo_model::parse_input_item;
use latigo_protocol::{
    Budget, Cursor, ItemsView, ServerNotification, SettingsOverrides, ThreadRevertedNotification, Turn, TurnId,
    TurnNotification,
};
use latigo_store::{Record, StoreError, Then};
use serde_json::Value;
use tokio::sync::MutexGuard;
use tracing::Instrument;

use super::{Active, Cut, Incoming, Prompt, Thread};
use crate::{
    Error, budget,
    error::Stop,
    joined,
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
            *thread.0.context.lock().await = None;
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

    /// As [`Self::submit`], for a message from the harness.
    pub(super) async fn deliver(&self, message: Incoming) -> Result<Turn, Error> {
        self.dispatch(Work::Message(message.into()), Plan::default(), SettingsOverrides::default()).await
    }

    /// Adds a message to the turn `expected`, which the model sees in its next request.
    pub fn steer(&self, expected: &TurnId, prompt: Prompt) -> Result<(), Error> {
        let message = Incoming::from_user(prompt.input, prompt.client_id, &self.chosen().settings.cwd)?;
        let mut state = self.0.state.lock();
        let active = state.active.as_mut().filter(|active| active.takes_input()).ok_or(Error::NoActiveTurn("steer"))?;
        expect_turn(active, expected)?;
        if !active.client_ids.iter().any(|known| Some(&**known) == message.client_id()) {
            active.post(message);
        }
        Ok(())
    }

    /// The turn that was given the message which a client calls `client_id`, if any was.
    pub async fn turn_of_message(&self, client_id: &str) -> Result<Option<Turn>, Error> {
        self.find_message(&mut *self.journal_between_endings().await?, Some(client_id)).await
    }

    async fn find_message(&self, journal: &mut Journal, client_id: Option<&str>) -> Result<Option<Turn>, Error> {
        let Some(client_id) = client_id else { return Ok(None) };
        if let Some(active) = &self.0.state.lock().active
            && active.client_ids.iter().any(|known| known == client_id)
        {
            return Ok(Some(active.turn.clone()));
        }
        let Some(turn) = journal.turn_of_message(client_id).await? else { return Ok(None) };
        self.0.harness.log(self.id()).turn(&turn).await.map(Some)
    }

    /// Stops the running turn, if it is `expected` or none is named. What it has said and done so far is kept.
    pub fn interrupt(&self, expected: Option<&TurnId>) -> Result<(), Error> {
        let state = self.0.state.lock();
        let active = state.active.as_ref().ok_or(Error::NoActiveTurn("interrupt"))?;
        expected.map_or(Ok(()), |expected| expect_turn(active, expected))?;
        active.interrupt();
        Ok(())
    }

    /// Waits until no turn is running.
    pub async fn idle(&self) {
        while let Some(ended) = self.turn_end() {
            ended.cancelled().await;
        }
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

    /// Adds items in the Responses format to what the model sees, without starting a turn.
    pub async fn inject(&self, items: &[Value]) -> Result<(), Error> {
        let origin = self.chosen().settings.provider;
        let context = items.iter().map(|item| parse_input_item(item, &origin)).collect::<Result<Vec<_>, _>>()?;
        self.uncancellable(async move |thread| {
            let mut journal = thread.journal_between_endings().await?;
            if let Some(active) = thread.0.state.lock().active.as_mut() {
                active.post(Incoming::aside(context));
                return Ok(());
            }
            journal.claim().await?;
            *thread.0.context.lock().await = None;
            journal.append(&context.into_iter().map(Record::Context).collect::<Vec<_>>(), Then::Release).await?;
            Ok(())
        })
        .await
    }

    /// Erases the history from `cut` on. Files are left as they are.
    pub async fn revert(&self, cut: Cut) -> Result<(), Error> {
        self.uncancellable(async move |thread| {
            let mut journal = thread.claim_while_idle().await?;
            match thread.0.harness.log(thread.id()).position_of(&cut).await {
                Ok(position) => journal.truncate(position).await?,
                Err(error) => return Err(journal.give_up(error).await),
            }
            let (thread_id, cursor) = (thread.id(), Some(thread.cursor().await?));
            let reverted = ServerNotification::ThreadReverted(ThreadRevertedNotification { thread_id, cursor });
            thread.0.state.lock().notify(reverted);
            Ok(())
        })
        .await
    }

    /// Takes the lease, which must be released, unless a turn is running.
    pub(crate) async fn claim_while_idle(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        let mut journal = self.journal_while_idle().await?;
        journal.claim().await?;
        Ok(journal)
    }

    async fn journal_while_idle(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        let journal = self.journal_between_endings().await?;
        if let Some(active) = &self.0.state.lock().active {
            return Err(Error::TurnRunning(active.turn.id.clone()));
        }
        Ok(journal)
    }

    async fn dispatch(&self, work: Work, plan: Plan, changes: SettingsOverrides) -> Result<Turn, Error> {
        budget::validate(&plan.budget)?;
        self.uncancellable(async move |thread| {
            let mut journal = thread.journal_between_endings().await?;
            let running = thread.0.state.lock().active.as_ref().map(|active| active.turn.clone());
            let client_id = if let Work::Message(message) = &work { message.client_id() } else { None };
            if let Some(turn) = running {
                if let Some(earlier) = thread.find_message(&mut journal, client_id).await? {
                    return Ok(earlier);
                }
                if let Work::Alone = work {
                    return Err(Error::TurnRunning(turn.id));
                }
                thread.update_settings(changes).await?;
                if let Some(active) = &mut thread.0.state.lock().active {
                    thread.hand_over(work, active);
                }
                return Ok(turn);
            }
            if journal.claim().await? == Found::Changed {
                *thread.0.context.lock().await = None;
            }
            if let Some(earlier) = thread.find_message(&mut journal, client_id).await.transpose() {
                return journal.give_up(earlier).await;
            }
            let (id, at_ms) = (TurnId::generate(), now_ms());
            let recorded = async {
                thread.update_settings(changes).await?;
                Ok(journal.append(&[Record::TurnStarted { id: id.clone(), at_ms }], Then::Hold).await?)
            };
            let cursor = match recorded.await {
                Ok(position) => Cursor::after(position, at_ms),
                Err(error) => return Err(journal.give_up(error).await),
            };
            let turn = Turn::started(id, at_ms, ItemsView::NotLoaded);
            tokio::spawn(
                turn::run(thread.begin(turn.clone(), cursor, work, plan.budget), plan, at_ms).in_current_span(),
            );
            Ok(turn)
        })
        .await
    }

    fn begin(&self, turn: Turn, cursor: Cursor, work: Work, budget: Budget) -> Recorder {
        let started = TurnNotification { thread_id: self.id(), turn: turn.clone(), cursor: Some(cursor) };
        let mut state = self.0.state.lock();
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

    /// The journal, at a moment when no turn is running or the one that is still takes input. A turn needs the
    /// journal to end, so that holds for as long as the guard does.
    async fn journal_between_endings(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        loop {
            let journal = self.0.journal.lock().await;
            let ending = {
                let state = self.0.state.lock();
                if state.is_closed {
                    return Err(StoreError::NotFound(self.id()).into());
                }
                state.active.as_ref().filter(|active| !active.takes_input()).map(|active| active.ended.clone())
            };
            let Some(ended) = ending else { return Ok(journal) };
            drop(journal);
            ended.cancelled().await;
        }
    }

    /// Runs `work` to its end even if the caller stops waiting, so that no lease is left half taken.
    pub(crate) async fn uncancellable<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> T {
        joined(tokio::spawn(work(self.clone()).in_current_span())).await
    }
}

fn expect_turn(active: &Active, expected: &TurnId) -> Result<(), Error> {
    if active.turn.id == *expected {
        Ok(())
    } else {
        Err(Error::OtherTurn { expected: expected.clone(), found: active.turn.id.clone() })
    }
}
