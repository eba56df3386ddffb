//! The Landlock ruleset for a set of rules.
//!
//! Landlock can only grant. Beside namespaces it backs up the mounts, and also covers pipes, devices and sockets,
//! which a read-only mount leaves open. Alone, it hides a path by granting everything around it.

use std::{
    fs, io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    path::Path,
    ptr,
};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::{
    fs::{FileType, Mode, OFlags},
    io::Errno,
};

use super::{HARMLESS_DEVICES, SHARED_MEMORY, shadow::checked};
use crate::{Access, Level, Rules, SandboxError};

pub(super) const GUARDS_TRUNCATE: i32 = 3;
pub(super) const HAS_SCOPES: i32 = 6;
pub(super) const GUARDS_SOCKET_FILES: i32 = 9;

/// The kernel's Landlock version, or zero if it has none.
pub(super) fn version() -> i32 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no ruleset and makes none.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0, ASK_FOR_VERSION) }.max(0) as i32
}

pub(super) fn enforce(ruleset: BorrowedFd<'_>) -> Result<(), Errno> {
    // SAFETY: the call takes two numbers.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) }).map(drop)
}

/// Whether something in `folder` is hidden, so that Landlock alone must grant its entries one by one.
pub(super) fn is_split(rules: &Rules, folder: &Path) -> bool {
    rules.paths.iter().any(|(path, access)| *access == Access::Hidden && path.starts_with(folder) && path.exists())
}

pub(super) fn ruleset(rules: &Rules, level: Level, outputs: &[OwnedFd]) -> Result<OwnedFd, SandboxError> {
    let setup_error = |source| SandboxError::Setup { step: "build the Landlock rules".into(), source };
    let ruleset = Builder::build(rules, level, outputs).map_err(io::Error::other).map_err(setup_error)?;
    Option::from(ruleset).ok_or_else(|| setup_error(io::ErrorKind::Unsupported.into()))
}

struct Builder<'a> {
    ruleset: RulesetCreated,
    rules: &'a Rules,
    read: BitFlags<AccessFs>,
    write: BitFlags<AccessFs>,
}

impl<'a> Builder<'a> {
    fn build(rules: &'a Rules, level: Level, outputs: &[OwnedFd]) -> Result<RulesetCreated, RulesetError> {
        let is_alone = level == Level::Landlock;
        let (all, read) = (AccessFs::from_all(ABI::V9), AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir);
        // In a PID namespace there is only the thread's own to signal, and a later command may stop an earlier one.
        let scopes =
            if is_alone { Scope::AbstractUnixSocket | Scope::Signal } else { Scope::AbstractUnixSocket.into() };
        let mut ruleset = Ruleset::default().handle_access(all)?;
        if is_alone || rules.network {
            ruleset = ruleset.scope(scopes)?;
        }
        // Without mounts to cover the host's sockets, a command may connect only to those that it made itself.
        let write = if is_alone { all & !AccessFs::ResolveUnix } else { all };
        let mut builder = Self { ruleset: ruleset.create()?, rules, read, write };

        if is_alone {
            builder.grant(Path::new("/"), AccessFs::ReadDir.into())?;
            HARMLESS_DEVICES
                .iter()
                .chain([&SHARED_MEMORY])
                .try_for_each(|path| builder.grant(Path::new(path), write))?;
            builder.grant_around_hidden(Path::new("/"))?;
            rules.paths.keys().try_for_each(|path| builder.grant_around_hidden(path))?;
        } else {
            builder.grant(Path::new("/"), read)?;
            // The mounts decide which devices there are.
            builder.grant(Path::new("/dev"), write)?;
            let roots = rules.paths.iter().filter(|(_, access)| **access == Access::Write);
            roots.map(|(root, _)| root).try_for_each(|root| builder.grant(root, write))?;
        }
        // Writing to `/dev/stdout` opens the terminal or file behind it anew. Pipes need no rule.
        for output in outputs {
            let kind = rustix::fs::fstat(output).map(|status| FileType::from_raw_mode(status.st_mode));
            if let Ok(FileType::CharacterDevice | FileType::RegularFile) = kind {
                builder.grant_open(output, write).ok();
            }
        }
        Ok(builder.ruleset)
    }

    fn grant_around_hidden(&mut self, path: &Path) -> Result<(), RulesetError> {
        let rights = match self.rules.access(path) {
            Access::Hidden => return Ok(()),
            Access::Read => self.read,
            Access::Write => self.write,
        };
        if path != Path::new("/") && !is_split(self.rules, path) {
            return self.grant(path, rights);
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut entries = entries.filter(|entry| entry != Path::new("/dev"));
        entries.try_for_each(|entry| self.grant_around_hidden(&entry))
    }

    /// A symlink is not followed: what it points to has a rule of its own, or should have none.
    fn grant(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        match rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
            Ok(file) => self.grant_open(file, rights),
            Err(_) => Ok(()),
        }
    }

    fn grant_open(&mut self, file: impl AsFd, rights: BitFlags<AccessFs>) -> Result<(), RulesetError> {
        (&mut self.ruleset).add_rule(PathBeneath::new(file, rights)).map(drop)
    }
}
