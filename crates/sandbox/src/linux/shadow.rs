//! Shadows: child processes that share this process's memory and never exec.
//!
//! A fork would copy the page tables, at a cost that grows with the server. A shadow copies nothing, but it runs
//! beside our threads with none of a thread's support. Its code must not allocate, lock, panic or use thread-local
//! storage. `errno` is thread-local, so libc may be called only during set-up, while the thread that the shadow
//! borrowed its storage from is waiting. After that, system calls are made directly, mostly by rustix.

use std::{
    cell::Cell,
    ffi::{CStr, c_int, c_long, c_void},
    io::{self, PipeReader},
    mem::{self, ManuallyDrop, MaybeUninit},
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd},
    ptr,
    sync::Arc,
};

use rustix::{
    io::Errno,
    process::{WaitId, WaitIdOptions},
};
use tokio::io::{Interest, unix::AsyncFd};

use crate::SandboxError;

/// Pages that are never touched cost nothing, and nothing here recurses.
const STACK_BYTES: usize = 128 << 10;

/// A step of set-up that failed, in a form that needs no allocation.
#[derive(Clone, Copy)]
pub(super) struct Failure<'a> {
    pub(super) step: &'static str,
    pub(super) path: &'a CStr,
    pub(super) errno: Errno,
}

pub(super) trait During<T> {
    /// Names the step, as in "cannot {step} {path}".
    fn during<'a>(self, step: &'static str, path: &'a CStr) -> Result<T, Failure<'a>>;
}

impl<T> During<T> for Result<T, Errno> {
    fn during<'a>(self, step: &'static str, path: &'a CStr) -> Result<T, Failure<'a>> {
        self.map_err(|errno| Failure { step, path, errno })
    }
}

impl From<Failure<'_>> for SandboxError {
    fn from(Failure { step, path, errno }: Failure<'_>) -> Self {
        Self::Setup { step: format!("{step} {}", path.to_string_lossy()).trim_end().into(), source: errno.into() }
    }
}

/// The result of a libc call.
pub(super) fn checked(result: impl Into<c_long>) -> Result<c_long, Errno> {
    match result.into() {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)),
        value => Ok(value),
    }
}

pub(super) struct Stack(Box<[MaybeUninit<u128>]>);

impl Stack {
    pub(super) fn new() -> Self {
        Self(Box::new_uninit_slice(STACK_BYTES / size_of::<u128>()))
    }
}

/// Runs `body` in a new process that shares our memory. Returns its id.
///
/// # Safety
/// `body` must keep to the rules in this module's description. It and `stack` must stay valid while they are in use.
pub(super) unsafe fn clone<F: Fn() -> c_int>(
    stack: &mut Stack,
    flags: c_int,
    pidfd: &mut RawFd,
    body: &F,
) -> Result<i32, Errno> {
    extern "C" fn enter<F: Fn() -> c_int>(body: *mut c_void) -> c_int {
        // SAFETY: this is the `body` that `clone` was given.
        unsafe { (*body.cast::<F>())() }
    }
    let (top, flags) = (stack.0.as_mut_ptr_range().end.cast(), flags | libc::CLONE_VM | libc::SIGCHLD);
    // SAFETY: the caller vouches for the body and the stack, whose top is aligned to 16 bytes.
    checked(unsafe { libc::clone(enter::<F>, top, flags, ptr::from_ref(body).cast_mut().cast(), ptr::from_mut(pidfd)) })
        .map(|pid| pid as i32)
}

/// Blocks every signal in this thread, or none, and returns the mask that it had.
pub(super) fn block_signals(all: bool) -> libc::sigset_t {
    // SAFETY: both sets are plain data, and are filled before they are read.
    unsafe {
        let (mut new, mut old) = (mem::zeroed(), mem::zeroed());
        if all {
            libc::sigfillset(&mut new)
        } else {
            libc::sigemptyset(&mut new)
        };
        libc::pthread_sigmask(libc::SIG_SETMASK, &new, &mut old);
        old
    }
}

pub(super) fn restore_signals(mask: &libc::sigset_t) {
    // SAFETY: the call only reads the mask.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

pub(super) struct Shadow {
    pub(super) pid: i32,
    pub(super) pidfd: Arc<OwnedFd>,
    /// What the shadow has to tell.
    pub(super) report: PipeReader,
}

impl Shadow {
    /// Starts a shadow that has only the descriptors in `keep`, and returns once its `set_up` has run. The shadow
    /// then runs `serve`, with its end of the report pipe. It is reaped when that returns.
    ///
    /// # Safety
    /// Both functions must keep to the rules in this module's description, and `T` must not point to anything.
    pub(super) unsafe fn start<'a, T>(
        name: &'static CStr,
        namespaces: c_int,
        mut keep: Vec<RawFd>,
        set_up: impl Fn() -> Result<T, Failure<'a>>,
        serve: fn(T, BorrowedFd<'_>),
    ) -> Result<Result<Self, Failure<'a>>, SandboxError> {
        let (report, far_end) = io::pipe()?;
        let far_fd = far_end.as_raw_fd();
        keep.push(far_fd);
        keep.sort_unstable();
        // The shadow runs only while this thread waits for it, so a `Cell` is enough.
        let outcome = Cell::new(Err(Failure { step: "start a helper process", path: c"", errno: Errno::CHILD }));
        let body = || {
            // SAFETY: the shadow has its own copy of this descriptor, and never closes it.
            let (report, serve) = (unsafe { BorrowedFd::borrow_raw(far_fd) }, serve);
            rustix::thread::set_name(name).ok();
            // A signal to our process group must not take away the one process that cleans up after us.
            rustix::process::setsid().ok();
            let state = close_all_but(&keep).during("close inherited files", c"").and_then(|()| set_up());
            outcome.set(state.as_ref().map(drop).map_err(|failure| *failure));
            // From here on the starting thread runs again, and all that this closure borrowed may be gone.
            rustix::io::write(report, &[0]).ok();
            state.map_or(1, |state| {
                serve(state, report);
                0
            })
        };

        let (mut stack, mut pidfd) = (Stack::new(), -1);
        // Our signal handlers must never run in a shadow. It inherits this mask, and keeps it.
        let mask = block_signals(true);
        // SAFETY: the body is waited for below, and the stack is kept until the shadow has exited.
        let started = unsafe { clone(&mut stack, namespaces | libc::CLONE_PIDFD, &mut pidfd, &body) };
        if started.is_ok() {
            // SAFETY: `far_end` is ours to close. Going through rustix leaves `errno` to the shadow.
            unsafe { rustix::io::close(far_end.into_raw_fd()) };
            while rustix::io::read(&report, &mut [0]) == Err(Errno::INTR) {}
        }
        restore_signals(&mask);
        let pid = started.during(if namespaces == 0 { "start a process" } else { "create namespaces" }, c"")?;

        // SAFETY: the kernel has just made this descriptor for us.
        let pidfd = Arc::new(unsafe { OwnedFd::from_raw_fd(pidfd) });
        tokio::spawn(reap(Arc::clone(&pidfd), ManuallyDrop::new(stack)));
        Ok(outcome.get().map(|()| Self { pid, pidfd, report }))
    }
}

/// Frees the stack once the shadow has exited. If the runtime stops first, the stack is leaked, for it is in use.
async fn reap(pidfd: Arc<OwnedFd>, stack: ManuallyDrop<Stack>) -> io::Result<()> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is shared.
    let pidfd = unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?;
    let _exited = pidfd.readable().await?;
    drop(ManuallyDrop::into_inner(stack));
    rustix::process::waitid(WaitId::PidFd(pidfd.as_fd()), WaitIdOptions::EXITED)?;
    Ok(())
}

/// `keep` is sorted.
fn close_all_but(keep: &[RawFd]) -> Result<(), Errno> {
    let mut first = 0;
    for kept in keep.iter().map(|&fd| fd as u32).chain([u32::MAX]) {
        if kept > first {
            // SAFETY: the shadow's descriptors are copies, and nothing in it uses these.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, kept - 1, 0) })?;
        }
        first = kept.saturating_add(1);
    }
    Ok(())
}
