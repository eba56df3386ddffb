//! The store on PostgreSQL, for processes on many machines.

mod database;
mod listing;
mod tenure;

use std::{ops::Range, path::Path, sync::Arc};

use async_trait::async_trait;
use latigo_protocol::{SortDirection, ThreadId};
pub use tokio_postgres::{Row, types::ToSql};

pub use self::{
    database::{Database, DatabaseError, Hearer},
    tenure::Tenure,
};
use crate::{
    Change, Lease, ListQuery, Origin, ReadQuery, Record, SearchHit, Seq, StoreError, Then, ThreadInfo, ThreadStore,
};

/// One user's threads. Those of any other cannot be told from threads that do not exist.
#[derive(Clone)]
pub struct PostgresStore {
    database: Database,
    owner: String,
    root: Option<String>,
    tenure: Option<i64>,
}

impl PostgresStore {
    /// Makes or updates the store's tables.
    pub async fn migrate(database: &Database) -> Result<(), DatabaseError> {
        database.migrate("store", &[include_str!("schema_1.sql")]).await
    }

    /// It can claim no thread, and takes each to be busy, until it is given a tenure.
    pub fn new(database: Database, owner: &str) -> Self {
        Self { database, owner: owner.into(), root: None, tenure: None }
    }

    /// Its leases last as long as `tenure`, and after that it writes nothing.
    pub fn under(self, tenure: Tenure) -> Self {
        Self { tenure: Some(tenure.0), ..self }
    }

    /// It sees only `root`, and the threads that are made through a store narrowed in this way.
    pub fn narrowed_to(self, root: ThreadId) -> Self {
        Self { root: Some(root.to_string()), ..self }
    }

    /// As [`ThreadStore::read`], with the kinds as [`ReadQuery::kind_bits`] gives them, and each record as its JSON.
    pub async fn read_json(
        &self,
        thread: ThreadId,
        kind_bits: i64,
        range: Range<Seq>,
        direction: SortDirection,
        limit: usize,
    ) -> Result<Vec<(Seq, String)>, StoreError> {
        let order = order_of(direction);
        // The outer join tells a thread with no such records from no thread.
        let sql = format!(
            "SELECT seq, body FROM threads t LEFT JOIN LATERAL (
                 SELECT seq, body FROM records
                 WHERE thread = t.id AND seq >= $4 AND seq < $5 AND (1::bigint << kind) & $6 <> 0
                 ORDER BY seq {order} LIMIT $7
             ) found ON true WHERE id = $1 AND is_visible(t, $2, $3) ORDER BY seq {order}"
        );
        let (start, end, limit) = (signed(range.start), signed(range.end), signed(limit as u64));
        let rows = self.about(thread, &sql, &[&start, &end, &kind_bits, &limit]).await?;
        if rows.is_empty() {
            return Err(StoreError::NotFound(thread));
        }
        Ok(rows.iter().filter_map(|row| Some((row.get::<_, Option<i64>>(0)? as Seq, row.get(1)))).collect())
    }

    /// Runs a statement whose first three parameters are the thread, the owner and the root.
    async fn about(&self, thread: ThreadId, sql: &str, more: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, StoreError> {
        let id = thread.to_string();
        let first: [&(dyn ToSql + Sync); 3] = [&id, &self.owner, &self.root];
        self.database.query(sql, &[&first, more].concat()).await.map_err(|error| match &error {
            DatabaseError::Refused { code, .. } => match code.as_str() {
                "LT001" => StoreError::NotFound(thread),
                "LT002" => StoreError::Busy(thread),
                "LT003" => StoreError::LeaseLost(thread),
                "23505" => StoreError::AlreadyExists(thread),
                _ => error.into(),
            },
            _ => error.into(),
        })
    }

    async fn get_with_revision(&self, thread: ThreadId) -> Result<(ThreadInfo, i64), StoreError> {
        let sql = "SELECT info, updated_at, preview, revision FROM threads t WHERE id = $1 AND is_visible(t, $2, $3)";
        let row = self.about(thread, sql, &[]).await?.pop().ok_or(StoreError::NotFound(thread))?;
        Ok((info_of(&row)?, row.get(3)))
    }
}

#[async_trait]
impl ThreadStore for PostgresStore {
    fn location(&self) -> Option<&Path> {
        None
    }

    async fn create(&self, info: ThreadInfo, origin: Origin) -> Result<(), StoreError> {
        let records = origin.into_records(self).await?;
        let (Encoded { kinds, bodies, preview }, facts) = (Encoded::of(&records)?, Facts::of(&info)?);
        let sql = "SELECT create_thread($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)";
        let params: [&(dyn ToSql + Sync); 14] = [
            &self.tenure,
            &info.source.parent().map(|(parent, _)| parent.to_string()),
            &info.created_at_ms,
            &info.updated_at_ms,
            &info.source.name(),
            &info.originator.as_deref().map(storable),
            &preview,
            &info.archived,
            &facts.cwd,
            &facts.provider,
            &facts.name,
            &facts.json,
            &kinds,
            &bodies,
        ];
        self.about(info.id, sql, &params).await.map(drop)
    }

    async fn get(&self, thread: ThreadId) -> Result<ThreadInfo, StoreError> {
        Ok(self.get_with_revision(thread).await?.0)
    }

    async fn list(&self, query: ListQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        self.page(&query).await
    }

    async fn search(&self, words: Vec<String>, limit: usize) -> Result<Vec<SearchHit>, StoreError> {
        self.find(&words, limit).await
    }

    async fn update(&self, thread: ThreadId, change: Change) -> Result<ThreadInfo, StoreError> {
        let sql = "UPDATE threads t SET revision = revision + 1, archived = $6, cwd = $7, provider = $8, name = $9, info = $10
                   FROM expect_current($4) WHERE id = $1 AND is_visible(t, $2, $3) AND revision = $5 RETURNING id";
        // It goes round again only when another change has come between.
        loop {
            let (mut info, revision) = self.get_with_revision(thread).await?;
            info.apply(change.clone());
            let Facts { cwd, provider, name, json } = Facts::of(&info)?;
            let params: [&(dyn ToSql + Sync); 7] =
                [&self.tenure, &revision, &info.archived, &cwd, &provider, &name, &json];
            if !self.about(thread, sql, &params).await?.is_empty() {
                return Ok(info);
            }
        }
    }

    async fn read(&self, thread: ThreadId, query: ReadQuery) -> Result<Vec<(Seq, Record)>, StoreError> {
        let found = self.read_json(thread, query.kind_bits(), query.range, query.direction, query.limit).await?;
        found.iter().map(|(seq, json)| Ok((*seq, serde_json::from_str(json)?))).collect()
    }

    async fn claim(&self, thread: ThreadId) -> Result<Lease, StoreError> {
        let tenure = self.tenure.ok_or(StoreError::Busy(thread))?;
        let rows = self.about(thread, "SELECT * FROM claim_thread($1, $2, $3, $4)", &[&tenure]).await?;
        Ok(Lease { thread, epoch: rows[0].get::<_, i64>(0) as u64, next_seq: rows[0].get::<_, i64>(1) as Seq })
    }

    async fn append(&self, lease: Lease, records: &[Record], then: Then) -> Result<(), StoreError> {
        let (Encoded { kinds, bodies, preview }, is_last) = (Encoded::of(records)?, then == Then::Release);
        let (epoch, first) = (signed(lease.epoch), signed(lease.next_seq));
        let sql = "SELECT append_records($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let params: [&(dyn ToSql + Sync); 7] = [&self.tenure, &epoch, &first, &kinds, &bodies, &preview, &is_last];
        let appended = self.about(lease.thread, sql, &params).await;
        if appended.is_err() && is_last {
            // If this fails too, the lease ends with the tenure.
            let sql = "UPDATE threads t SET holder = NULL
                       WHERE id = $1 AND is_visible(t, $2, $3) AND holder = $4 AND epoch = $5";
            self.about(lease.thread, sql, &[&self.tenure, &epoch]).await.ok();
        }
        appended.map(drop)
    }

    async fn truncate(&self, lease: Lease, first_dropped: Seq) -> Result<(), StoreError> {
        let sql = "SELECT truncate_records($1, $2, $3, $4, $5, $6)";
        self.about(lease.thread, sql, &[&self.tenure, &signed(lease.epoch), &signed(first_dropped)]).await.map(drop)
    }

    async fn delete(&self, thread: ThreadId) -> Result<(), StoreError> {
        let sql = "DELETE FROM threads WHERE id = (SELECT id FROM expect_current($4), lock_unleased($1, $2, $3))";
        self.about(thread, sql, &[&self.tenure]).await.map(drop)
    }
}

impl From<DatabaseError> for StoreError {
    fn from(error: DatabaseError) -> Self {
        match &error {
            DatabaseError::Refused { code, .. } if code == "53100" => Self::DiskFull,
            _ => Self::Backend(Arc::new(error)),
        }
    }
}

/// Records as the columns that hold them.
struct Encoded {
    kinds: Vec<i16>,
    bodies: Vec<String>,
    preview: String,
}

impl Encoded {
    fn of(records: &[Record]) -> Result<Self, StoreError> {
        Ok(Self {
            kinds: records.iter().map(|record| record.kind() as i16).collect(),
            bodies: records.iter().map(serde_json::to_string).collect::<Result<_, _>>()?,
            preview: storable(&records.iter().find_map(Record::preview).unwrap_or_default()),
        })
    }
}

/// What can change of a thread's facts, as the columns that hold it.
struct Facts {
    cwd: String,
    provider: String,
    name: Option<String>,
    json: String,
}

impl Facts {
    fn of(info: &ThreadInfo) -> Result<Self, StoreError> {
        Ok(Self {
            cwd: storable(&info.settings.cwd.to_string_lossy()),
            provider: storable(&info.settings.provider),
            name: info.name.as_deref().map(storable),
            json: serde_json::to_string(&ThreadInfo { preview: String::new(), ..info.clone() })?,
        })
    }
}

/// The row begins with `info, updated_at, preview`.
fn info_of(row: &Row) -> Result<ThreadInfo, StoreError> {
    Ok(ThreadInfo { updated_at_ms: row.get(1), preview: row.get(2), ..serde_json::from_str(row.get(0))? })
}

/// PostgreSQL's text can hold no NUL.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn order_of(direction: SortDirection) -> &'static str {
    if direction == SortDirection::Asc { "ASC" } else { "DESC" }
}
