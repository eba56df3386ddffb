//! The namespaces that a sandbox's commands share, held open by an init process.

use std::{
    ffi::c_char,
    fs, io, mem,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::Errno,
    net::{AddressFamily, SocketType},
    process::{Signal, getegid, geteuid, pidfd_send_signal},
    thread::{ThreadNameSpaceType as Namespace, move_into_thread_name_spaces},
};

use super::{
    port::Port,
    shadow::{During, Shadow, checked},
};
use crate::{Lifeline, SandboxError, Serve};

#[derive(Clone)]
pub(super) struct Enclave {
    init: Arc<OwnedFd>,
    pid: i32,
    port: Arc<Mutex<Option<Port>>>,
}

impl Enclave {
    pub(super) fn start(lifeline: &Lifeline) -> Result<Self, SandboxError> {
        let lifeline = lifeline.watched.as_raw_fd();
        let namespaces = libc::CLONE_NEWUSER | libc::CLONE_NEWPID | libc::CLONE_NEWNET | libc::CLONE_NEWIPC;
        let set_up = || {
            // SAFETY: this changes only init's own handlers. With the signal ignored, the kernel reaps its orphans.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
            raise_loopback().during("bring up a private loopback", c"").map(|()| lifeline)
        };
        // SAFETY: both functions make system calls and nothing else.
        let init = unsafe { Shadow::start(c"sandbox-init", namespaces, vec![lifeline], set_up, wait_for_the_end) }??;
        map_ids(init.pid).map_err(|source| SandboxError::Setup { step: "map user ids".into(), source })?;
        Ok(Self { init: init.pidfd, pid: init.pid, port: Arc::default() })
    }

    pub(super) fn open_port(&self, serve: Serve) -> Result<u16, SandboxError> {
        let mut slot = self.port.lock();
        let port = slot.take().map_or_else(|| Port::open(self, serve), Ok)?;
        Ok(slot.insert(port).number)
    }

    pub(super) fn is_alive(&self) -> bool {
        rustix::event::poll(&mut [PollFd::new(&self.init, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
    }

    /// Whether a process that has outlived its command lives on here. If that cannot be told, one may.
    pub(super) fn may_have_orphans(&self) -> bool {
        !fs::read(format!("/proc/{0}/task/{0}/children", self.pid)).is_ok_and(|children| children.is_empty())
    }

    pub(super) fn end(self) {
        pidfd_send_signal(&self.init, Signal::KILL).ok();
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.init.as_raw_fd()
    }

    /// Moves the calling shadow in. It is its children that get process ids from the enclave.
    pub(super) fn enter(&self, private_network: bool) -> Result<(), Errno> {
        let mut namespaces = Namespace::USER | Namespace::PROCESS_ID | Namespace::INTER_PROCESS_COMMUNICATION;
        namespaces.set(Namespace::NETWORK, private_network);
        move_into_thread_name_spaces(self.init.as_fd(), namespaces)
    }
}

fn wait_for_the_end(lifeline: RawFd, _report: BorrowedFd<'_>) {
    // SAFETY: init kept its copy of this descriptor.
    let lifeline = unsafe { BorrowedFd::borrow_raw(lifeline) };
    while rustix::io::read(lifeline, &mut [0]) == Err(Errno::INTR) {}
}

fn raise_loopback() -> Result<(), Errno> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: an `ifreq` is plain data, and this request only reads it.
    unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as c_char, b'o' as c_char);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as i16;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)).map(drop)
    }
}

/// Every id stays what it is. An ordinary user can map only their own; root maps all, to keep working on files
/// that belong to others.
fn map_ids(pid: i32) -> io::Result<()> {
    fs::write(format!("/proc/{pid}/setgroups"), "deny")?;
    for (file, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let write = |map: String| fs::write(format!("/proc/{pid}/{file}"), map);
        if !geteuid().is_root() || identity_map(file).and_then(write).is_err() {
            write(format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

fn identity_map(file: &str) -> io::Result<String> {
    let ours = fs::read_to_string(format!("/proc/self/{file}"))?;
    let ranges = ours.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, _, count] => Some(format!("{first} {first} {count}\n")),
        _ => None,
    });
    Ok(ranges.collect())
}
