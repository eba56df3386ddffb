//! Our end of a pipe or a terminal.

use std::{
    io::{self, ErrorKind},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::Duration,
};

use latigo_protocol::TerminalSize;
use rustix::{io::Errno, termios::Winsize};
use tokio::io::{Interest, Ready, unix::AsyncFd};

const UNWATCHED_WAIT: Duration = Duration::from_millis(10);

/// The runtime watches it only while someone waits. Otherwise each write at the other end would wake a thread.
#[derive(Debug)]
pub struct Channel(OwnedFd);

impl Channel {
    pub(crate) fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        let fd = fd.into();
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok(Self(fd))
    }

    /// Waits for bytes and appends them, up to the spare capacity of `buffer`. Zero means the end.
    pub async fn read(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        tokio::task::coop::consume_budget().await;
        loop {
            match self.read_now(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    ready(self.0.as_fd(), Interest::READABLE).await?
                }
                outcome => return outcome,
            };
        }
    }

    /// As [`Self::read`], but fails with `WouldBlock` instead of waiting.
    pub fn read_now(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        match rustix::io::read(&self.0, rustix::buffer::spare_capacity(buffer)) {
            // This is how a terminal says that nobody has its other end.
            Err(Errno::IO) => Ok(0),
            outcome => Ok(outcome?),
        }
    }

    /// Lets the writer get this far ahead of the reader. Returns whether that worked, which takes a pipe on Linux.
    pub fn widen(&self, _bytes: usize) -> bool {
        cfg_select! {
            target_os = "linux" => { rustix::pipe::fcntl_setpipe_size(&self.0, _bytes).is_ok() }
            _ => { false }
        }
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match rustix::io::write(&self.0, bytes) {
                Err(Errno::AGAIN) => self.room().await?,
                written => bytes = &bytes[written?..],
            }
        }
        Ok(())
    }

    async fn room(&self) -> io::Result<()> {
        // A terminal's reader may be waiting on this descriptor, and none can be watched twice.
        let copy = self.0.try_clone()?;
        // A terminal that nobody reads any more stays both ready and full.
        let is_closed = ready(copy.as_fd(), Interest::WRITABLE).await?.is_write_closed();
        if is_closed { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }

    /// Fails unless this is a terminal.
    pub fn resize(&self, size: TerminalSize) -> io::Result<()> {
        let size = Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(rustix::termios::tcsetwinsize(&self.0, size)?)
    }
}

#[allow(unsafe_code)]
async fn ready(fd: BorrowedFd<'_>, interest: Interest) -> io::Result<Ready> {
    // SAFETY: a `BorrowedFd` stays open, and the same, for as long as it is borrowed.
    match unsafe { AsyncFd::register_with_interest(fd, interest) } {
        Ok(watched) => Ok(watched.ready(interest).await?.ready()),
        // A kernel that has no room for another watch must not make a living command seem to have ended.
        Err(_) => {
            tokio::time::sleep(UNWATCHED_WAIT).await;
            Ok(Ready::EMPTY)
        }
    }
}
