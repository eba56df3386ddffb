//! The keeper starts one command, reports its exit, and ends it on request or when the lifeline closes.
//!
//! It stays outside the command's PID namespace, where the command can neither see nor signal it.

use std::{
    cell::{Cell, RefCell},
    mem::{self, MaybeUninit},
    os::fd::{AsRawFd, BorrowedFd, IntoRawFd, RawFd},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{Mode, OFlags, RawDir, SeekFrom},
    io::Errno,
    process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions},
    thread::{self, UnshareFlags},
};

use super::{
    program::{Namespaces, Program},
    shadow::{self, During, Failure, Shadow, Stack, checked},
};
use crate::{Lifeline, SandboxError, command::KILLED};

/// Sent to a keeper, this ends its command.
pub(super) const ORDER_TO_END: Signal = Signal::USR1;

const ROUND: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };
/// A command has a quarter of a second between SIGTERM and SIGKILL, to remove its lock files.
const ROUNDS_OF_GRACE: u32 = 50;
/// What still lives by then is stuck in the kernel.
const LAST_ROUND: u32 = 300;

/// Returns once the command is running.
pub(super) fn start(program: &Program<'_>, lifeline: &Lifeline) -> Result<Shadow, SandboxError> {
    let (lifeline, borrowed) = (lifeline.watched.as_raw_fd(), program.descriptors());
    let stack = RefCell::new(Stack::new());
    let set_up = || {
        let keeper = Keeper::start(program, &mut stack.borrow_mut(), lifeline);
        // SAFETY: these are the keeper's own copies. While it holds them, the command's output cannot end.
        borrowed.iter().for_each(|&fd| unsafe { rustix::io::close(fd) });
        keeper
    };
    let keep = borrowed.iter().copied().chain([lifeline]).collect();
    // SAFETY: the keeper makes system calls and nothing else, and a `Keeper` holds no pointer.
    let keeper = unsafe { Shadow::start(c"sandbox-keeper", 0, keep, set_up, Keeper::serve) }?;
    keeper.map_err(|failure| program.explain(failure))
}

struct Keeper {
    /// The command's main process, until it is reaped. Its id is also that of its session.
    leader: Option<Pid>,
    exit_code: Option<u8>,
    lifeline: RawFd,
    child_signals: RawFd,
    orders: RawFd,
    /// The `/proc` of the world outside, which the command's mounts cover up.
    processes: Option<RawFd>,
}

impl Keeper {
    fn start<'a>(program: &'a Program<'_>, stack: &mut Stack, lifeline: RawFd) -> Result<Self, Failure<'a>> {
        let processes = rustix::fs::open(c"/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok();
        let child_signals = watch_children().during("watch over the command", c"")?;
        let orders = watch_for(ORDER_TO_END).during("watch over the command", c"")?;
        if let Some(Namespaces { enclave, private_network, .. }) = program.namespaces() {
            enclave.enter(*private_network).during("join the sandbox's namespaces", c"")?;
            // The keeper holds the mounts too, so that their slow teardown comes after the exit has been reported.
            // SAFETY: no descriptor table is unshared.
            unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS) }.during("create a mount namespace", c"")?;
        }
        let failure = Cell::new(None);
        let execute = || {
            failure.set(program.execute().err());
            127
        };
        // SAFETY: `CLONE_VFORK` holds this process until the child has left its stack, by exec or by exit.
        let pid =
            unsafe { shadow::clone(stack, libc::CLONE_VFORK, &mut -1, &execute) }.during("start a process", c"")?;
        if let Some(failure) = failure.get() {
            process::wait(WaitOptions::empty()).ok();
            return Err(failure);
        }
        let processes = processes.map(IntoRawFd::into_raw_fd);
        Ok(Self { leader: Pid::from_raw(pid), exit_code: None, lifeline, child_signals, orders, processes })
    }

    fn serve(mut self, report: BorrowedFd<'_>) {
        let mut has_children = true;
        while has_children {
            let watched = [self.child_signals, self.lifeline, self.orders];
            let mut events = watched.map(|fd| PollFd::from_borrowed_fd(borrow(fd), PollFlags::IN));
            poll(&mut events, None).ok();
            let must_end = events[1..].iter().any(|event| !event.revents().is_empty());
            if must_end {
                self.end_everything();
            }
            has_children = self.reap() && !must_end;
            if let Some(code) = self.exit_code.take() {
                rustix::io::write(report, &[code]).ok();
            }
        }
    }

    /// Collects every child that has exited. Returns whether any is left.
    fn reap(&mut self) -> bool {
        rustix::io::read(borrow(self.child_signals), &mut [0; size_of::<libc::signalfd_siginfo>()]).ok();
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if Some(pid) == self.leader => {
                    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                    (self.leader, self.exit_code) = (None, Some(code.map_or(KILLED, |code| code as u8)));
                }
                Ok(Some(_)) => {}
                outcome => return outcome.is_ok(),
            }
        }
    }

    /// Goes round until nothing is left, since a dying parent hands its children to us.
    fn end_everything(&mut self) {
        let session = self.leader;
        for round in 0..LAST_ROUND {
            let signal = match round {
                0 => Signal::TERM,
                1..ROUNDS_OF_GRACE => Signal::CONT,
                _ => Signal::KILL,
            };
            self.reap();
            if self.signal_all(session, signal) == 0 {
                break;
            }
            poll(&mut [PollFd::from_borrowed_fd(borrow(self.child_signals), PollFlags::IN)], Some(&ROUND)).ok();
        }
    }

    /// Signals the command's session, which spans its process groups, and our own children. Returns their number.
    fn signal_all(&self, session: Option<Pid>, signal: Signal) -> usize {
        let Some(processes) = self.processes.map(borrow) else {
            return session.is_some_and(|group| process::kill_process_group(group, signal).is_ok()).into();
        };
        let is_ours = |pid: Pid| {
            let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            session.is_some_and(|session| session_of(pid) == session.as_raw_nonzero().get())
                || process::waitid(WaitId::Pid(pid), without_reaping).is_ok()
        };
        rustix::fs::seek(processes, SeekFrom::Start(0)).ok();
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut entries = RawDir::new(processes, &mut buffer);
        let mut count = 0;
        while let Some(Ok(entry)) = entries.next() {
            let pid = entry.file_name().to_str().ok().and_then(|name| Pid::from_raw(name.parse().ok()?));
            count += usize::from(pid.is_some_and(|pid| is_ours(pid) && process::kill_process(pid, signal).is_ok()));
        }
        count
    }
}

/// rustix's `getsid` assumes that the answer is never zero, and for a kernel thread it is.
fn session_of(pid: Pid) -> i32 {
    // SAFETY: this call takes and returns a number.
    unsafe { syscalls::raw_syscall!(syscalls::Sysno::getsid, pid.as_raw_nonzero().get()) as i32 }
}

fn borrow(fd: RawFd) -> BorrowedFd<'static> {
    // SAFETY: the keeper closes none of its descriptors once it is serving.
    unsafe { BorrowedFd::borrow_raw(fd) }
}

/// Makes the keeper the heir of orphans, and returns a descriptor that is readable when a child has exited.
fn watch_children() -> Result<RawFd, Errno> {
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: the keeper has its own copy of the handlers.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    watch_for(Signal::CHILD)
}

/// A descriptor that is readable while `signal` is pending. A shadow has every signal blocked.
fn watch_for(signal: Signal) -> Result<RawFd, Errno> {
    // SAFETY: the set is plain data.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, signal.as_raw());
        checked(libc::signalfd(-1, &signals, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK)).map(|fd| fd as RawFd)
    }
}
