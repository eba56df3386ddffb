//! A command's view of the file system: everything read-only, with the rules mounted on top.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::{CStr, CString},
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
};

use libc::{MOUNT_ATTR_NODEV as NO_DEVICES, MOUNT_ATTR_NOSUID as NO_SETUID, MOUNT_ATTR_RDONLY as READ_ONLY};
use rustix::{
    fs::{CWD, FileType, Mode, OFlags, ResolveFlags},
    io::Errno,
    mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags},
};

use super::{
    HARMLESS_DEVICES, SHARED_MEMORY,
    program::c_string,
    shadow::{During, Failure, checked},
};
use crate::{Access, Rules};

const SEALED: u64 = READ_ONLY | NO_DEVICES | NO_SETUID;

pub(super) struct Mounts {
    /// What is set on every existing mount.
    everything: u64,
    steps: Vec<(CString, Step)>,
}

enum Step {
    /// Shows `source` here. The copy is taken before anything changes, so that it can stay writable.
    Show { source: CString, attributes: u64, copy: Cell<Option<OwnedFd>> },
    /// Mounts a new file system here.
    Fresh { kind: &'static CStr, flags: MountFlags, options: &'static CStr },
    /// Makes a place, in a fresh file system, for something to be shown at.
    Make(FileType),
    /// Makes a fresh file system read-only, once its places are made.
    Seal,
    /// Covers this with a file that is only there by now.
    Cover(&'static CStr),
}

impl Mounts {
    pub(super) fn plan(rules: &Rules, host_sockets: Vec<PathBuf>) -> io::Result<Self> {
        let root_is_writable = rules.access(Path::new("/")) == Access::Write;
        let mut plan =
            Self { everything: if root_is_writable { SEALED & !READ_ONLY } else { SEALED }, steps: Vec::new() };
        plan.add_system()?;

        let mut paths: BTreeMap<&Path, Access> = rules.folders_to_pin().map(|folder| (folder, Access::Write)).collect();
        paths.extend(root_is_writable.then_some((Path::new("/sys"), Access::Read)));
        paths.extend(host_sockets.iter().map(|socket| (socket.as_path(), Access::Hidden)));
        paths.extend(rules.paths.iter().map(|(path, access)| (path.as_path(), *access)));
        let mut covered: Vec<&Path> = Vec::new();
        for (path, access) in paths.into_iter().filter(|(path, _)| path.parent().is_some()) {
            let Ok(entry) = path.symlink_metadata() else { continue };
            let is_in_cover = path.parent().is_some_and(|folder| rules.access(folder) == Access::Hidden);
            if is_in_cover && access == Access::Hidden {
                continue;
            }
            if is_in_cover || path.starts_with(SHARED_MEMORY) {
                plan.add_place(path, entry.is_dir(), rules)?;
            }
            match access {
                // A root under `/dev` is how the user grants a device, such as a GPU.
                Access::Write if path.starts_with("/dev") => plan.show(path, path, NO_SETUID)?,
                Access::Write => plan.show(path, path, NO_SETUID | NO_DEVICES)?,
                Access::Read => plan.show(path, path, SEALED)?,
                Access::Hidden if entry.is_dir() => {
                    plan.add(path, Step::Fresh { kind: c"tmpfs", flags: MountFlags::empty(), options: c"mode=111" })?;
                    covered.push(path);
                }
                // A device on a mount that allows none cannot be opened, even by root.
                Access::Hidden => plan.show(Path::new("/dev/null"), path, SEALED)?,
            }
        }
        covered.into_iter().try_for_each(|folder| plan.add(folder, Step::Seal))?;
        Ok(plan)
    }

    /// Harmless devices, and terminals, shared memory and processes that are the sandbox's own.
    fn add_system(&mut self) -> io::Result<()> {
        for device in HARMLESS_DEVICES.map(Path::new) {
            self.show(device, device, READ_ONLY | NO_SETUID)?;
        }
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        self.add(
            "/dev/pts",
            Step::Fresh { kind: c"devpts", flags: MountFlags::NOSUID, options: c"ptmxmode=666,mode=620" },
        )?;
        self.add("/dev/ptmx", Step::Cover(c"/dev/pts/ptmx"))?;
        self.add(SHARED_MEMORY, Step::Fresh { kind: c"tmpfs", flags, options: c"mode=1777" })?;
        self.add(
            "/proc",
            Step::Fresh { kind: c"proc", flags: flags | MountFlags::NOEXEC | MountFlags::RDONLY, options: c"" },
        )?;
        // Init is a shadow of this process, so its command line is ours.
        self.add("/proc/1/cmdline", Step::Cover(c"/dev/null"))
    }

    fn add_place(&mut self, path: &Path, is_folder: bool, rules: &Rules) -> io::Result<()> {
        let is_fresh = |folder: &&Path| rules.access(folder) == Access::Hidden || folder.starts_with(SHARED_MEMORY);
        let folders: Vec<&Path> = path.ancestors().skip(1).take_while(is_fresh).collect();
        folders.into_iter().rev().try_for_each(|folder| self.add(folder, Step::Make(FileType::Directory)))?;
        self.add(path, Step::Make(if is_folder { FileType::Directory } else { FileType::RegularFile }))
    }

    fn show(&mut self, source: &Path, path: &Path, attributes: u64) -> io::Result<()> {
        self.add(path, Step::Show { source: c_string(source)?, attributes, copy: Cell::new(None) })
    }

    fn add(&mut self, path: impl AsRef<Path>, step: Step) -> io::Result<()> {
        self.steps.push((c_string(path.as_ref())?, step));
        Ok(())
    }

    /// Runs in the command's process, before exec, and allocates nothing.
    pub(super) fn apply(&self) -> Result<(), Failure<'_>> {
        mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
            .during("detach from the host's mounts", c"")?;
        for (_, step) in &self.steps {
            if let Step::Show { source, attributes, copy } = step {
                unless_gone(copy_tree(source, *attributes).map(|tree| copy.set(Some(tree))))
                    .during("copy the mounts of", source)?;
            }
        }
        let root = open_without_symlinks(c"/").during("open", c"/")?;
        restrict(root.as_fd(), self.everything, true).during("make read-only", c"/")?;
        self.steps.iter().try_for_each(|(path, step)| unless_gone(step.apply(path)).during("mount", path))
    }
}

impl Drop for Step {
    /// A copy left here by a failed set-up is a descriptor of the command's process. Its number means nothing in ours.
    fn drop(&mut self) {
        if let Self::Show { copy, .. } = self {
            std::mem::forget(copy.take());
        }
    }
}

impl Step {
    fn apply(&self, path: &CStr) -> Result<(), Errno> {
        match self {
            Self::Show { copy, .. } => {
                let by_descriptor = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
                mount::move_mount(
                    copy.take().ok_or(Errno::NOENT)?,
                    c"",
                    open_without_symlinks(path)?,
                    c"",
                    by_descriptor,
                )
            }
            Self::Fresh { kind, flags, options } => mount::mount(*kind, path, *kind, *flags, *options),
            Self::Make(kind) => {
                let made = match kind {
                    FileType::Directory => rustix::fs::mkdir(path, Mode::from(0o755)),
                    _ => rustix::fs::mknodat(CWD, path, *kind, Mode::empty(), 0),
                };
                if made == Err(Errno::EXIST) { Ok(()) } else { made }
            }
            Self::Seal => restrict(open_without_symlinks(path)?.as_fd(), SEALED, false),
            Self::Cover(source) => mount::mount_bind(*source, path),
        }
    }
}

/// A path that has vanished since the plan was made needs no rule.
fn unless_gone(outcome: Result<(), Errno>) -> Result<(), Errno> {
    if outcome == Err(Errno::NOENT) { Ok(()) } else { outcome }
}

/// A symlink at the very end is opened itself, so that it can be pinned; one on the way is an error.
fn open_without_symlinks(path: &CStr) -> Result<OwnedFd, Errno> {
    rustix::fs::openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )
}

fn copy_tree(path: &CStr, attributes: u64) -> Result<OwnedFd, Errno> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let tree = mount::open_tree(open_without_symlinks(path)?, c"", flags)?;
    restrict(tree.as_fd(), attributes, true).map(|()| tree)
}

fn restrict(mount: BorrowedFd<'_>, attributes: u64, recursive: bool) -> Result<(), Errno> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the call only reads its arguments.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount.as_raw_fd(), c"".as_ptr(), flags, &change, size_of_val(&change))
    };
    checked(result).map(drop)
}
