//! Stored threads, which need not be loaded.

use latigo_protocol::*;

use super::{Call, Serve, Served};

impl Serve for ThreadListParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.harness().list_threads(self).await?)
    }
}

impl Serve for ThreadReadParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(ThreadResponse { thread: call.harness().read_thread(self.thread_id, self.include_turns).await? })
    }
}

impl Serve for ThreadTurnsListParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.harness().list_turns(self).await?)
    }
}

impl Serve for ThreadItemsListParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.harness().list_items(self).await?)
    }
}

impl Serve for ThreadSetNameParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.harness().name_thread(self.thread_id, &self.name).await?;
        Ok(Empty {})
    }
}

impl Serve for ThreadMetadataUpdateParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(ThreadResponse { thread: call.harness().set_git_info(self.thread_id, self.git_info).await? })
    }
}

impl Serve for ThreadArchiveParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.harness().archive_thread(self.thread_id).await?;
        call.forget(self.thread_id);
        Ok(Empty {})
    }
}

impl Serve for ThreadUnarchiveParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(ThreadResponse { thread: call.harness().unarchive_thread(self.thread_id).await? })
    }
}

impl Serve for ThreadDeleteParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let deleted = call.harness().delete_thread(self.thread_id).await;
        call.forget(self.thread_id);
        Ok(deleted.map(|()| Empty {})?)
    }
}
