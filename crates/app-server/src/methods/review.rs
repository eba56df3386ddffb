//! Starting a code review.

use latigo_protocol::{ReviewStartParams, ReviewStartResponse};

use super::{Call, Serve, Served};

impl Serve for ReviewStartParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let turn = call.thread(self.thread_id).await?.review(self.target, self.budget.unwrap_or_default()).await?;
        Ok(ReviewStartResponse { turn, review_thread_id: self.thread_id })
    }
}
