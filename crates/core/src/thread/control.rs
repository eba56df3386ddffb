//! Steering and stopping the turn that is running. Neither waits for its work.

use latigo_protocol::TurnId;

use super::{Active, Incoming, Prompt, Thread};
use crate::Error;

impl Thread {
    /// Adds a message to the turn `expected`, which the model sees in its next request.
    pub fn steer(&self, expected: &TurnId, prompt: Prompt) -> Result<(), Error> {
        let message = Incoming::from_user(prompt.input, prompt.client_id, &self.chosen().settings.cwd)?;
        let mut state = self.state();
        let active = state.active.as_mut().filter(|active| active.takes_input()).ok_or(Error::NoActiveTurn("steer"))?;
        expect_turn(active, expected)?;
        if !active.client_ids.iter().any(|known| Some(&**known) == message.client_id()) {
            active.post(message);
        }
        Ok(())
    }

    /// Stops the running turn, if it is `expected` or none is named. What it has said and done so far is kept.
    pub fn interrupt(&self, expected: Option<&TurnId>) -> Result<(), Error> {
        let state = self.state();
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
}

fn expect_turn(active: &Active, expected: &TurnId) -> Result<(), Error> {
    if active.turn.id == *expected {
        Ok(())
    } else {
        Err(Error::OtherTurn { expected: expected.clone(), found: active.turn.id.clone() })
    }
}
