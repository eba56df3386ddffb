//! Starting and controlling turns.

use std::time::Duration;

use latigo_core::Prompt;
use latigo_protocol::*;

use super::{Call, Serve, Served};

impl Serve for TurnStartParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.thread(self.thread_id).await?;
        let prompt = Prompt {
            input: self.input,
            client_id: self.client_user_message_id,
            output_schema: self.output_schema,
            budget: self.budget.unwrap_or_default(),
            settings: self.overrides,
        };
        Ok(TurnStartResponse { turn: thread.submit(prompt).await? })
    }
}

impl Serve for TurnSteerParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.thread(self.thread_id).await?;
        if let Some(client_id) = &self.client_user_message_id
            && let Some(turn) = thread.turn_of_message(client_id).await?
        {
            return Ok(TurnSteerResponse { turn_id: turn.id });
        }
        let prompt = Prompt { input: self.input, client_id: self.client_user_message_id, ..Prompt::default() };
        thread.steer(&self.expected_turn_id, prompt)?;
        Ok(TurnSteerResponse { turn_id: self.expected_turn_id })
    }
}

impl Serve for TurnInterruptParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let expected = self.turn_id.filter(|id| !id.as_str().is_empty());
        call.thread(self.thread_id).await?.interrupt(expected.as_ref())?;
        Ok(Empty {})
    }
}

impl Serve for ThreadCompactStartParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.thread(self.thread_id).await?.compact().await?;
        Ok(Empty {})
    }
}

impl Serve for ThreadShellCommandParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.thread(self.thread_id)
            .await?
            .shell_command(self.command, self.timeout_ms.map(Duration::from_millis))
            .await?;
        Ok(Empty {})
    }
}

impl Serve for CollaborationModeListParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        let modes = [("Plan", ModeKind::Plan), ("Default", ModeKind::Default)];
        let data = modes.map(|(name, mode)| CollaborationModeMask { name: name.into(), mode }).into();
        Ok(CollaborationModeListResponse { data })
    }
}
