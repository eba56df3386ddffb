//! A thread's row: its facts and its lease.

use std::time::SystemTime;

use latigo_protocol::{ThreadId, unix_millis};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{log::Log, owner::Owner};
use crate::{Lease, Record, StoreError, ThreadInfo};

/// The columns that [`info_of`] reads.
pub(super) const INFO_COLUMNS: &str = "info, updated_at, preview, key";

pub(super) struct ThreadRow<'a> {
    db: &'a Connection,
    id: ThreadId,
    key: i64,
    epoch: u64,
    holder: Option<String>,
}

/// What a batch of records means for the row.
#[derive(Default)]
pub(super) struct Activity {
    starts_turn: bool,
    ends_turn: bool,
    preview: Option<String>,
}

impl Activity {
    pub(super) fn of(records: &[Record]) -> Self {
        Self {
            starts_turn: records.iter().any(|record| matches!(record, Record::TurnStarted { .. })),
            ends_turn: records.iter().any(|record| matches!(record, Record::TurnEnded { .. })),
            preview: records.iter().find_map(Record::preview),
        }
    }
}

pub(super) fn info_of(row: &Row<'_>) -> Result<ThreadInfo, StoreError> {
    let info = serde_json::from_str(row.get_ref(0)?.as_str().map_err(rusqlite::Error::from)?)?;
    Ok(ThreadInfo { updated_at_ms: row.get(1)?, preview: row.get(2)?, ..info })
}

impl<'a> ThreadRow<'a> {
    pub(super) fn find(db: &'a Connection, id: ThreadId) -> Result<Self, StoreError> {
        db.prepare_cached("SELECT key, epoch, owner FROM threads WHERE id = ?")?
            .query_row([id.to_string()], |row| {
                Ok(Self { db, id, key: row.get(0)?, epoch: row.get(1)?, holder: row.get(2)? })
            })
            .optional()?
            .ok_or(StoreError::NotFound(id))
    }

    /// The row that `lease` is for, if the lease still holds.
    pub(super) fn leased(db: &'a Connection, lease: Lease) -> Result<Self, StoreError> {
        let row = Self::find(db, lease.thread)?;
        if row.epoch == lease.epoch && row.holder.is_some() {
            Ok(row)
        } else {
            Err(StoreError::LeaseLost(lease.thread))
        }
    }

    /// The row of a thread whose lease nobody holds.
    pub(super) fn unleased(db: &'a Connection, id: ThreadId, owner: &Owner) -> Result<Self, StoreError> {
        let row = Self::find(db, id)?;
        match &row.holder {
            Some(holder) if owner.is_held(holder, id, row.epoch)? => Err(StoreError::Busy(id)),
            _ => Ok(row),
        }
    }

    /// Inserts the row, or rewrites its facts.
    pub(super) fn save(db: &Connection, info: &ThreadInfo) -> Result<(), StoreError> {
        db.prepare_cached(
            "INSERT INTO threads (id, created_at, updated_at, source, originator, preview, archived, cwd, provider, name, info)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT (id) DO UPDATE SET archived = ?7, cwd = ?8, provider = ?9, name = ?10, info = ?11",
        )?
        .execute(params![
            info.id.to_string(),
            info.created_at_ms,
            info.updated_at_ms,
            info.source.name(),
            info.originator,
            info.preview,
            info.archived,
            info.settings.cwd.to_string_lossy(),
            info.settings.provider,
            info.name,
            serde_json::to_string(&ThreadInfo { preview: String::new(), ..info.clone() })?,
        ])?;
        Ok(())
    }

    pub(super) fn log(&self) -> Log<'a> {
        Log { db: self.db, thread: self.key }
    }

    pub(super) fn info(&self) -> Result<ThreadInfo, StoreError> {
        let mut select = self.db.prepare_cached(&format!("SELECT {INFO_COLUMNS} FROM threads WHERE key = ?"))?;
        select.query_and_then([self.key], info_of)?.next().ok_or(StoreError::NotFound(self.id))?
    }

    pub(super) fn claim(self, owner: &Owner) -> Result<Lease, StoreError> {
        let lease = Lease { thread: self.id, epoch: self.epoch + 1, next_seq: self.log().next_seq()? };
        self.db.prepare_cached("UPDATE threads SET epoch = ?, owner = ? WHERE key = ?")?.execute(params![
            lease.epoch,
            owner.announce()?,
            self.key
        ])?;
        Ok(lease)
    }

    pub(super) fn release(self) -> Result<(), StoreError> {
        self.db.prepare_cached("UPDATE threads SET owner = NULL WHERE key = ?")?.execute([self.key])?;
        Ok(())
    }

    pub(super) fn note(&self, activity: Activity) -> Result<(), StoreError> {
        if activity.starts_turn || activity.ends_turn {
            // Clients see whole seconds, so the end of a quick turn is not worth rewriting two indexes for.
            let slack_ms = if activity.starts_turn { 0 } else { 1000 };
            self.db
                .prepare_cached("UPDATE threads SET updated_at = ?1 WHERE key = ?2 AND updated_at + ?3 < ?1")?
                .execute(params![unix_millis(SystemTime::now()), self.key, slack_ms])?;
        }
        if let Some(preview) = activity.preview {
            self.db
                .prepare_cached("UPDATE threads SET preview = ? WHERE key = ? AND preview = ''")?
                .execute(params![preview, self.key])?;
        }
        Ok(())
    }

    pub(super) fn set_preview(&self, preview: &str) -> Result<(), StoreError> {
        self.db.execute("UPDATE threads SET preview = ? WHERE key = ?", params![preview, self.key])?;
        Ok(())
    }

    pub(super) fn delete(self) -> Result<(), StoreError> {
        self.log().cut(0)?;
        self.db.execute("DELETE FROM threads WHERE key = ?", [self.key])?;
        Ok(())
    }
}
