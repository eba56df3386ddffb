//! The network allowlist, as `[sandbox]` gives it.

use std::fmt;

use latigo_proxy::{Allowlist, Entry};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Unexpected, Visitor, value::SeqAccessDeserializer},
};

use crate::SandboxKeys;

/// A host, a pattern, an address, a range or a preset.
#[derive(Debug, JsonSchema)]
#[schemars(with = "String")]
pub(crate) struct Domain(Entry);

/// A list, or `false`, with which a higher layer takes back a lower one's list.
#[derive(Debug, Default, JsonSchema)]
#[serde(untagged)]
pub(crate) enum AllowedDomains {
    List(Vec<Domain>),
    #[default]
    #[schemars(schema_with = "only_false")]
    Unset,
}

impl SandboxKeys {
    /// `None` leaves the network to the sandbox policy.
    pub fn allowlist(&self) -> Option<Allowlist> {
        let listed: &[Domain] = match &self.allowed_domains {
            AllowedDomains::List(listed) => listed,
            AllowedDomains::Unset if self.extra_domains.is_empty() => return None,
            AllowedDomains::Unset => &[],
        };
        Some(listed.iter().chain(&self.extra_domains).map(|domain| domain.0.clone()).collect())
    }
}

fn only_false(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "const": false })
}

impl<'de> Deserialize<'de> for Domain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

/// Derived for an untagged enum, this would hide what is wrong with an entry.
impl<'de> Deserialize<'de> for AllowedDomains {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListOrFalse)
    }
}

struct ListOrFalse;

impl<'de> Visitor<'de> for ListOrFalse {
    type Value = AllowedDomains;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of hosts, or false")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<AllowedDomains, E> {
        if value { Err(E::invalid_type(Unexpected::Bool(true), &self)) } else { Ok(AllowedDomains::Unset) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, entries: A) -> Result<AllowedDomains, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(entries)).map(AllowedDomains::List)
    }
}
