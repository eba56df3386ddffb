//! Opening and closing threads, and changing one that is loaded.

use latigo_core::{Cut, Event, Listener, Thread, ThreadOptions};
use latigo_protocol::*;

use super::{Call, Failure, Serve, Served, invalid};

impl Call {
    /// The thread that a request names. If this client has not opened it, it is opened now.
    pub(super) async fn thread(&self, id: ThreadId) -> Result<Thread, Failure> {
        let thread = self.harness().load_thread(id).await?;
        self.subscribe(&thread);
        Ok(thread)
    }

    /// Returns the thread if this client was subscribed to it.
    pub(super) fn forget(&self, id: ThreadId) -> Option<Thread> {
        let thread = self.connection.threads.lock().remove(&id);
        thread.inspect(|thread| thread.unsubscribe(&self.connection.listener()))
    }

    fn subscribe(&self, thread: &Thread) {
        thread.subscribe(&self.connection.listener());
        let _replaced = self.connection.threads.lock().insert(thread.id(), thread.clone());
    }

    fn options(&self, ThreadStartParams { ephemeral, thread_source, choices }: ThreadStartParams) -> ThreadOptions {
        let originator = self.connection.client.get().map(|client| client.name.clone());
        ThreadOptions {
            choices,
            ephemeral,
            thread_source,
            originator,
            source: SessionSource::Vscode,
            ..ThreadOptions::default()
        }
    }

    async fn introduce(&mut self, thread: &Thread, cursor: Cursor) -> Result<ThreadOpenResponse, Failure> {
        let opened = ThreadOpenResponse { cursor: Some(cursor), ..thread.describe().await? };
        self.hold(thread.id());
        self.subscribe(thread);
        let started =
            ServerNotification::ThreadStarted(ThreadStartedNotification { thread: Box::new(opened.thread.clone()) });
        self.connection.outbox.hear(thread.id(), &Event::Notification(started));
        thread.warm_up()?;
        Ok(opened)
    }
}

impl Serve for ThreadStartParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.harness().start_thread(call.options(self)).await?;
        call.introduce(&thread, Cursor::default()).await
    }
}

impl Serve for ThreadResumeParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let options = ThreadOptions { choices: self.choices, ..ThreadOptions::default() };
        let thread = call.harness().resume_thread(self.thread_id, options).await?;
        let resumed = thread.join(&call.connection.listener(), !self.exclude_turns, self.initial_turns_page).await?;
        call.subscribe(&thread);
        thread.warm_up()?;
        Ok(resumed)
    }
}

impl Serve for CatchUpParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.harness().load_thread(self.thread_id).await?;
        let caught_up = thread.catch_up(&call.connection.listener(), self.cursor).await?;
        call.subscribe(&thread);
        Ok(caught_up)
    }
}

impl Serve for ThreadForkParams {
    const ONLY_READS: bool = true;

    async fn serve(self, call: &mut Call) -> Served<Self> {
        let cut = match (self.last_turn_id, self.before_turn_id) {
            (Some(_), Some(_)) => return Err(invalid("give lastTurnId or beforeTurnId, not both")),
            (last, before) => last.map(Cut::After).or(before.map(Cut::Before)),
        };
        let fork = call.harness().fork_thread(self.thread_id, cut, call.options(self.start)).await?;
        let mut opened = call.introduce(&fork, fork.cursor().await?).await?;
        if !self.exclude_turns {
            opened.thread = call.harness().read_thread(fork.id(), true).await?;
        }
        Ok(opened)
    }
}

impl Serve for ThreadUnsubscribeParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let status = match call.forget(self.thread_id) {
            Some(_still_loaded) => {
                // A client that catches up from its cursor at the answer would get any later event twice.
                call.connection.outbox.send_held(self.thread_id);
                UnsubscribeStatus::Unsubscribed
            }
            None if call.harness().loaded_thread(self.thread_id).is_some() => UnsubscribeStatus::NotSubscribed,
            None => UnsubscribeStatus::NotLoaded,
        };
        Ok(ThreadUnsubscribeResponse { status })
    }
}

impl Serve for ThreadLoadedListParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let loaded = call.harness().loaded_threads();
        let mut ids = loaded.iter().map(Thread::id).filter(|id| self.cursor.is_none_or(|first| *id >= first));
        let data = ids.by_ref().take(self.limit.map_or(usize::MAX, |limit| limit.max(1) as usize)).collect();
        Ok(Page { next_cursor: ids.next().map(|id| id.to_string()), ..Page::whole(data) })
    }
}

impl Serve for ThreadSettingsUpdateParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.thread(self.thread_id).await?.update_settings(self.overrides).await?;
        Ok(Empty {})
    }
}

impl Serve for ThreadRevertParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.thread(self.thread_id).await?;
        thread.revert(Cut::Before(self.before_turn_id)).await?;
        let cursors = thread.backwards_cursors().await?;
        Ok(ThreadRevertResponse { thread: call.harness().read_thread(self.thread_id, false).await?, cursors })
    }
}

impl Serve for UndoParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.thread(self.thread_id).await?.undo(self.undo).await?)
    }
}

impl Serve for RedoParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(call.thread(self.thread_id).await?.redo(self.dry_run).await?)
    }
}

impl Serve for ThreadRollbackParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        if self.num_turns == 0 {
            return Err(invalid("numTurns must be at least 1"));
        }
        call.thread(self.thread_id).await?.revert(Cut::LastTurns(self.num_turns as usize)).await?;
        Ok(ThreadResponse { thread: call.harness().read_thread(self.thread_id, true).await? })
    }
}

impl Serve for ThreadInjectItemsParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.thread(self.thread_id).await?.inject(&self.items).await?;
        Ok(Empty {})
    }
}

impl Serve for TerminalsListParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(Page::whole(call.thread(self.thread_id).await?.background_terminals()))
    }
}

impl Serve for TerminalsTerminateParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        Ok(TerminalsTerminateResponse {
            terminated: call.thread(self.thread_id).await?.terminate(&self.process_id).await,
        })
    }
}

impl Serve for TerminalsCleanParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let thread = call.thread(self.thread_id).await?;
        let terminals = thread.background_terminals();
        futures::future::join_all(terminals.iter().map(|terminal| thread.terminate(&terminal.process_id))).await;
        Ok(Empty {})
    }
}
