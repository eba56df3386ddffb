//! Waking up when the database says that something has changed. A hint can be lost, so every wait also times out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use latigo_store::postgres::Database;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

#[derive(Default)]
pub(crate) struct Hints(Mutex<HashMap<String, watch::Sender<()>>>);

pub(crate) struct Alarm {
    hint: watch::Receiver<()>,
    period: Duration,
    due: Instant,
}

impl Hints {
    pub(crate) fn listen(database: Database) -> Arc<Self> {
        let hints = Arc::new(Self::default());
        let heard = Arc::clone(&hints);
        tokio::spawn(async move {
            loop {
                let heard = Arc::clone(&heard);
                database.listen(Arc::new(move |topic| heard.ring(topic))).await.ok();
                sleep(Duration::from_millis(250)).await;
            }
        });
        hints
    }

    /// The topics are `queue`, `orders TASK` and `news TASK`. Set it before looking, so that no hint falls between.
    pub(crate) fn alarm(&self, topic: String, period: Duration) -> Alarm {
        let mut topics = self.0.lock();
        topics.retain(|_, waiters| !waiters.is_closed());
        Alarm { hint: topics.entry(topic).or_default().subscribe(), period, due: Instant::now() + period }
    }

    fn ring(&self, topic: &str) {
        if let Some(waiters) = self.0.lock().get(topic) {
            waiters.send_replace(());
        }
    }
}

impl Alarm {
    /// Waits for a hint or the end of the period, and returns whether it was the end. The wait can be abandoned.
    pub(crate) async fn rung(&mut self) -> bool {
        timeout_at(self.due, self.hint.changed()).await.ok();
        let is_due = Instant::now() >= self.due;
        if is_due {
            self.due = Instant::now() + self.period;
        }
        is_due
    }
}
