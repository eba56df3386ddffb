//! A turn as one value, for a program that runs it and waits for it.

use std::sync::Arc;

use latigo_protocol::{Decision, ServerNotification, ThreadId, Turn, TurnStatus};
use tokio::sync::mpsc;

use super::{Prompt, Thread};
use crate::{Error, Event, Listener};

/// Dropping this interrupts the turn.
pub struct RunningTurn {
    thread: Thread,
    listener: Arc<dyn Listener>,
    events: mpsc::UnboundedReceiver<Event>,
    /// In progress until its end has been read.
    turn: Turn,
}

impl Listener for mpsc::UnboundedSender<Event> {
    fn hear(&self, _: ThreadId, event: &Event) {
        self.send(event.clone()).ok();
    }
}

impl Thread {
    /// Starts a turn, or steers the one that is running, and returns a handle to it.
    pub async fn run(&self, prompt: impl Into<Prompt>) -> Result<RunningTurn, Error> {
        self.follow(self.submit(prompt.into())).await
    }

    /// A handle to the turn that `start` gives, such as [`Self::review`] or [`Self::compact`].
    pub async fn follow(&self, start: impl Future<Output = Result<Turn, Error>>) -> Result<RunningTurn, Error> {
        let (sender, events) = mpsc::unbounded_channel();
        let listener: Arc<dyn Listener> = Arc::new(sender);
        self.subscribe(&listener);
        let turn = start.await.inspect_err(|_| self.unsubscribe(&listener))?;
        Ok(RunningTurn { thread: self.clone(), listener, events, turn })
    }

    /// Runs a turn to its end, declining whatever it asks, and returns the agent's answer.
    pub async fn ask(&self, prompt: impl Into<Prompt>) -> Result<String, Error> {
        let turn = self.run(prompt).await?.finish().await;
        match turn.status {
            TurnStatus::Completed => Ok(turn.answer().unwrap_or_default().into()),
            _ => Err(Error::Unfinished(turn.error)),
        }
    }
}

impl RunningTurn {
    /// The next event, of the thread or of one of its sub-agents. The last is this turn's `turn/completed`.
    pub async fn next_event(&mut self) -> Option<Event> {
        if self.turn.completed_at.is_some() {
            return None;
        }
        let event = self.events.recv().await?;
        if let Event::Notification(ServerNotification::TurnCompleted(ended)) = &event
            && ended.turn.id == self.turn.id
        {
            self.turn = ended.turn.clone();
        }
        Some(event)
    }

    pub fn steer(&self, prompt: impl Into<Prompt>) -> Result<(), Error> {
        self.thread.steer(&self.turn.id, prompt.into())
    }

    /// Does nothing if the turn has ended.
    pub fn interrupt(&self) {
        self.thread.interrupt(Some(&self.turn.id)).ok();
    }

    /// Waits for the end, and declines whatever is asked on the way.
    pub async fn finish(mut self) -> Turn {
        while let Some(event) = self.next_event().await {
            if let Event::Question(question) = event {
                question.decide(Decision::Decline);
            }
        }
        self.turn.clone()
    }
}

impl Drop for RunningTurn {
    fn drop(&mut self) {
        self.interrupt();
        self.thread.unsubscribe(&self.listener);
    }
}
