//! A listener in an enclave's network that this process accepts from. A socket stays in the namespace that it was made
//! in, so nothing has to relay between the two.

use std::{
    cell::Cell,
    net::{Ipv4Addr, SocketAddrV4},
    os::fd::{FromRawFd, IntoRawFd, OwnedFd},
};

use rustix::{
    io::Errno,
    net::{self, AddressFamily, SocketFlags, SocketType},
    process::{self, Pid, WaitOptions},
};
use tokio::{net::TcpListener, task::AbortHandle};

use super::{
    enclave::Enclave,
    shadow::{self, During, Stack},
};
use crate::{SandboxError, Serve};

const BACKLOG: i32 = 1024;

/// Dropping it closes the listener, which would otherwise keep the namespace alive.
pub(super) struct Port {
    pub(super) number: u16,
    server: AbortHandle,
}

impl Port {
    pub(super) fn open(enclave: &Enclave, serve: Serve) -> Result<Self, SandboxError> {
        let listen = |socket| {
            net::bind(&socket, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0))?;
            net::listen(&socket, BACKLOG).map(|()| socket)
        };
        let socket = socket_in(enclave).and_then(listen).during("listen in the sandbox's network", c"")?;
        let listener = TcpListener::from_std(socket.into())?;
        Ok(Self { number: listener.local_addr()?.port(), server: tokio::spawn(serve(listener)).abort_handle() })
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// A process with threads cannot enter a user namespace, so a shadow that shares our descriptors does.
fn socket_in(enclave: &Enclave) -> Result<OwnedFd, Errno> {
    let made = Cell::new(Err(Errno::CHILD));
    let make = || {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket =
            enclave.enter(true).and_then(|()| net::socket_with(AddressFamily::INET, SocketType::STREAM, flags, None));
        made.set(socket.map(IntoRawFd::into_raw_fd));
        0
    };
    let (mut stack, mask) = (Stack::new(), shadow::block_signals(true));
    // SAFETY: `make` only makes system calls, and `CLONE_VFORK` holds this thread until the shadow has exited.
    let started = unsafe { shadow::clone(&mut stack, libc::CLONE_VFORK | libc::CLONE_FILES, &mut -1, &make) };
    if let Ok(pid @ Some(_)) = started.map(Pid::from_raw) {
        process::waitpid(pid, WaitOptions::empty()).ok();
    }
    shadow::restore_signals(&mask);
    // SAFETY: the shadow made this descriptor in our table, and gave it up.
    started.and(made.get()).map(|socket| unsafe { OwnedFd::from_raw_fd(socket) })
}
