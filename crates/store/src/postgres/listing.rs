//! Finding threads: sorted pages, and search through their messages.

use latigo_protocol::{SortDirection, ThreadId};

use super::{PostgresStore, ToSql, info_of, order_of, signed, storable};
use crate::{Kind, ListQuery, ReadQuery, SearchHit, StoreError, ThreadInfo, ThreadStore};

impl PostgresStore {
    pub(super) async fn page(&self, query: &ListQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        let time = if query.by_update { "updated_at" } else { "created_at" };
        let (onwards, edge) = if query.direction == SortDirection::Asc { (">=", i64::MIN) } else { ("<=", i64::MAX) };
        let order = order_of(query.direction);
        let sql = format!(
            "SELECT info, updated_at, preview FROM threads t
             WHERE is_visible(t, $1, $2) AND archived = $3 AND source = ANY($4) AND ({time}, id) {onwards} ($5, $6)
               AND ($7::text[] = '{{}}' OR cwd = ANY($7)) AND ($8::text[] = '{{}}' OR provider = ANY($8))
               AND ($9::text[] = '{{}}' OR originator = ANY($9)) AND ($10::text[] = '{{}}' OR parent = ANY($10))
               AND ($11::text[] IS NULL OR id = ANY($11)) AND id <> ALL($12)
               AND ($13::text IS NULL OR strpos(lower(name), lower($13)) > 0 OR strpos(lower(preview), lower($13)) > 0)
             ORDER BY {time} {order}, id {order} LIMIT $14"
        );
        let ids = |ids: &[ThreadId]| Vec::from_iter(ids.iter().map(ThreadId::to_string));
        let texts = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| storable(text)));
        let folders = Vec::from_iter(query.folders.iter().map(|folder| storable(&folder.to_string_lossy())));
        let params: [&(dyn ToSql + Sync); 14] = [
            &self.owner,
            &self.root,
            &query.archived,
            &query.sources,
            &query.from.map_or(edge, |from| from.at_ms),
            &query.from.map(|from| from.id.to_string()).unwrap_or_default(),
            &folders,
            &texts(&query.providers),
            &texts(&query.originators),
            &ids(&query.parents),
            &query.only.as_deref().map(ids),
            &ids(&query.except),
            &query.title.as_deref().map(storable),
            &signed(query.limit as u64),
        ];
        self.database.query(&sql, &params).await?.iter().map(info_of).collect()
    }

    pub(super) async fn find(&self, words: &[String], limit: usize) -> Result<Vec<SearchHit>, StoreError> {
        let sql =
            "SELECT info, updated_at, preview FROM threads t WHERE is_visible(t, $1, $2) ORDER BY updated_at DESC";
        let mut hits = Vec::new();
        for row in self.database.query(sql, &[&self.owner, &self.root]).await? {
            if hits.len() >= limit {
                break;
            }
            let thread = info_of(&row)?;
            match self.read(thread.id, ReadQuery::of(&[Kind::Message])).await {
                Err(StoreError::NotFound(_)) => {}
                messages => hits.extend(SearchHit::find(words, thread, &messages?)),
            }
        }
        Ok(hits)
    }
}
