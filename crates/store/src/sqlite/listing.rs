//! Finding threads: sorted pages, and search through their messages.

use latigo_protocol::SortDirection;
use rusqlite::{Connection, named_params};
use serde::Serialize;

use super::{
    log::Log,
    row::{INFO_COLUMNS, info_of},
};
use crate::{Kind, ListQuery, ReadQuery, SearchHit, StoreError, ThreadInfo};

/// Reads a page from each index range that the filters select, and merges them. A page so costs the same however
/// many threads there are.
pub(super) fn list(db: &Connection, query: &ListQuery) -> Result<Vec<ThreadInfo>, StoreError> {
    let time = if query.by_update { "updated_at" } else { "created_at" };
    let (onwards, order, edge) = match query.direction {
        SortDirection::Asc => (">=", "ASC", i64::MIN),
        SortDirection::Desc => ("<=", "DESC", i64::MAX),
    };
    let in_folder = if query.folders.is_empty() { ":folder IS NULL" } else { "cwd = :folder" };
    let (chosen, table) = match query.only {
        Some(_) => ("id IN (SELECT value FROM json_each(:only))", "threads INDEXED BY sqlite_autoindex_threads_1"),
        None => (":only IS NULL", "threads"),
    };
    let mut select = db.prepare_cached(&format!(
        "SELECT {INFO_COLUMNS} FROM {table}
         WHERE {in_folder} AND {chosen} AND archived = :archived AND source = :source
           AND ({time}, id) {onwards} (:at, :id)
           AND (:providers IS NULL OR provider IN (SELECT value FROM json_each(:providers)))
           AND (:originators IS NULL OR originator IN (SELECT value FROM json_each(:originators)))
           AND (:parents IS NULL
                OR info ->> '$.source.subAgent.thread_spawn.parent_thread_id' IN (SELECT value FROM json_each(:parents)))
           AND (:except IS NULL OR id NOT IN (SELECT value FROM json_each(:except)))
           AND (:title IS NULL OR instr(lowercase(name), :title) OR instr(lowercase(preview), :title))
         ORDER BY {time} {order}, id {order}"
    ))?;
    let mut folders: Vec<_> = query.folders.iter().map(|folder| Some(folder.to_string_lossy())).collect();
    folders.resize(folders.len().max(1), None);

    let mut threads = Vec::new();
    for (folder, source) in folders.iter().flat_map(|folder| query.sources.iter().map(move |source| (folder, source))) {
        let params = named_params! {
            ":folder": folder,
            ":archived": query.archived,
            ":source": source,
            ":at": query.from.map_or(edge, |from| from.at_ms),
            ":id": query.from.map(|from| from.id.to_string()).unwrap_or_default(),
            ":only": query.only.as_ref().map(serde_json::to_string).transpose()?,
            ":providers": json_unless_empty(&query.providers)?,
            ":originators": json_unless_empty(&query.originators)?,
            ":parents": json_unless_empty(&query.parents)?,
            ":except": json_unless_empty(&query.except)?,
            ":title": query.title.as_deref().map(str::to_lowercase),
        };
        for info in select.query_and_then(params, info_of)?.take(query.limit) {
            threads.push(info?);
        }
    }
    threads.sort_by_key(|info| query.position(info));
    threads.dedup_by_key(|info| info.id);
    if query.direction == SortDirection::Desc {
        threads.reverse();
    }
    threads.truncate(query.limit);
    Ok(threads)
}

fn json_unless_empty<T: Serialize>(values: &[T]) -> serde_json::Result<Option<String>> {
    (!values.is_empty()).then(|| serde_json::to_string(values)).transpose()
}

/// Reads the messages themselves. An index would tax every turn for a rare command, would keep words of deleted
/// threads, and would not find part of a word or text written without spaces.
pub(super) fn search(db: &Connection, words: &[String], limit: usize) -> Result<Vec<SearchHit>, StoreError> {
    let mut select = db.prepare(&format!("SELECT {INFO_COLUMNS} FROM threads ORDER BY updated_at DESC"))?;
    let mut rows = select.query([])?;
    let mut hits = Vec::new();
    while hits.len() < limit
        && let Some(row) = rows.next()?
    {
        let thread = info_of(row)?;
        let messages = Log { db, thread: row.get("key")? }.read(&ReadQuery::of(&[Kind::Message]))?;
        hits.extend(SearchHit::find(words, thread, &messages));
    }
    Ok(hits)
}
