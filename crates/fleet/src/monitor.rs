//! A process's readiness and metrics.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use latigo_store::postgres::Database;
use latigo_web::Monitored;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const OF_THE_FLEET: &str = "
    SELECT count(*) FILTER (WHERE holder IS NULL)::float8 AS latigo_fleet_tasks_queued,
           count(holder)::float8 AS latigo_fleet_tasks_running,
           coalesce(extract(epoch FROM now() - min(due) FILTER (WHERE holder IS NULL)), 0)::float8
               AS latigo_fleet_longest_wait_seconds,
           (SELECT count(*) FROM tenures WHERE ends_at > now())::float8 AS latigo_fleet_workers
    FROM tasks WHERE due IS NOT NULL";

pub(crate) struct Monitor {
    database: Database,
    figures: Mutex<BTreeMap<String, f64>>,
    pub(crate) draining: CancellationToken,
}

impl Monitor {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, figures: Mutex::default(), draining: CancellationToken::new() }
    }

    /// For a counter, whose name ends in `_total`.
    pub(crate) fn add(&self, name: &str, amount: f64) {
        *self.figures.lock().entry(name.into()).or_default() += amount;
    }

    pub(crate) fn set(&self, name: &str, value: f64) {
        self.figures.lock().insert(name.into(), value);
    }
}

impl Monitored for Monitor {
    fn readiness(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            if self.draining.is_cancelled() {
                return Err("it is draining".into());
            }
            self.database.query("SELECT 1", &[]).await.map(drop).map_err(|error| error.to_string())
        })
    }

    fn metrics(&self) -> BoxFuture<'_, String> {
        Box::pin(async {
            let row = self.database.query(OF_THE_FLEET, &[]).await.ok().and_then(|mut rows| rows.pop());
            let mut figures = self.figures.lock().clone();
            figures.insert("latigo_database_up".into(), f64::from(u8::from(row.is_some())));
            if let Some(row) = row {
                figures.extend(row.columns().iter().map(|column| (column.name().into(), row.get(column.name()))));
            }
            let lines = figures.iter().map(|(name, value)| {
                let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
                format!("# TYPE {name} {kind}\n{name} {value}\n")
            });
            lines.collect()
        })
    }
}
