//! Keeping the vault within its age and its size.

use latigo_protocol::ThreadId;
use rusqlite::Connection;

use super::Vault;
use crate::StoreError;

const HOUR: i64 = 60 * 60;
const DAY: i64 = 24 * HOUR;
const KEEP_FOR: i64 = 30 * DAY;
/// A vault that is too large drops what is older than each of these in turn, until it fits.
const SHORTER: [i64; 4] = [7 * DAY, DAY, 6 * HOUR, HOUR];
/// How often it tries.
const WHEN_TOO_LARGE: i64 = 60;

const SWEEP: &str = "
    DELETE FROM files WHERE workspace NOT IN (SELECT id FROM workspaces);
    DELETE FROM changes WHERE change_set NOT IN (SELECT id FROM sets);
    DELETE FROM blobs WHERE digest IN (
        SELECT digest FROM blobs
        EXCEPT SELECT digest FROM files
        EXCEPT SELECT digest FROM recent
        EXCEPT SELECT unhex(before ->> 'digest') FROM changes
        EXCEPT SELECT unhex(after ->> 'digest') FROM changes
    );";

impl Vault {
    /// Drops what is old, once a day, and sooner if the vault is larger than `max_bytes`. What was used in the last hour
    /// always stays, since a running turn may need it.
    pub fn tidy(&self, max_bytes: u64) -> Result<(), StoreError> {
        let is_due = self.with(|db| {
            let mut since = db.prepare_cached("SELECT unixepoch() - collected_at FROM upkeep")?;
            let since: i64 = since.query_row([], |row| row.get(0))?;
            Ok(since >= DAY || since >= WHEN_TOO_LARGE && size(db)? > max_bytes)
        });
        if !is_due? {
            return Ok(());
        }
        self.write(|db| {
            for age in [KEEP_FOR].into_iter().chain(SHORTER) {
                drop_older_than(db, age)?;
                if size(db)? <= max_bytes {
                    break;
                }
            }
            db.execute("UPDATE upkeep SET collected_at = unixepoch()", [])?;
            db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.try_for_each(|step| Ok(step?))
        })
    }

    /// Forgets what a thread changed. Its copies go when the vault is next tidied.
    pub fn forget(&self, thread: ThreadId) -> Result<(), StoreError> {
        self.write(|db| {
            let of_thread = "DELETE FROM changes WHERE change_set IN (SELECT id FROM sets WHERE thread = ?)";
            db.execute(of_thread, [thread.to_string()])?;
            Ok(db.execute("DELETE FROM sets WHERE thread = ?", [thread.to_string()]).map(drop)?)
        })
    }
}

fn drop_older_than(db: &Connection, seconds: i64) -> Result<(), StoreError> {
    db.execute("DELETE FROM recent WHERE at < unixepoch() - ?", [seconds.min(DAY)])?;
    db.execute("DELETE FROM workspaces WHERE used_at < unixepoch() - ?", [seconds])?;
    db.execute("DELETE FROM sets WHERE used_at < unixepoch() - ?", [seconds])?;
    Ok(db.execute_batch(SWEEP)?)
}

fn size(db: &Connection) -> Result<u64, StoreError> {
    let number = |pragma| db.pragma_query_value(None, pragma, |row| row.get::<_, u64>(0));
    Ok((number("page_count")? - number("freelist_count")?) * number("page_size")?)
}
