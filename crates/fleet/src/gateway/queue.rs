//! What a gateway asks of the fleet's tables. Every statement names the user.

use base64::{Engine, prelude::BASE64_STANDARD};
use latigo_protocol::ThreadId;
use latigo_store::{
    StoreError,
    postgres::{Database, Row, ToSql, storable},
};
use serde_json::{Value, json};

use super::failure::Failure;
use crate::json::{parse, text};

pub(super) struct Queue {
    pub(super) database: Database,
    pub(super) user: String,
}

/// A thread and its task at one moment.
pub(super) struct News {
    pub(super) task: String,
    pub(super) epoch: i64,
    pub(super) is_held: bool,
    pub(super) status: Value,
    pub(super) log_length: i64,
    pub(super) revision: i64,
    pub(super) lines: String,
    /// The number of the batch after those that are in `lines`, if any is.
    pub(super) next_batch: Option<i64>,
}

impl Queue {
    /// Does nothing if the thread is a task already.
    pub(super) async fn add(&self, thread: ThreadId, repository: &str, at: &str, pushes: bool) -> Result<(), Failure> {
        let sql = "INSERT INTO tasks (id, repository, ref, pushes)
                   SELECT id, $3, $4, $5 FROM threads WHERE id = $1 AND owner = $2 AND root = id ON CONFLICT DO NOTHING";
        self.about(thread, sql, &[&repository, &at, &pushes]).await.map(drop)
    }

    /// Gives the id of the turn that takes the message.
    pub(super) async fn post(
        &self,
        task: ThreadId,
        name: &str,
        input: &Value,
        expected_turn: Option<&str>,
    ) -> Result<String, Failure> {
        let preview = storable(&text(&input[0]["text"]).trim().chars().take(200).collect::<String>());
        let sql = "SELECT post_message($1, $2, $3, $4, $5, $6)";
        Ok(self.about(task, sql, &[&name, &input.to_string(), &preview, &expected_turn]).await?[0].get(0))
    }

    pub(super) async fn cancel(&self, task: ThreadId, expected_turn: Option<&str>) -> Result<Value, Failure> {
        self.about(task, "SELECT cancel_turn($1, $2, $3)", &[&expected_turn]).await.map(|_| json!({}))
    }

    pub(super) async fn signal(&self, task: ThreadId, epoch: Option<i64>, message: &Value) -> Result<(), Failure> {
        self.about(task, "SELECT post_signal($1, $2, $3, $4)", &[&epoch, &message.to_string()]).await.map(drop)
    }

    /// Newest first.
    pub(super) async fn list(&self, only: Option<ThreadId>, limit: Option<i64>) -> Result<Vec<Value>, Failure> {
        let chosen = if only.is_some() { "id = $1" } else { "$1::text IS NULL AND NOT archived" };
        let sql = format!(
            "SELECT json_build_object(
                 'threadId', id, 'repository', repository, 'ref', ref, 'base', base, 'turnId', turn, 'branch', branch,
                 'problem', problem, 'preview', preview, 'createdAt', created_at / 1000,
                 'state', CASE WHEN due IS NULL THEN coalesce(outcome, 'new') WHEN k.holder IS NULL THEN 'queued'
                               WHEN waits_on <> '[]' THEN 'waiting' ELSE 'running' END
             )::text
             FROM threads JOIN tasks k USING (id) WHERE owner = $2 AND {chosen} ORDER BY created_at DESC, id DESC LIMIT $3"
        );
        let (only, limit) = (only.map(|id| id.to_string()), limit.unwrap_or(50).clamp(1, 10_000));
        let rows = self.database.query(&sql, &[&only, &self.user, &limit]).await?;
        Ok(rows.iter().map(|row| parse(row.get(0))).collect())
    }

    pub(super) async fn task(&self, task: ThreadId) -> Result<Value, Failure> {
        Ok(self.list(Some(task), None).await?.pop().ok_or(StoreError::NotFound(task))?)
    }

    pub(super) async fn diff(&self, task: ThreadId) -> Result<Value, Failure> {
        let sql =
            "SELECT base, coalesce(patch, '') FROM threads JOIN tasks USING (id) LEFT JOIN checkpoints ON task = id
                   WHERE id = $1 AND owner = $2";
        let row = self.about(task, sql, &[]).await?.pop().ok_or(StoreError::NotFound(task))?;
        let (base, patch): (Option<&str>, &[u8]) = (row.get(0), row.get(1));
        Ok(json!({ "base": base, "diffBase64": BASE64_STANDARD.encode(patch) }))
    }

    /// Fills in the status of threads that this user has just read. A gateway loads none, so the core cannot know it.
    pub(super) async fn add_statuses(&self, threads: &mut [Value]) -> Result<(), Failure> {
        let ids = Vec::from_iter(threads.iter().map(|thread| text(&thread["id"]).to_owned()));
        let sql = "SELECT id, CASE WHEN holder IS NULL THEN '[]' ELSE waits_on END FROM tasks
                   WHERE id = ANY($1) AND turn IS NOT NULL";
        let rows = self.database.query(sql, &[&ids]).await?;
        for (thread, id) in threads.iter_mut().zip(&ids) {
            thread["status"] = status(rows.iter().find(|row| row.get::<_, &str>(0) == id).map(|row| row.get(1)));
        }
        Ok(())
    }

    /// Has the events of the run `epoch` from `batch` on. If another run is under way, it has all of that one's.
    pub(super) async fn news(&self, thread: ThreadId, epoch: i64, batch: i64) -> Result<News, Failure> {
        let sql = "
            SELECT k.id, k.epoch, k.holder IS NOT NULL,
                   CASE WHEN k.turn IS NULL OR k.id <> t.id THEN NULL WHEN k.holder IS NULL THEN '[]' ELSE waits_on END,
                   next_seq, revision, coalesce(told.lines, ''), told.next
            FROM threads t JOIN tasks k ON k.id = t.root, LATERAL (
                SELECT string_agg(lines, '' ORDER BY batch) AS lines, max(batch) + 1 AS next FROM events e
                WHERE task = k.id AND e.epoch = k.epoch AND (k.epoch = $3 OR k.holder IS NOT NULL)
                  AND batch >= CASE WHEN k.epoch = $3 THEN $4::bigint ELSE 0 END
            ) told WHERE t.id = $1 AND owner = $2";
        let row = self.about(thread, sql, &[&epoch, &batch]).await?.pop().ok_or(StoreError::NotFound(thread))?;
        Ok(News {
            task: row.get(0),
            epoch: row.get(1),
            is_held: row.get(2),
            status: status(row.get(3)),
            log_length: row.get(4),
            revision: row.get(5),
            lines: row.get(6),
            next_batch: row.get(7),
        })
    }

    /// Runs a statement whose first two parameters are the thread and the user.
    async fn about(&self, thread: ThreadId, sql: &str, more: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, Failure> {
        let id = thread.to_string();
        let first: [&(dyn ToSql + Sync); 2] = [&id, &self.user];
        Ok(self.database.query(sql, &[&first, more].concat()).await?)
    }
}

/// `waits_on` is there while a turn is open, even one that is still queued.
fn status(waits_on: Option<&str>) -> Value {
    waits_on.map_or_else(|| json!({ "type": "idle" }), |flags| json!({ "type": "active", "activeFlags": parse(flags) }))
}
