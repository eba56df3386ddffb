//! The flags that gateways and workers share, and what both start with.

use std::{fs, net::SocketAddr, path::PathBuf, sync::Arc};

use latigo_core::Host;
use latigo_store::postgres::{Database, PostgresStore};
use tokio::net::TcpListener;

use crate::{Error, file::FleetFile, hints::Hints, log, monitor::Monitor};

#[derive(clap::Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// The fleet's database, as postgres://USER@HOST/NAME. The password is in PGPASSWORD or a file
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Take the database's password from this file
    #[arg(long, value_name = "FILE", requires = "database")]
    database_password_file: Option<PathBuf>,
    /// Trust only the authorities in this PEM file for the database's certificate
    #[arg(long, value_name = "FILE", requires = "database")]
    database_ca: Option<PathBuf>,
    /// How many statements to run at once. Two more connections listen and renew the lease
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    database_connections: u16,
    /// The users, repositories and launcher [default: fleet.toml in the home]
    #[arg(long, value_name = "FILE", requires = "database")]
    fleet: Option<PathBuf>,
    /// Serve /metrics, /healthz and /readyz here, to anyone
    #[arg(long, value_name = "IP:PORT", requires = "database")]
    monitor: Option<SocketAddr>,
}

/// One process's hold on the fleet.
pub(crate) struct Fleet {
    pub(crate) host: Host,
    pub(crate) file: FleetFile,
    pub(crate) database: Database,
    pub(crate) hints: Arc<Hints>,
    pub(crate) monitor: Arc<Monitor>,
}

impl FleetFlags {
    pub fn has_database(&self) -> bool {
        self.database.is_some()
    }

    /// The files that it reads are added to the host's secrets.
    pub(crate) async fn join(self, mut host: Host) -> Result<Fleet, Error> {
        let url = self.database.ok_or(Error::NoDatabase)?;
        let [fleet, password_file, authorities] = [self.fleet, self.database_password_file, self.database_ca]
            .map(|path| path.map(|path| host.expand(&path, &host.cwd)));
        let fleet = fleet.unwrap_or_else(|| host.home.join("fleet.toml"));
        let file = FleetFile::read(&fleet)?;
        let read = |path: &PathBuf| fs::read_to_string(path).map_err(|error| Error::in_file(path, error));
        let (password, authorities) =
            (password_file.as_ref().map(read).transpose()?, authorities.as_ref().map(read).transpose()?);
        let password = password.as_deref().map(|text| text.trim_end_matches(['\r', '\n']));
        let database =
            Database::at(&url, password.or(host.variable("PGPASSWORD")), authorities.as_deref().map(str::as_bytes))?;
        let database = database.separate_pool(self.database_connections.into());
        PostgresStore::migrate(&database).await?;
        database.migrate("fleet", &[include_str!("schema_1.sql")]).await?;
        host.secrets.extend(password_file.into_iter().chain([fleet]));

        let monitor = Arc::new(Monitor::new(database.clone()));
        if let Some(address) = self.monitor {
            let listener = TcpListener::bind(address).await.map_err(|source| Error::Listen { address, source })?;
            log(format_args!("Metrics are at http://{}/metrics", listener.local_addr()?));
            tokio::spawn(latigo_web::serve_monitor(listener, monitor.clone()));
        }
        Ok(Fleet { host, file, hints: Hints::listen(database.clone()), database, monitor })
    }
}
