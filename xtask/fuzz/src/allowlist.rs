//! The proxy's targets and its list. Each line is tried as an entry and as a host. Nothing is looked up or dialled.

use std::net::IpAddr;

use latigo_proxy::{Allowlist, Entry, Refusal};

use crate::Target;

pub(crate) const TARGET: Target = Target {
    name: "allowlist",
    check,
    example: "**.Example.com.:*\n*.bücher.test\n10.0.0.0/8:80\n[::ffff:10.0.0.1]\n0x7f.1\nfd00::/8\n@npm\n*",
};

fn check(input: &[u8]) {
    for line in String::from_utf8_lossy(input).lines() {
        if let Ok(entry) = line.parse::<Entry>() {
            check_entry(line, Allowlist::from_iter([entry]));
        }
        if let Some(target) = latigo_proxy::Target::new(line, 443) {
            check_target(target);
        }
    }
}

fn check_entry(text: &str, list: Allowlist) {
    let range = text.trim_start_matches('[').split(['/', ']']).next().unwrap_or_default();
    let is_address = range.parse::<IpAddr>().is_ok() || range.split(':').next().unwrap().parse::<IpAddr>().is_ok();
    for private in ["127.0.0.1", "10.0.0.1", "::1", "::ffff:10.0.0.1"] {
        assert!(
            is_address || text.contains('/') || !list.may_dial(private.parse().unwrap(), 80),
            "a name opens {private}"
        );
    }
}

fn check_target(target: latigo_proxy::Target) {
    assert!(target.host().bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(latigo_proxy::Target::new(&target.host(), 443).as_ref(), Some(&target), "it has two spellings");

    let advice = Refusal::Unlisted(target.clone()).missing_entry().unwrap();
    let list = Allowlist::from_iter([advice.parse::<Entry>().unwrap()]);
    assert!(list.lists(&target), "the entry that the user is told to add does not help");
    let lookalike = latigo_proxy::Target::new(&format!("x{}", target.host()), 443);
    assert!(lookalike.is_none_or(|other| !list.lists(&other)));
}
