//! A folder of credentials. Readers take no lock, because a file is only ever replaced whole.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
    time::{Duration, Instant},
};

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned};

use crate::{AccountError, session::Session};

const LOGIN: &str = "credentials.json";
const INSTALLATION: &str = "installation.json";
const LOCK: &str = "credentials.lock";
/// Longer than the one request that a holder makes.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const LOCK_RETRY: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum Login {
    ApiKey {
        #[serde(serialize_with = "expose")]
        key: SecretString,
    },
    ChatGpt(Session),
}

/// How the issuer knows this copy of Latigo. It is no secret, and outlives a logout.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Installation {
    pub(crate) host_id: String,
    pub(crate) registration: Option<Registration>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Registration {
    pub(crate) issuer: String,
    pub(crate) client_id: String,
}

pub(crate) fn expose<S: Serializer>(secret: &SecretString, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(secret.expose_secret())
}

#[derive(Debug, Clone)]
pub struct Vault {
    folder: PathBuf,
}

/// The right to change the files. The system takes it back from a process that dies.
pub struct Locked<'a> {
    vault: &'a Vault,
    _lock: File,
}

impl Vault {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub(crate) fn login(&self) -> Result<Option<Login>, AccountError> {
        self.read(LOGIN)
    }

    /// A damaged record counts as none: all that it costs is a new registration.
    pub(crate) fn installation(&self) -> Result<Option<Installation>, AccountError> {
        match self.read(INSTALLATION) {
            Err(AccountError::Damaged(_)) => Ok(None),
            read => read,
        }
    }

    pub async fn lock(&self) -> Result<Locked<'_>, AccountError> {
        let path = self.folder.join(LOCK);
        let failed = |source| AccountError::Write { path: path.clone(), source };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).map_err(failed)?;
        let lock = File::options().create(true).append(true).mode(0o600).open(&path).map_err(failed)?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { vault: self, _lock: lock }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => tokio::time::sleep(LOCK_RETRY).await,
                Err(TryLockError::WouldBlock) => return Err(AccountError::Locked(path)),
                Err(TryLockError::Error(source)) => return Err(failed(source)),
            }
        }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, AccountError> {
        let path = self.folder.join(name);
        match fs::read(&path) {
            // The parser's own message can quote the file.
            Ok(bytes) => serde_json::from_slice(&bytes).map(Some).map_err(|_| AccountError::Damaged(path)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(source) => Err(AccountError::Read { path, source }),
        }
    }
}

impl Locked<'_> {
    pub(crate) fn store_login(&self, login: &Login) -> Result<(), AccountError> {
        self.write(LOGIN, login)
    }

    pub(crate) fn store_installation(&self, installation: &Installation) -> Result<(), AccountError> {
        self.write(INSTALLATION, installation)
    }

    pub(crate) fn remove_login(&self) -> Result<(), AccountError> {
        self.remove(LOGIN)
    }

    pub fn remove(&self, name: &str) -> Result<(), AccountError> {
        let path = self.vault.folder.join(name);
        match fs::remove_file(&path) {
            Err(source) if source.kind() != ErrorKind::NotFound => Err(AccountError::Write { path, source }),
            _ => Ok(()),
        }
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> Result<(), AccountError> {
        let (folder, path) = (&self.vault.folder, self.vault.folder.join(name));
        let replace = || -> io::Result<()> {
            // A temporary file has mode 0600 from the start.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(value)?)?;
            // A refresh token works once, so the one before it must not come back after a power cut.
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(folder)?.sync_all()
        };
        replace().map_err(|source| AccountError::Write { path, source })
    }
}
