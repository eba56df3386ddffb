//! Our end of a pipe or a terminal.

use std::{io, os::fd::OwnedFd};

use latigo_protocol::TerminalSize;
use rustix::{io::Errno, termios::Winsize};
use tokio::io::{Interest, unix::AsyncFd};

#[derive(Debug)]
pub struct Channel(AsyncFd<OwnedFd>);

impl Channel {
    #[allow(unsafe_code)]
    pub(crate) fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        let fd = fd.into();
        rustix::io::ioctl_fionbio(&fd, true)?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is owned.
        Ok(Self(unsafe { AsyncFd::register(fd) }?))
    }

    /// Waits for bytes and appends them, up to the spare capacity of `buffer`. Zero means the end.
    pub async fn read(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.async_io(Interest::READABLE, |_| self.read_now(buffer)).await
    }

    /// As [`Self::read`], but fails with `WouldBlock` instead of waiting.
    pub fn read_now(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        match rustix::io::read(&self.0, rustix::buffer::spare_capacity(buffer)) {
            // This is how a terminal says that nobody has its other end.
            Err(Errno::IO) => Ok(0),
            outcome => Ok(outcome?),
        }
    }

    /// Lets a busy writer get further ahead of the reader, if this is a pipe and the system allows it.
    pub fn widen(&self) {
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&self.0, 256 << 10).ok();
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.0.writable().await?;
            // A terminal that nobody reads any more stays both ready and full.
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|_| self.write_now(bytes)) {
                bytes = &bytes[written?..];
            }
        }
        Ok(())
    }

    fn write_now(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(&self.0, bytes)?)
    }

    /// Fails unless this is a terminal.
    pub fn resize(&self, size: TerminalSize) -> io::Result<()> {
        let size = Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(rustix::termios::tcsetwinsize(&self.0, size)?)
    }
}
