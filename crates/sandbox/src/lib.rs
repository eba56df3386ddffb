//! Processes and terminals, confined by the kernel.
//!
//! A [`Confinement`] says what a command may touch, and a [`Sandbox`] starts commands under one. No command outlives
//! its sandbox, even if this process is killed. This is the only crate with `unsafe` code.

mod channel;
mod command;
mod error;
pub mod heap;
mod level;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;
mod seatbelt;

use std::{io, os::fd::OwnedFd, pin::Pin, sync::Arc};

pub use channel::Channel;
pub use command::{Child, Command, Process, Stdio};
pub use error::SandboxError;
pub use level::Level;
#[cfg(target_os = "linux")]
use linux as platform;
pub use policy::{Access, Confinement, Rules, Tripwire, Wishes, real_path};
#[cfg(not(target_os = "linux"))]
use portable as platform;
pub use seatbelt::SeatbeltProfile;

/// What accepts the connections to a sandbox's [port](Sandbox::open_port).
pub type Serve = Box<dyn FnOnce(tokio::net::TcpListener) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

/// The commands of one thread. They share a private loopback network and can see each other. Dropping the sandbox
/// ends them all.
#[derive(Default)]
pub struct Sandbox(Arc<platform::Launcher>);

impl Sandbox {
    /// Starts `command`. With a confinement that cannot be set up, the command does not run.
    pub async fn spawn(&self, command: Command, confinement: Option<Arc<Confinement>>) -> Result<Child, SandboxError> {
        let launcher = Arc::clone(&self.0);
        // Starting a process blocks for about a millisecond.
        let launch = tokio::task::spawn_blocking(move || {
            let confined =
                confinement.map(|policy| Level::detect().map(|level| (level, policy.rules()))).transpose()?;
            Child::start(command, |launch| launcher.launch(launch, confined))
        });
        launch.await.map_err(io::Error::from)?
    }

    /// The one port that leads out of the sandbox's private network, on each of its IPv4 loopback addresses. If it is
    /// not open yet, `serve` is started on it, and runs until the sandbox rests or is dropped.
    pub async fn open_port(&self, serve: Serve) -> Result<u16, SandboxError> {
        let launcher = Arc::clone(&self.0);
        let open = tokio::task::spawn_blocking(move || match Level::detect()? {
            level if level.has_private_network() => launcher.open_port(serve),
            level => Err(SandboxError::NoPrivateNetwork(level)),
        });
        open.await.map_err(io::Error::from)?
    }

    /// Gives back what the kernel holds for the sandbox, unless something still runs in it. The next command then
    /// takes a few milliseconds longer to start.
    pub fn rest(&self) {
        self.0.rest();
    }
}

/// A pipe that nobody writes to. It closes when its sandbox is dropped or this process dies, and whatever watches
/// over a command then ends that command.
struct Lifeline {
    watched: OwnedFd,
    _held: OwnedFd,
}

impl Lifeline {
    fn new() -> io::Result<Self> {
        io::pipe().map(|(watched, held)| Self { watched: watched.into(), _held: held.into() })
    }
}
