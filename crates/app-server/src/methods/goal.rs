//! A thread's goal.

use latigo_protocol::*;

use super::{Call, Serve, Served};

impl Serve for GoalSetParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(GoalSetResponse { goal: call.thread(self.thread_id).await?.set_goal(self.update).await? })
    }
}

impl Serve for GoalGetParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(GoalGetResponse { goal: call.harness().goal(self.thread_id).await? })
    }
}

impl Serve for GoalClearParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(GoalClearResponse { cleared: call.thread(self.thread_id).await?.clear_goal().await? })
    }
}
