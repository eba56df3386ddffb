//! The HTTP proxy through which sandboxed commands reach the hosts on an [`Allowlist`].
//!
//! [`serve`] speaks to the commands, and has a [`Gatekeeper`] open each connection. A [`Dialer`] is the gatekeeper that
//! goes by the list alone; one that also asks the user is built on it.

mod address;
mod allowlist;
mod dial;
mod presets;
mod refusal;
mod resolve;
mod server;
mod target;

pub use self::{
    address::is_public,
    allowlist::{Allowlist, BadEntry, Entry},
    dial::{Dialer, Link, Upstream},
    refusal::Refusal,
    resolve::{Resolver, SystemResolver},
    server::{Gatekeeper, serve},
    target::Target,
};
