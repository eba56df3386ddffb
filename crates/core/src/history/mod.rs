//! Stored threads: listing, reading and changing them. None of this loads a thread.

mod catalog;
mod export;
mod log;
mod replay;
mod timeline;

use std::{str::FromStr, sync::Arc};

use latigo_protocol::{self as wire, HistoryMode, ThreadId, ThreadStatus};
use latigo_store::{ThreadInfo, ThreadStore};

pub(crate) use self::{
    log::Log,
    replay::{event_of, events_so_far},
    timeline::add_open_items,
};
use crate::{Error, Harness};

const DEFAULT_PAGE: usize = 25;
const MAX_PAGE: usize = 1000;

fn page_size(limit: Option<u32>) -> usize {
    limit.map_or(DEFAULT_PAGE, |limit| (limit as usize).clamp(1, MAX_PAGE))
}

fn parse_cursor<T: FromStr>(part: &str, cursor: &str) -> Result<T, Error> {
    part.parse().map_err(|_| Error::BadCursor(cursor.into()))
}

impl Harness {
    /// The store that has this thread.
    fn store_of(&self, id: ThreadId) -> Arc<dyn ThreadStore> {
        self.loaded_thread(id).map_or_else(|| Arc::clone(&self.0.store), |thread| Arc::clone(thread.store()))
    }

    pub(crate) fn log(&self, thread: ThreadId) -> Log {
        Log { store: self.store_of(thread), thread }
    }

    /// A thread as clients see it, without its turns.
    pub(crate) fn describe(&self, info: ThreadInfo) -> wire::Thread {
        let loaded = self.loaded_thread(info.id);
        wire::Thread {
            id: info.id,
            session_id: info.id,
            forked_from_id: info.forked_from,
            parent_thread_id: info.source.parent().map(|(parent, _)| parent),
            project_id: None,
            name: info.name,
            preview: info.preview,
            ephemeral: loaded.as_ref().is_some_and(|thread| thread.is_ephemeral()),
            history_mode: HistoryMode::Paginated,
            model: info.settings.model,
            model_provider: info.settings.provider,
            reasoning_effort: info.settings.effort,
            created_at: info.created_at_ms / 1000,
            updated_at: info.updated_at_ms / 1000,
            recency_at: info.updated_at_ms / 1000,
            status: loaded.map_or(ThreadStatus::NotLoaded, |thread| thread.status()),
            path: self.store_of(info.id).location().map(Into::into),
            cwd: info.settings.cwd,
            cli_version: info.version,
            originator: info.originator,
            source: info.source,
            thread_source: info.thread_source,
            git_info: info.git,
            turns: Vec::new(),
        }
    }
}
