//! What a worker asks of the fleet's tables. All that it writes of a task passes `lock_held_task`.

use latigo_store::postgres::{Database, DatabaseError, Row, Tenure, ToSql, storable};
use serde_json::{Value, json};

use crate::json::parse;

/// A task, for as long as this worker holds it.
pub(super) struct Claim {
    database: Database,
    pub(super) tenure: Tenure,
    pub(super) task: String,
    pub(super) epoch: i64,
    pub(super) owner: String,
    pub(super) repository: String,
    pub(super) at: String,
    pub(super) pushes: bool,
    /// How often the open turn has been claimed, this time included.
    pub(super) attempts: i32,
    /// Why the last attempt failed, if its worker lived to say so.
    pub(super) problem: Option<String>,
}

/// What is wanted of a task now.
pub(super) struct Orders {
    pub(super) turn: Option<String>,
    pub(super) is_cancelled: bool,
    pub(super) has_completed: bool,
    /// The `input` and `clientUserMessageId` of each that is not yet in the log.
    pub(super) messages: Vec<Value>,
    /// These are given only once.
    pub(super) signals: Vec<String>,
}

pub(super) struct Checkpoint {
    pub(super) base: Option<String>,
    pub(super) patch: Vec<u8>,
    /// Whether an earlier one has been pushed.
    pub(super) has_branch: bool,
}

impl Claim {
    /// The task that has waited longest. Without room it is one that is cancelled, which takes only a moment.
    pub(super) async fn next(
        database: &Database,
        tenure: Tenure,
        repositories: &[&String],
        running: &[&String],
        has_room: bool,
    ) -> Result<Option<Self>, DatabaseError> {
        let sql = "
            UPDATE tasks k SET holder = $1, epoch = epoch + 1, attempts = attempts + 1, waits_on = '[]'
            WHERE is_current($1) AND id = (
                SELECT id FROM tasks
                WHERE due IS NOT NULL AND holder IS NULL AND id <> ALL($3) AND (cancelled OR $4 AND repository = ANY($2))
                ORDER BY due LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
            ) RETURNING id, epoch, (SELECT owner FROM threads WHERE id = k.id), repository, ref, pushes, attempts, problem";
        let claimed = database.query(sql, &[&tenure.0, &repositories, &running, &has_room]).await?.pop();
        Ok(claimed.map(|row| Self {
            database: database.clone(),
            tenure,
            task: row.get(0),
            epoch: row.get(1),
            owner: row.get(2),
            repository: row.get(3),
            at: row.get(4),
            pushes: row.get(5),
            attempts: row.get(6),
            problem: row.get(7),
        }))
    }

    /// `None` if the task is this worker's no more.
    pub(super) async fn orders(&self) -> Result<Option<Orders>, DatabaseError> {
        let sql = "
            WITH held AS (SELECT * FROM tasks WHERE id = $1 AND holder = $2 AND epoch = $3 AND is_current($2)),
                 taken AS (DELETE FROM signals s USING held WHERE task = held.id AND s.epoch = $3 RETURNING place, line)
            SELECT turn, cancelled, outcome IS NOT DISTINCT FROM 'completed',
                   ARRAY(SELECT client_id FROM messages WHERE task = $1 AND input IS NOT NULL ORDER BY place),
                   ARRAY(SELECT input FROM messages WHERE task = $1 AND input IS NOT NULL ORDER BY place),
                   ARRAY(SELECT line FROM taken ORDER BY place)
            FROM held";
        Ok(self.about(sql, &[]).await?.pop().map(|row| {
            let (names, inputs): (Vec<String>, Vec<String>) = (row.get(3), row.get(4));
            let message =
                |(name, input): (&String, &String)| json!({ "clientUserMessageId": name, "input": parse(input) });
            Orders {
                turn: row.get(0),
                is_cancelled: row.get(1),
                has_completed: row.get(2),
                messages: names.iter().zip(&inputs).map(message).collect(),
                signals: row.get(5),
            }
        }))
    }

    pub(super) async fn checkpoint(&self) -> Result<Checkpoint, DatabaseError> {
        let sql = "SELECT base, coalesce(patch, ''), branch IS NOT NULL
                   FROM lock_held_task($1, $2, $3) LEFT JOIN checkpoints ON task = id";
        let rows = self.about(sql, &[]).await?;
        Ok(Checkpoint { base: rows[0].get(0), patch: rows[0].get(1), has_branch: rows[0].get(2) })
    }

    pub(super) async fn set_base(&self, commit: &str) -> Result<(), DatabaseError> {
        let sql = "UPDATE tasks SET base = $4 WHERE id = (SELECT id FROM lock_held_task($1, $2, $3))";
        self.about(sql, &[&commit]).await.map(drop)
    }

    pub(super) async fn set_patch(&self, patch: &[u8]) -> Result<(), DatabaseError> {
        let sql = "INSERT INTO checkpoints SELECT id, $4 FROM lock_held_task($1, $2, $3)
                   ON CONFLICT (task) DO UPDATE SET patch = excluded.patch";
        self.about(sql, &[&patch]).await.map(drop)
    }

    pub(super) async fn set_problem(&self, problem: &str) -> Result<(), DatabaseError> {
        let sql = "UPDATE tasks SET problem = $4 WHERE id = (SELECT id FROM lock_held_task($1, $2, $3))";
        self.about(sql, &[&storable(problem)]).await.map(drop)
    }

    pub(super) async fn publish(&self, batch: i64, lines: &str, waits_on: Option<&str>) -> Result<(), DatabaseError> {
        self.about("SELECT publish($1, $2, $3, $4, $5, $6)", &[&batch, &lines, &waits_on]).await.map(drop)
    }

    pub(super) async fn free_threads(&self) -> Result<(), DatabaseError> {
        self.about("SELECT free_threads($1, $2, $3)", &[]).await.map(drop)
    }

    /// Gives the task up and returns true, unless there is another turn to run.
    pub(super) async fn finish(&self, branch: Option<&str>, problem: Option<&str>) -> Result<bool, DatabaseError> {
        Ok(self.about("SELECT finish_task($1, $2, $3, $4, $5)", &[&branch, &problem.map(storable)]).await?[0].get(0))
    }

    /// Runs a statement whose first three parameters are the task, the tenure and the epoch.
    async fn about(&self, sql: &str, more: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, DatabaseError> {
        let first: [&(dyn ToSql + Sync); 3] = [&self.task, &self.tenure.0, &self.epoch];
        self.database.query(sql, &[&first, more].concat()).await
    }
}

/// Frees the tasks of dead workers and this one's strays.
pub(super) async fn tidy(database: &Database, tenure: Tenure, running: &[&String]) -> Result<(), DatabaseError> {
    Tenure::end_overdue(database).await?;
    database.query("SELECT release_strays($1, $2)", &[&tenure.0, &running]).await.map(drop)
}

/// Drops the events of runs that are over. A minute gives every gateway the time to read the end of one.
pub(super) async fn sweep_events(database: &Database) -> Result<(), DatabaseError> {
    let sql = "DELETE FROM events WHERE (task, epoch, batch) IN (
                   SELECT task, e.epoch, batch FROM events e JOIN tasks k ON k.id = task
                   WHERE told_at < now() - interval '1 minute' AND (k.epoch <> e.epoch OR holder IS NULL)
                   FOR UPDATE OF e SKIP LOCKED)";
    database.query(sql, &[]).await.map(drop)
}

/// Frees this worker's tasks at once. That is no fault of theirs, so it costs them no attempt.
pub(super) async fn hand_over(database: &Database, tenure: Tenure) -> Result<(), DatabaseError> {
    database.query("UPDATE tasks SET attempts = greatest(attempts - 1, 0) WHERE holder = $1", &[&tenure.0]).await?;
    tenure.end(database).await?;
    database.query("SELECT hint('queue', NULL)", &[]).await.map(drop)
}
