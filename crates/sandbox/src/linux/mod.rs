//! Starting commands on Linux.
//!
//! ```text
//! this process ─┬─ init: one per sandbox. PID 1 of its namespaces; when it exits, all in them die.
//!               └─ keeper: one per command. Reports its exit, and kills it on request.
//!                    └─ the command, inside the namespaces, with mounts of its own
//! ```
//!
//! Init and keeper are [shadows](shadow) of this process, so no helper program is needed and starting a command costs
//! the same however large this process grows.
#![allow(unsafe_code)]

mod enclave;
mod keeper;
mod landlock;
mod mounts;
mod port;
mod program;
mod seccomp;
mod shadow;
mod sockets;

use std::{
    ffi::OsStr,
    io::ErrorKind,
    os::fd::OwnedFd,
    path::Path,
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, RwLock};
use rustix::{io::Errno, process::pidfd_send_signal};

use self::{
    enclave::Enclave,
    mounts::Mounts,
    program::{Jail, Namespaces, Program},
    seccomp::SocketFamilies,
};
use crate::{
    Access, Child, Command, Confinement, Level, Lifeline, Rules, SandboxError, Serve, Stdio, Wishes,
    command::{Launch, Watcher},
};

/// Devices that any command may use.
const HARMLESS_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Writable under every policy: multiprocessing needs it, and it stands in for a `/tmp` that is read-only.
const SHARED_MEMORY: &str = "/dev/shm";

/// Finds the level by running a command at it. Some systems let a namespace be made and refuse the first mount.
pub(crate) fn probe() -> Result<Level, SandboxError> {
    let has_landlock = landlock::version() > 0;
    let level = if has_landlock { Level::Full } else { Level::Namespaces };
    let rules = Confinement::new(Wishes { workspace: "/".into(), ..Wishes::default() }).rules();
    let argv = ["/bin/sh", "-c", ""].map(Into::into).into();
    let command = Command { argv, cwd: "/".into(), variables: Default::default(), stdio: Stdio::Merged };
    match Child::start(command, |launch| Launcher::default().launch(launch, Some((level, rules)))) {
        Ok(_) => Ok(level),
        // A shortage that will pass must not settle this process on a weaker level.
        Err(SandboxError::Setup { step, source }) if !is_shortage(&source) => match has_landlock {
            true => Ok(Level::Landlock),
            false => {
                Err(SandboxError::Unavailable { reason: format!("it has no Landlock, and cannot {step}: {source}") })
            }
        },
        Err(error) => Err(error),
    }
}

fn is_shortage(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::OutOfMemory)
        || matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

#[derive(Default)]
pub(crate) struct Launcher {
    lifeline: Mutex<Option<Arc<Lifeline>>>,
    enclave: Mutex<Option<Enclave>>,
    /// Each lasts until its keeper has been reaped.
    keepers: Mutex<Vec<Weak<OwnedFd>>>,
    /// Shared by the commands that are starting.
    in_use: RwLock<()>,
}

impl Launcher {
    pub(crate) fn launch(&self, mut launch: Launch, confined: Option<(Level, Rules)>) -> Result<Watcher, SandboxError> {
        let _in_use = self.in_use.read();
        let lifeline = self.lifeline()?;
        let jail =
            confined.map(|(level, rules)| self.prepare_jail(level, &rules, &mut launch, &lifeline)).transpose()?;
        let keeper = keeper::start(&Program::new(&launch, jail.as_ref())?, &lifeline)?;
        let (pidfd, mut keepers) = (Arc::downgrade(&keeper.pidfd), self.keepers.lock());
        keepers.retain(|keeper| keeper.strong_count() > 0);
        keepers.push(pidfd.clone());
        let end = move || {
            if let Some(pidfd) = pidfd.upgrade() {
                pidfd_send_signal(pidfd, keeper::ORDER_TO_END).ok();
            }
        };
        Ok(Watcher { report: keeper.report, end: Box::new(end) })
    }

    pub(crate) fn open_port(&self, serve: Serve) -> Result<u16, SandboxError> {
        let _in_use = self.in_use.read();
        self.enclave(&*self.lifeline()?)?.open_port(serve)
    }

    pub(crate) fn rest(&self) {
        let Some(_alone) = self.in_use.try_write() else { return };
        let has_commands = self.keepers.lock().iter().any(|keeper| keeper.strong_count() > 0);
        let unused = self.enclave.lock().take_if(|enclave| !has_commands && !enclave.may_have_orphans());
        if let Some(enclave) = unused {
            enclave.end();
        }
    }

    fn lifeline(&self) -> Result<Arc<Lifeline>, SandboxError> {
        get_or_make(&self.lifeline, |_| true, || Ok(Arc::new(Lifeline::new()?)))
    }

    fn enclave(&self, lifeline: &Lifeline) -> Result<Enclave, SandboxError> {
        get_or_make(&self.enclave, Enclave::is_alive, || Enclave::start(lifeline))
    }

    fn prepare_jail(
        &self,
        level: Level,
        rules: &Rules,
        launch: &mut Launch,
        lifeline: &Lifeline,
    ) -> Result<Jail, SandboxError> {
        let landlock_version = if level == Level::Namespaces { 0 } else { landlock::version() };
        let has_namespaces = level != Level::Landlock;
        let guards_socket_files = landlock_version >= landlock::GUARDS_SOCKET_FILES;

        let temp =
            launch.command.variables.get(OsStr::new("TMPDIR")).map_or(Path::new("/tmp"), Path::new).canonicalize();
        let is_usable =
            |temp: &Path| rules.access(temp) == Access::Write && (has_namespaces || !landlock::is_split(rules, temp));
        if !temp.is_ok_and(|temp| is_usable(&temp)) {
            launch.command.variables.insert("TMPDIR".into(), SHARED_MEMORY.into());
        }

        let namespaces = has_namespaces.then(|| {
            let enclave = self.enclave(lifeline)?;
            let sockets = sockets::of_host(|path| match rules.access(path) {
                Access::Hidden => false,
                Access::Read => !guards_socket_files,
                Access::Write => true,
            });
            Ok::<_, SandboxError>(Namespaces {
                enclave,
                private_network: !rules.network,
                mounts: Mounts::plan(rules, sockets)?,
            })
        });
        // Where the host's Unix sockets cannot be told from the command's own, it gets none.
        let guards_abstract_sockets = has_namespaces && !rules.network || landlock_version >= landlock::HAS_SCOPES;
        let families = SocketFamilies {
            internet: has_namespaces || rules.network,
            unix: guards_abstract_sockets && (has_namespaces || guards_socket_files),
        };
        Ok(Jail {
            namespaces: namespaces.transpose()?,
            landlock: (level != Level::Namespaces)
                .then(|| landlock::ruleset(rules, level, &launch.stdio[1..]))
                .transpose()?,
            seccomp: seccomp::filter(families, has_namespaces || landlock_version >= landlock::GUARDS_TRUNCATE)?,
        })
    }
}

fn get_or_make<T: Clone>(
    slot: &Mutex<Option<T>>,
    is_usable: impl FnOnce(&T) -> bool,
    make: impl FnOnce() -> Result<T, SandboxError>,
) -> Result<T, SandboxError> {
    let mut slot = slot.lock();
    let value = slot.take().filter(is_usable).map_or_else(make, Ok)?;
    Ok(slot.insert(value).clone())
}
