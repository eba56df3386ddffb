//! Connections to PostgreSQL, and its schema's migrations.
//!
//! There are no transactions here, only single statements. A process that freezes therefore holds no lock.

use std::{
    collections::HashMap,
    future::poll_fn,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use latigo_net::{SetupError, root_cause};
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_postgres::{
    AsyncMessage, Client, Config, Row, Statement,
    config::{Host, SslMode},
    error::SqlState,
    types::ToSql,
};
use tokio_postgres_rustls::MakeRustlsConnect;

/// How long a statement waits for a database that refuses connections, as one does while it restarts.
const WAIT_FOR_RESTART: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

/// Is given the payload of each notification.
pub type Hearer = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("the database's address is not valid: {}", root_cause(.0))]
    Address(tokio_postgres::Error),
    #[error("other processes can read a command line, so keep the password out of the database's address")]
    PasswordInAddress,
    #[error(transparent)]
    Tls(#[from] SetupError),
    #[error("the database is out of reach: {0}")]
    Unreachable(String),
    /// The server ran the statement and undid it.
    #[error("the database refused: {message}")]
    Refused { code: String, message: String },
    #[error("the database's {part} tables are in format {found}, and this release reads up to {known}; upgrade Latigo")]
    TooNew { part: &'static str, found: usize, known: usize },
}

impl From<tokio_postgres::Error> for DatabaseError {
    fn from(error: tokio_postgres::Error) -> Self {
        // Class 57 is the server's shutting down or starting up.
        match error.as_db_error().filter(|refusal| !refusal.code().code().starts_with("57")) {
            Some(refusal) => Self::Refused { code: refusal.code().code().into(), message: refusal.message().into() },
            None => Self::Unreachable(root_cause(&error)),
        }
    }
}

/// A cheap handle to a pool of connections. None is made before it is needed.
#[derive(Clone)]
pub struct Database(Arc<Pool>);

struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

struct Connection {
    client: Client,
    driver: JoinHandle<()>,
    prepared: HashMap<String, Statement>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Database {
    /// TLS is required and verified, unless the server is on this machine or `url` has `sslmode=disable`. Its
    /// certificate must come from one of `authorities`, which is PEM, or else from one that the system trusts.
    pub fn at(url: &str, password: Option<&str>, authorities: Option<&[u8]>) -> Result<Self, DatabaseError> {
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let mut config: Config = url.parse().map_err(DatabaseError::Address)?;
        if config.get_password().is_some() {
            return Err(DatabaseError::PasswordInAddress);
        }
        if let Some(password) = password {
            config.password(password);
        }
        // The usual `prefer` would let whoever is in between switch encryption off.
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_local =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
            config.ssl_mode(if is_local && authorities.is_none() { SslMode::Disable } else { SslMode::Require });
        }
        config.application_name("latigo").keepalives_idle(Duration::from_secs(30));
        let tls = match authorities {
            Some(pem) => latigo_net::tls_config_trusting(pem)?,
            None => latigo_net::tls_config(config.get_ssl_mode() != SslMode::Disable).map_err(SetupError::Tls)?,
        };
        Ok(Self::pool(config, MakeRustlsConnect::new(tls), 1))
    }

    /// Another pool for the same database. No statement of the one waits for a connection of the other.
    pub fn separate_pool(&self, connections: usize) -> Self {
        Self::pool(self.0.config.clone(), self.0.tls.clone(), connections)
    }

    fn pool(config: Config, tls: MakeRustlsConnect, connections: usize) -> Self {
        Self(Arc::new(Pool { config, tls, idle: Mutex::default(), permits: Semaphore::new(connections) }))
    }

    /// Sends the statement at most once. After [`DatabaseError::Unreachable`], whether it ran is not known.
    pub async fn query(&self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, DatabaseError> {
        let give_up_at = Instant::now() + WAIT_FOR_RESTART;
        let _permit = self.0.permits.acquire().await;
        let mut connection = self.connection(give_up_at).await?;
        let run = async {
            if !connection.prepared.contains_key(sql) {
                let statement = connection.client.prepare(sql).await?;
                connection.prepared.insert(sql.into(), statement);
            }
            connection.client.query(&connection.prepared[sql], params).await
        };
        let outcome = timeout(STATEMENT_TIMEOUT, run).await.map_err(|_| silence())?.map_err(DatabaseError::from);
        if !matches!(outcome, Err(DatabaseError::Unreachable(_))) {
            self.0.idle.lock().push(connection);
        }
        outcome
    }

    /// Tells `hearer` of the notifications on the channel `latigo`, until the connection is lost.
    pub async fn listen(&self, hearer: Hearer) -> Result<(), DatabaseError> {
        let mut connection = self.connect(Some(hearer)).await?;
        connection.client.batch_execute("LISTEN latigo").await?;
        (&mut connection.driver).await.ok();
        Ok(())
    }

    /// Runs those of `steps` that this database has not had. Any number of processes may do so at once.
    pub async fn migrate(&self, part: &'static str, steps: &[&str]) -> Result<(), DatabaseError> {
        // What is sent in one piece is one transaction.
        const ALONE: &str = "SELECT pg_advisory_xact_lock(hashtext('latigo migrations'))";
        const LEDGER: &str = "CREATE TABLE IF NOT EXISTS migrations (part text, step int, PRIMARY KEY (part, step))";
        let connection = self.connection(Instant::now() + WAIT_FOR_RESTART).await?;
        connection.client.batch_execute(&format!("{ALONE}; {LEDGER}")).await?;
        let done = self.query("SELECT step FROM migrations WHERE part = $1", &[&part]).await?.len();
        if done > steps.len() {
            return Err(DatabaseError::TooNew { part, found: done, known: steps.len() });
        }
        for (number, step) in (1..).zip(steps).skip(done) {
            let batch = format!("{ALONE}; INSERT INTO migrations VALUES ('{part}', {number}); {step}");
            match connection.client.batch_execute(&batch).await {
                Err(error) if is_already_entered(&error) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn connection(&self, give_up_at: Instant) -> Result<Connection, DatabaseError> {
        loop {
            let idle = self.0.idle.lock().pop();
            match idle {
                Some(connection) if connection.client.is_closed() => {}
                Some(connection) => return Ok(connection),
                None => match self.connect(None).await {
                    Err(DatabaseError::Unreachable(_)) if Instant::now() < give_up_at => {
                        sleep(Duration::from_millis(100)).await
                    }
                    outcome => return outcome,
                },
            }
        }
    }

    async fn connect(&self, hearer: Option<Hearer>) -> Result<Connection, DatabaseError> {
        let connecting = timeout(CONNECT_TIMEOUT, Box::pin(self.0.config.connect(self.0.tls.clone())));
        let (client, mut socket) = connecting.await.map_err(|_| silence())??;
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let (AsyncMessage::Notification(notification), Some(hear)) = (message, &hearer) {
                    hear(notification.payload());
                }
            }
        });
        Ok(Connection { client, driver, prepared: HashMap::new() })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    }
}

fn is_already_entered(error: &tokio_postgres::Error) -> bool {
    error
        .as_db_error()
        .is_some_and(|refusal| *refusal.code() == SqlState::UNIQUE_VIOLATION && refusal.table() == Some("migrations"))
}

fn silence() -> DatabaseError {
    DatabaseError::Unreachable("it did not answer in time".into())
}
