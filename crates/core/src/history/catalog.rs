//! Threads as a whole: finding, naming, archiving and deleting them.

use std::path::PathBuf;

use latigo_protocol::{
    self as wire, CwdFilter, GitInfoUpdate, Page, ServerNotification, SessionSource, ThreadId, ThreadListParams,
    ThreadNameUpdatedNotification, ThreadNotification, ThreadSortKey,
};
use latigo_store::{Change, ListPosition, ListQuery, ThreadInfo};

use super::{page_size, parse_cursor};
use crate::{Error, Harness, folders};

const MAX_NAME_CHARS: usize = 1000;
const MAX_FILTER_ENTRIES: usize = 100;

impl Harness {
    pub async fn list_threads(&self, params: ThreadListParams) -> Result<Page<wire::Thread>, Error> {
        // No thread is in a section or a project, or is attached to another.
        if [&params.section_id, &params.project_id, &params.attached_to_thread_id].iter().any(|id| id.is_some()) {
            return Ok(Page::whole(Vec::new()));
        }
        let parents = match (params.parent_thread_id, params.ancestor_thread_id) {
            (None, Some(ancestor)) => self.family_of(ancestor).await?,
            (parent, _) => Vec::from_iter(parent),
        };
        let (limit, query) = (page_size(params.limit), self.list_query(params, parents)?);
        let mut threads = self.0.store.list(query.clone()).await?;
        let cursor = |info: &ThreadInfo| format!("{}/{}", query.position(info).at_ms, info.id);
        let (next_cursor, backwards_cursor) = (threads.get(limit).map(cursor), threads.first().map(cursor));
        threads.truncate(limit);
        Ok(Page { data: threads.into_iter().map(|info| self.describe(info)).collect(), next_cursor, backwards_cursor })
    }

    /// `root`, then its stored sub-agents, then theirs.
    async fn family_of(&self, root: ThreadId) -> Result<Vec<ThreadId>, Error> {
        let (mut family, mut searched) = (vec![root], 0);
        while searched < family.len() {
            let parents = family[std::mem::replace(&mut searched, family.len())..].to_vec();
            for archived in [false, true] {
                let (sources, parents) = (vec![SessionSource::SUB_AGENT], parents.clone());
                let query = ListQuery { archived, sources, parents, limit: usize::MAX, ..ListQuery::default() };
                // An imported thread can name any parent, even one of its own children.
                let children = self.0.store.list(query).await?.into_iter().map(|child| child.id);
                family.extend(children.filter(|id| *id != root));
            }
        }
        Ok(family)
    }

    fn list_query(&self, params: ThreadListParams, parents: Vec<ThreadId>) -> Result<ListQuery, Error> {
        let position = |cursor: &str| {
            let (at_ms, id) = cursor.split_once('/').unwrap_or_default();
            Ok::<_, Error>(ListPosition { at_ms: parse_cursor(at_ms, cursor)?, id: parse_cursor(id, cursor)? })
        };
        let folders = match params.cwd {
            Some(CwdFilter::One(folder)) => vec![folder],
            Some(CwdFilter::Any(folders)) => folders,
            None => Vec::new(),
        };
        let lengths =
            [folders.len(), params.excluded_thread_ids.len(), params.included_thread_ids.as_ref().map_or(0, Vec::len)];
        if lengths.into_iter().any(|length| length > MAX_FILTER_ENTRIES) {
            return Err(Error::Invalid("a filter takes at most 100 folders or thread ids"));
        }
        let real = |folder: PathBuf| self.host().cwd.join(&folder).canonicalize().unwrap_or(folder);
        let is_wanted = |source: &&str| match &params.source_kinds[..] {
            [] if parents.is_empty() => SessionSource::INTERACTIVE.map(SessionSource::name).contains(source),
            [] => *source == SessionSource::SUB_AGENT,
            // `subAgent` stands for every kind of sub-agent.
            kinds => {
                kinds.iter().any(|kind| kind == source || kind == "subAgent" && *source == SessionSource::SUB_AGENT)
            }
        };
        let sources = SessionSource::ALL.map(SessionSource::name).into_iter().chain([SessionSource::SUB_AGENT]);
        Ok(ListQuery {
            archived: params.archived,
            sources: sources.filter(is_wanted).collect(),
            parents,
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

    /// Erases a thread and its sub-agents from the disk. Its forks keep what they share with it.
    pub async fn delete_thread(&self, id: ThreadId) -> Result<(), Error> {
        self.erase(id).await?;
        for child in self.family_of(id).await?.into_iter().skip(1) {
            self.erase(child).await?;
        }
        Ok(())
    }

    async fn erase(&self, thread_id: ThreadId) -> Result<(), Error> {
        // The handle keeps an ephemeral thread in its store until it is deleted here.
        let (store, _handle) = (self.store_of(thread_id), self.loaded_thread(thread_id));
        self.unload(thread_id).await;
        store.delete(thread_id).await?;
        std::fs::remove_dir_all(folders::long_outputs(self.host(), thread_id)).ok();
        self.in_vault(move |vault| Ok(vault.forget(thread_id)?)).await.ok();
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
