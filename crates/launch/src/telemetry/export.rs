//! Sending spans to the collector in batches. The agent never waits for it: what cannot be queued or sent is counted.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use latigo_net::{SetupError, client_for, root_cause};
use reqwest::{Client, StatusCode, header::CONTENT_TYPE};
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    otlp::{self, Span},
    settings::Settings,
    warn,
};

const MAX_QUEUED: usize = 2048;
/// With content in every span, a batch still stays below the 4 MB at which many collectors stop reading.
const MAX_BATCH: usize = 100;
const REQUEST_TIME: Duration = Duration::from_secs(10);
const EXIT_TIME: Duration = Duration::from_secs(2);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub(crate) struct Exporter {
    task: JoinHandle<()>,
    shared: Arc<Shared>,
    exit_time: Duration,
}

pub(super) struct Queue {
    spans: mpsc::Sender<Span>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    exit: CancellationToken,
    /// The spans that have ended, and that the collector has not taken.
    unsent: AtomicUsize,
    first_error: OnceLock<ExportError>,
}

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("{}", root_cause(.0))]
    Transport(reqwest::Error),
    #[error("the collector answered {0}")]
    Status(StatusCode),
}

impl From<reqwest::Error> for ExportError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error.without_url())
    }
}

impl ExportError {
    fn may_pass(&self) -> bool {
        match self {
            Self::Setup(_) => false,
            Self::Transport(_) => true,
            Self::Status(status) => matches!(status.as_u16(), 429 | 502..=504),
        }
    }
}

impl Queue {
    pub(super) fn push(&self, span: Span) {
        self.shared.unsent.fetch_add(1, Relaxed);
        self.spans.try_send(span).ok();
    }
}

impl Exporter {
    pub(super) fn start(settings: Settings) -> (Self, Queue) {
        let ((spans, queued), shared) = (mpsc::channel(MAX_QUEUED), Arc::<Shared>::default());
        let exit_time = settings.timeout.unwrap_or(EXIT_TIME);
        let task = tokio::spawn(Courier { settings, shared: Arc::clone(&shared), client: None }.run(queued));
        (Self { task, shared: Arc::clone(&shared), exit_time }, Queue { spans, shared })
    }

    /// Sends what is left. Losses are told only now, when no terminal app has the screen.
    pub(crate) async fn finish(self) {
        self.shared.exit.cancel();
        timeout(self.exit_time, self.task).await.ok();
        if let lost @ 1.. = self.shared.unsent.load(Relaxed) {
            let why = self.shared.first_error.get().map_or("the collector was too slow".into(), ToString::to_string);
            warn(format_args!("{lost} of the spans could not be exported: {why}"));
        }
    }
}

struct Courier {
    settings: Settings,
    shared: Arc<Shared>,
    /// Made for the first batch, since that loads the system's certificates.
    client: Option<Client>,
}

impl Courier {
    async fn run(mut self, mut queued: mpsc::Receiver<Span>) {
        let (exit, mut batch) = (self.shared.exit.clone(), Vec::new());
        loop {
            let gather = async {
                queued.recv_many(&mut batch, MAX_BATCH).await;
                let fill = async {
                    while let room @ 1.. = MAX_BATCH - batch.len() {
                        queued.recv_many(&mut batch, room).await;
                    }
                };
                timeout(self.settings.delay, fill).await.ok();
            };
            if exit.run_until_cancelled(gather).await.is_none() {
                batch.extend(std::iter::from_fn(|| queued.try_recv().ok()).take(MAX_BATCH - batch.len()));
            }
            if batch.is_empty() {
                return;
            }
            match self.deliver(&batch).await {
                Ok(()) => _ = self.shared.unsent.fetch_sub(batch.len(), Relaxed),
                Err(error) => {
                    tracing::warn!(%error, spans = batch.len(), "spans could not be exported");
                    self.shared.first_error.set(error).ok();
                }
            }
            batch.clear();
        }
    }

    async fn deliver(&mut self, batch: &[Span]) -> Result<(), ExportError> {
        for pause in RETRY_PAUSES {
            match self.post(batch).await {
                Err(error) if error.may_pass() && !self.shared.exit.is_cancelled() => {
                    self.shared.exit.run_until_cancelled(sleep(pause)).await;
                }
                outcome => return outcome,
            }
        }
        self.post(batch).await
    }

    async fn post(&mut self, batch: &[Span]) -> Result<(), ExportError> {
        let Settings { collector, proxy, resource, timeout, .. } = &self.settings;
        let client = match &mut self.client {
            Some(client) => client,
            none => none.insert(client_for(&collector.url, proxy.as_ref())?.build()?),
        };
        let (body, media_type) = otlp::encode(resource, batch, collector.encoding);
        let request =
            client.post(collector.url.clone()).headers(collector.headers.clone()).header(CONTENT_TYPE, media_type);
        let status = request.timeout(timeout.unwrap_or(REQUEST_TIME)).body(body).send().await?.status();
        if status.is_success() { Ok(()) } else { Err(ExportError::Status(status)) }
    }
}
