//! A process's right to hold leases, which runs out on the database's clock.

use std::time::Duration;

use super::{Database, DatabaseError};

/// One that has run out is never renewed, and its number is never used again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tenure(pub i64);

impl Tenure {
    pub async fn begin(database: &Database, length: Duration) -> Result<Self, DatabaseError> {
        let sql = "INSERT INTO tenures (ends_at) VALUES (clock_timestamp() + make_interval(secs => $1)) RETURNING id";
        Ok(Self(database.query(sql, &[&length.as_secs_f64()]).await?[0].get(0)))
    }

    /// Returns whether it was in time.
    pub async fn renew(self, database: &Database, length: Duration) -> Result<bool, DatabaseError> {
        let sql = "UPDATE tenures SET ends_at = clock_timestamp() + make_interval(secs => $2)
                   WHERE id = $1 AND ends_at > clock_timestamp() RETURNING id";
        Ok(!database.query(sql, &[&self.0, &length.as_secs_f64()]).await?.is_empty())
    }

    /// Frees all that it holds.
    pub async fn end(self, database: &Database) -> Result<(), DatabaseError> {
        database.query("DELETE FROM tenures WHERE id = $1", &[&self.0]).await.map(drop)
    }

    /// Frees all that is held under tenures that have run out.
    pub async fn end_overdue(database: &Database) -> Result<(), DatabaseError> {
        database.query("DELETE FROM tenures WHERE ends_at <= clock_timestamp()", &[]).await.map(drop)
    }
}
