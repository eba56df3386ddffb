//! Where a command wants to connect to, in one spelling.

use std::{fmt, net::IpAddr};

use url::Host;

const MAX_NAME_BYTES: usize = 253;

/// Its text is plain ASCII, so it is safe to show anywhere, and a look-alike letter shows as punycode.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Target {
    /// `None` unless `host` is a name, an IPv4 address or an IPv6 address in brackets.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: parse_host(host)?, port }).filter(|_| port != 0)
    }

    pub fn host(&self) -> String {
        self.host.to_string()
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        address_of(&self.host)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Reads it as a URL's host is read, so that `2130706433` and `0x7f.1` are addresses and not names.
pub(crate) fn parse_host(text: &str) -> Option<Host> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    Host::parse(text.strip_suffix('.').unwrap_or(text)).ok().filter(|host| match host {
        Host::Domain(name) => name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label),
        Host::Ipv4(_) | Host::Ipv6(_) => true,
    })
}

pub(crate) fn address_of(host: &Host) -> Option<IpAddr> {
    match *host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}
