//! One turn, followed from its start to its end.

use latigo_protocol::{
    ServerNotification, ThreadId, Turn, TurnId, TurnInterruptParams, TurnNotification, TurnStatus, TurnSteerParams,
    UserInput,
};

use crate::{Client, Error, Event, Events, decode};

/// A turn that is running. If this is dropped the turn goes on, and its later events go to [`Events`].
pub struct Run {
    client: Client,
    thread: ThreadId,
    turn: TurnId,
    events: Events,
    ended: Option<Turn>,
}

impl Run {
    pub(crate) fn new(client: Client, thread: ThreadId, turn: Turn, events: Events) -> Self {
        // A message that is sent again is answered with its turn, which may have ended.
        Self {
            client,
            thread,
            turn: turn.id.clone(),
            events,
            ended: (turn.status != TurnStatus::InProgress).then_some(turn),
        }
    }

    pub fn turn_id(&self) -> &TurnId {
        &self.turn
    }

    /// The next event. The last is the turn's own `turn/completed`. Safe to use in `select!`.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        if self.ended.is_some() {
            return Ok(None);
        }
        let event = self.events.next().await.ok_or_else(|| self.client.disconnection())?;
        match &event {
            Event::Notification(ServerNotification::TurnCompleted(end)) if end.turn.id == self.turn => {
                self.ended = Some(end.turn.clone());
            }
            Event::Unknown { method, params }
                if method == "turn/completed" && params["turn"]["id"] == self.turn.as_str() =>
            {
                let end = decode::known_parts::<TurnNotification>(&params.to_string());
                self.ended = Some(end.map_err(|source| Error::Decode { method: "turn/completed", source })?.turn);
            }
            _ => {}
        }
        Ok(Some(event))
    }

    /// Waits for the end, declining whatever is asked on the way. A turn that failed says why in its `error`.
    pub async fn finish(mut self) -> Result<Turn, Error> {
        loop {
            if let Some(turn) = self.ended {
                return Ok(turn);
            }
            self.next().await?;
        }
    }

    /// Gives the agent more input, which it reads at its next step.
    pub async fn steer(&self, input: Vec<UserInput>) -> Result<(), Error> {
        let (thread_id, expected_turn_id) = (self.thread, self.turn.clone());
        let params = TurnSteerParams { thread_id, expected_turn_id, input, client_user_message_id: None };
        self.client.request(params).await.map(drop)
    }

    /// Asks for the turn to stop. Its remaining events still come.
    pub async fn interrupt(&self) -> Result<(), Error> {
        let params = TurnInterruptParams { thread_id: self.thread, turn_id: Some(self.turn.clone()) };
        self.client.request(params).await.map(drop)
    }
}
