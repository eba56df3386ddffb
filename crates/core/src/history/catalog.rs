//! Threads as a whole: finding, naming, archiving and deleting them.

use std::path::PathBuf;

use latigo_protocol::{
    self as wire, CwdFilter, GitInfoUpdate, Page, ServerNotification, SessionSource, ThreadId, ThreadListParams,
    ThreadNameUpdatedNotification, ThreadNotification, ThreadSortKey,
};
use latigo_store::{Change, ListPosition, ListQuery, ThreadInfo};

use super::{page_size, parse_cursor};
use crate::{Error, Harness, thread::spill_folder};

const MAX_NAME_CHARS: usize = 1000;
const MAX_FILTER_ENTRIES: usize = 100;

impl Harness {
    pub async fn list_threads(&self, params: ThreadListParams) -> Result<Page<wire::Thread>, Error> {
        // No thread is in a section or a project, or has a parent.
        let relations = [&params.section_id, &params.project_id, &params.attached_to_thread_id];
        if relations.iter().any(|relation| relation.is_some())
            || params.parent_thread_id.or(params.ancestor_thread_id).is_some()
        {
            return Ok(Page::whole(Vec::new()));
        }
        let (limit, query) = (page_size(params.limit), self.list_query(params)?);
        let mut threads = self.0.store.list(query.clone()).await?;
        let cursor = |info: &ThreadInfo| format!("{}/{}", query.position(info).at_ms, info.id);
        let (next_cursor, backwards_cursor) = (threads.get(limit).map(cursor), threads.first().map(cursor));
        threads.truncate(limit);
        Ok(Page { data: threads.into_iter().map(|info| self.describe(info)).collect(), next_cursor, backwards_cursor })
    }

    fn list_query(&self, params: ThreadListParams) -> Result<ListQuery, Error> {
        let position = |cursor: &str| {
            let (at_ms, id) = cursor.split_once('/').unwrap_or_default();
            Ok::<_, Error>(ListPosition { at_ms: parse_cursor(at_ms, cursor)?, id: parse_cursor(id, cursor)? })
        };
        let folders = match params.cwd {
            Some(CwdFilter::One(folder)) => vec![folder],
            Some(CwdFilter::Any(folders)) => folders,
            None => Vec::new(),
        };
        if folders
            .len()
            .max(params.excluded_thread_ids.len())
            .max(params.included_thread_ids.as_ref().map_or(0, Vec::len))
            > MAX_FILTER_ENTRIES
        {
            return Err(Error::Invalid("a filter takes at most 100 folders or thread ids"));
        }
        let real = |folder: PathBuf| self.host().cwd.join(&folder).canonicalize().unwrap_or(folder);
        let is_wanted = |source: &SessionSource| match &params.source_kinds[..] {
            [] => SessionSource::INTERACTIVE.contains(source),
            kinds => kinds.iter().any(|kind| kind == source.name()),
        };
        Ok(ListQuery {
            archived: params.archived,
            sources: SessionSource::ALL.into_iter().filter(is_wanted).collect(),
            folders: folders.into_iter().map(real).collect(),
            providers: params.model_providers,
            originators: params.originators,
            title: params.search_term.filter(|term| !term.is_empty()),
            only: params.included_thread_ids,
            except: params.excluded_thread_ids,
            by_update: matches!(params.sort_key, Some(ThreadSortKey::UpdatedAt | ThreadSortKey::RecencyAt)),
            direction: params.sort_direction.unwrap_or_default(),
            from: params.cursor.as_deref().map(position).transpose()?,
            limit: page_size(params.limit) + 1,
        })
    }

    /// Threads whose name and messages hold every word of `text`, most recent first, each with a line that matched.
    pub async fn search_threads(&self, text: &str, limit: usize) -> Result<Vec<(wire::Thread, String)>, Error> {
        let hits = self.0.store.search(text.split_whitespace().map(Into::into).collect(), limit).await?;
        Ok(hits.into_iter().map(|hit| (self.describe(hit.thread), hit.line)).collect())
    }

    pub async fn name_thread(&self, thread_id: ThreadId, name: &str) -> Result<(), Error> {
        if !(1..=MAX_NAME_CHARS).contains(&name.trim().chars().count()) {
            return Err(Error::Invalid("a thread's name must have from 1 to 1,000 characters"));
        }
        let thread_name = self.change(thread_id, Change::Name(Some(name.trim().into()))).await?.name;
        self.announce(
            thread_id,
            ServerNotification::ThreadNameUpdated(ThreadNameUpdatedNotification { thread_id, thread_name }),
        );
        Ok(())
    }

    pub async fn set_git_info(&self, id: ThreadId, update: GitInfoUpdate) -> Result<wire::Thread, Error> {
        self.change(id, Change::Git(update)).await
    }

    /// Moves a thread out of the usual list. If it is loaded, its turn and its commands end.
    pub async fn archive_thread(&self, thread_id: ThreadId) -> Result<(), Error> {
        self.change(thread_id, Change::Archived(true)).await?;
        self.unload(thread_id).await;
        self.announce(thread_id, ServerNotification::ThreadArchived(ThreadNotification { thread_id }));
        Ok(())
    }

    pub async fn unarchive_thread(&self, thread_id: ThreadId) -> Result<wire::Thread, Error> {
        let thread = self.change(thread_id, Change::Archived(false)).await?;
        self.announce(thread_id, ServerNotification::ThreadUnarchived(ThreadNotification { thread_id }));
        Ok(thread)
    }

    /// Erases a thread from the disk. Its forks keep what they share with it.
    pub async fn delete_thread(&self, thread_id: ThreadId) -> Result<(), Error> {
        // The handle keeps an ephemeral thread in its store until it is deleted here.
        let (store, _handle) = (self.store_of(thread_id), self.loaded_thread(thread_id));
        self.unload(thread_id).await;
        store.delete(thread_id).await?;
        std::fs::remove_dir_all(spill_folder(self.host(), thread_id)).ok();
        self.announce(thread_id, ServerNotification::ThreadDeleted(ThreadNotification { thread_id }));
        Ok(())
    }

    async fn change(&self, id: ThreadId, change: Change) -> Result<wire::Thread, Error> {
        Ok(self.describe(self.store_of(id).update(id, change).await?))
    }

    async fn unload(&self, id: ThreadId) {
        if let Some(thread) = self.loaded_thread(id) {
            thread.close().await;
        }
    }
}
