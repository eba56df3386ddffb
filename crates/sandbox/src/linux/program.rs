//! The last steps before a command runs: a fresh process confines itself, and becomes the command.

use std::{
    convert::Infallible,
    ffi::{CString, OsStr, OsString, c_char},
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd, RawFd},
        unix::ffi::OsStrExt,
    },
    ptr,
};

use rustix::{
    io::Errno,
    process::{self, Signal},
    thread::{self, CapabilitySet},
};
use seccompiler::BpfProgram;

use super::{
    enclave::Enclave,
    landlock,
    mounts::Mounts,
    seccomp,
    shadow::{self, During, Failure, checked},
};
use crate::{SandboxError, Stdio, command::Launch};

/// What root keeps, to go on working with files that belong to other users. None of it lifts a sandbox rule.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);

const ENTER: &str = "enter";
const EXECUTE: &str = "execute";

/// Everything that confines one command, made ready before any process starts.
pub(super) struct Jail {
    pub(super) namespaces: Option<Namespaces>,
    pub(super) landlock: Option<OwnedFd>,
    pub(super) seccomp: BpfProgram,
}

pub(super) struct Namespaces {
    pub(super) enclave: Enclave,
    pub(super) private_network: bool,
    pub(super) mounts: Mounts,
}

/// A command in the form that system calls take.
pub(super) struct Program<'a> {
    launch: &'a Launch,
    jail: Option<&'a Jail>,
    path: CString,
    cwd: CString,
    argv: StringArray,
    envp: StringArray,
}

struct StringArray {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

pub(super) fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    CString::new(text.as_ref().as_bytes())
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidInput, "it holds a NUL character"))
}

impl StringArray {
    fn new(texts: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let strings = texts.map(c_string).collect::<io::Result<Vec<_>>>()?;
        Ok(Self {
            pointers: strings.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect(),
            _strings: strings,
        })
    }
}

impl<'a> Program<'a> {
    pub(super) fn new(launch: &'a Launch, jail: Option<&'a Jail>) -> io::Result<Self> {
        let command = &launch.command;
        let assignments =
            command.variables.iter().map(|(name, value)| OsString::from_iter([name, OsStr::new("="), value]));
        Ok(Self {
            launch,
            jail,
            path: c_string(&launch.program)?,
            cwd: c_string(&command.cwd)?,
            argv: StringArray::new(command.argv.iter())?,
            envp: StringArray::new(assignments)?,
        })
    }

    /// The descriptors that starting this program needs.
    pub(super) fn descriptors(&self) -> Vec<RawFd> {
        let ruleset = self.jail.and_then(|jail| jail.landlock.as_ref());
        let enclave = self.namespaces().map(|namespaces| namespaces.enclave.descriptor());
        self.launch.stdio.iter().chain(ruleset).map(AsRawFd::as_raw_fd).chain(enclave).collect()
    }

    pub(super) fn explain(&self, failure: Failure<'_>) -> SandboxError {
        let source = failure.errno.into();
        match failure.step {
            ENTER => SandboxError::WorkingDirectory { path: self.launch.command.cwd.clone(), source },
            EXECUTE => SandboxError::Program { program: self.launch.program.clone(), source },
            _ => failure.into(),
        }
    }

    pub(super) fn namespaces(&self) -> Option<&Namespaces> {
        self.jail?.namespaces.as_ref()
    }

    /// Confines the calling process and turns it into the command.
    pub(super) fn execute(&self) -> Result<Infallible, Failure<'_>> {
        process::setsid().during("start a session", c"")?;
        self.connect_stdio().during("connect input and output", c"")?;
        if let Some(namespaces) = self.namespaces() {
            namespaces.mounts.apply()?;
        }
        process::chdir(&self.cwd).during(ENTER, c"")?;
        if let Some(jail) = self.jail {
            thread::set_no_new_privs(true).during("give up privileges", c"")?;
            drop_capabilities(jail.namespaces.is_some()).during("drop capabilities", c"")?;
            jail.landlock
                .iter()
                .try_for_each(|ruleset| landlock::enforce(ruleset.as_fd()))
                .during("apply Landlock", c"")?;
            seccomp::enforce(&jail.seccomp).during("apply seccomp", c"")?;
        }
        process::set_parent_process_death_signal(Some(Signal::KILL)).during("follow its keeper", c"")?;
        for signal in 1..=64 {
            // SAFETY: this process has its own copy of the handlers.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        shadow::block_signals(false);
        // SAFETY: both arrays end in a null pointer, and outlive the call.
        let failed = checked(unsafe {
            libc::execve(self.path.as_ptr(), self.argv.pointers.as_ptr(), self.envp.pointers.as_ptr())
        });
        failed.and(Err(Errno::NOEXEC)).during(EXECUTE, c"")
    }

    fn connect_stdio(&self) -> Result<(), Errno> {
        let [stdin, stdout, stderr] = &self.launch.stdio;
        rustix::stdio::dup2_stdin(stdin)?;
        rustix::stdio::dup2_stdout(stdout)?;
        rustix::stdio::dup2_stderr(stderr)?;
        match self.launch.command.stdio {
            Stdio::Terminal(_) => process::ioctl_tiocsctty(stdin),
            _ => Ok(()),
        }
    }
}

fn drop_capabilities(in_namespace: bool) -> Result<(), Errno> {
    if in_namespace {
        // Until exec this process shares our memory, and its capabilities are what keep other commands from tracing
        // it. So only the bounding set shrinks now, and exec takes the rest.
        let dropped = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
        let mut dropped = dropped.filter(|capability| !KEPT_CAPABILITIES.contains(*capability));
        return match dropped.try_for_each(thread::remove_capability_from_bounding_set) {
            Err(Errno::INVAL) => Ok(()), // past the last capability that this kernel has
            outcome => outcome,
        };
    }
    let mut sets = thread::capabilities(None)?;
    sets.permitted &= KEPT_CAPABILITIES;
    sets.effective &= KEPT_CAPABILITIES;
    sets.inheritable = CapabilitySet::empty();
    thread::set_capabilities(None, sets)
}
