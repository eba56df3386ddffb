//! How strong a sandbox this machine can make.

use std::{fmt, sync::OnceLock};

use crate::{SandboxError, platform};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Namespaces, Landlock and seccomp.
    Full,
    /// Namespaces and seccomp, on a kernel without Landlock.
    Namespaces,
    /// Landlock and seccomp, where namespaces are refused.
    Landlock,
    /// The macOS sandbox.
    Seatbelt,
}

impl Level {
    /// The level that every confined command of this process runs at. The first call finds it by trying, which
    /// blocks for a few milliseconds and needs a tokio runtime.
    pub fn detect() -> Result<Self, SandboxError> {
        static DETECTED: OnceLock<Level> = OnceLock::new();
        static DETECTING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let _alone = DETECTING.lock();
        match DETECTED.get() {
            Some(&level) => Ok(level),
            None => platform::probe().map(|level| *DETECTED.get_or_init(|| level)),
        }
    }

    /// Whether a path inside a writable folder can be kept read-only. If not, it can only be watched.
    pub fn protects_nested_paths(self) -> bool {
        self != Self::Landlock
    }

    /// Whether commands with the network off have a loopback of their own.
    pub fn has_private_network(self) -> bool {
        matches!(self, Self::Full | Self::Namespaces)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "full",
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        })
    }
}
