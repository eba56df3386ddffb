//! The list of hosts, and the two questions that it answers: may this be asked for, and may this be dialled.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;
use url::Host;

use crate::{
    Target, is_public,
    presets::PRESETS,
    target::{address_of, parse_host},
};

const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Debug, Clone, Default)]
pub struct Allowlist(Vec<Rule>);

/// One element of the list as the user writes it: a pattern, or a preset that stands for several.
#[derive(Debug, Clone)]
pub struct Entry(Vec<Rule>);

#[derive(Debug, thiserror::Error)]
pub enum BadEntry {
    #[error("there is no preset {0:?}; the presets are {presets}", presets = PRESETS.map(|(name, _)| name).join(", "))]
    Preset(String),
    #[error("{0:?} has no valid port; write a number from 1 to 65535, or `*`")]
    Port(String),
    #[error(
        "{0:?} is not a host; write a name, `*.` or `**.` and a name, an address or a range, with no scheme or path"
    )]
    Host(String),
}

#[derive(Debug, Clone)]
struct Rule {
    text: String,
    hosts: Hosts,
    ports: Ports,
}

#[derive(Debug, Clone)]
enum Hosts {
    Any,
    Name(String),
    Below { name: String, and_itself: bool },
    Range(IpNet),
}

#[derive(Debug, Clone, Copy)]
enum Ports {
    Web,
    One(u16),
    Any,
}

impl Allowlist {
    /// Whether a command may ask for `target` without an approval.
    pub fn lists(&self, target: &Target) -> bool {
        self.on_port(target.port).any(|hosts| match (hosts, &target.host) {
            (Hosts::Any, _) => true,
            (Hosts::Name(name), Host::Domain(asked)) => name == asked,
            (Hosts::Below { name, and_itself }, Host::Domain(asked)) => {
                asked.strip_suffix(name).is_some_and(|rest| rest.ends_with('.') || *and_itself && rest.is_empty())
            }
            (Hosts::Range(range), _) => target.address().is_some_and(|address| range.contains(&address)),
            _ => false,
        })
    }

    /// Whether an allowed name may lead here. No name, wildcard or approval opens an address that is not public.
    pub fn may_dial(&self, address: IpAddr, port: u16) -> bool {
        let is_it = |hosts: &Hosts| matches!(hosts, Hosts::Range(range) if range.contains(&address.to_canonical()));
        is_public(address) || self.on_port(port).any(is_it)
    }

    fn on_port(&self, port: u16) -> impl Iterator<Item = &Hosts> {
        let covers = move |rule: &&Rule| match rule.ports {
            Ports::Web => WEB_PORTS.contains(&port),
            Ports::One(only) => only == port,
            Ports::Any => true,
        };
        self.0.iter().filter(covers).map(|rule| &rule.hosts)
    }
}

impl FromIterator<Entry> for Allowlist {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self(entries.into_iter().flat_map(|entry| entry.0).collect())
    }
}

/// Every pattern, with the presets spelt out.
impl fmt::Display for Allowlist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let patterns: Vec<&str> = self.0.iter().map(|rule| rule.text.as_str()).collect();
        if patterns.is_empty() { f.write_str("no host") } else { f.write_str(&patterns.join(", ")) }
    }
}

impl FromStr for Entry {
    type Err = BadEntry;

    fn from_str(text: &str) -> Result<Self, BadEntry> {
        let patterns = match PRESETS.iter().find(|(name, _)| *name == text) {
            Some((_, patterns)) => *patterns,
            None if text.starts_with('@') => return Err(BadEntry::Preset(text.into())),
            None => &[text],
        };
        patterns.iter().map(|pattern| Rule::parse(pattern)).collect::<Result<_, _>>().map(Self)
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, BadEntry> {
        // The colons of an IPv6 address that has no brackets are all its own.
        let with_port = text.rsplit_once(':').filter(|(host, _)| host.ends_with(']') || !host.contains(':'));
        let (hosts, port) = with_port.map_or((text, None), |(hosts, port)| (hosts, Some(port)));
        let hosts = Hosts::parse(hosts).filter(|_| !text.contains("://")).ok_or_else(|| BadEntry::Host(text.into()))?;
        let ports = match port.map(|port| (port, port.parse())) {
            None => Ports::Web,
            Some(("*", _)) => Ports::Any,
            Some((_, Ok(port @ 1..))) => Ports::One(port),
            Some(_) => return Err(BadEntry::Port(text.into())),
        };
        Ok(Self { text: text.into(), hosts, ports })
    }
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(range) = bare.parse().or_else(|_| bare.parse().map(|one: IpAddr| one.to_canonical().into())) {
            return Some(Self::Range(range));
        }
        let name = |text| parse_host(text).filter(|host| address_of(host).is_none()).map(|host| host.to_string());
        match text.split_once('.') {
            None if text == "*" => Some(Self::Any),
            Some((stars @ ("*" | "**"), rest)) => Some(Self::Below { name: name(rest)?, and_itself: stars == "**" }),
            _ => name(text).map(Self::Name),
        }
    }
}
