//! What the list decides. Nothing here opens a socket: the proxy itself is tested through the `latigo` binary.

use latigo_proxy::{Allowlist, Entry, Target, is_public};

fn list(entries: &str) -> Allowlist {
    entries.split(' ').map(|entry| entry.parse::<Entry>().unwrap()).collect()
}

fn target(text: &str) -> Target {
    let (host, port) = text.rsplit_once(':').unwrap();
    Target::new(host, port.parse().unwrap()).unwrap()
}

#[test]
fn allowlist_patterns_match_whole_labels_and_their_own_ports() {
    let cases = [
        ("a.test", "a.test:80 A.Test.:443", "b.a.test:443 ba.test:443 a.test.b.test:443 a.test:22"),
        ("*.a.test", "b.a.test:443 c.b.a.test:80", "a.test:443 ba.test:443"),
        ("**.A.test.", "a.test:443 b.a.test:443", "ba.test:443"),
        ("a.test:22 b.test:*", "a.test:22 b.test:9", "a.test:443"),
        ("bücher.test", "xn--bcher-kva.test:443", "bucher.test:443"),
        ("*", "a.test:443", "a.test:25"),
        ("127.0.0.1", "127.0.0.1:80 2130706433:80 0x7f.1:80 [::ffff:7f00:1]:80", "127.0.0.2:80 localhost:80"),
        ("10.0.0.0/8:5000", "10.1.2.3:5000", "10.1.2.3:443 192.168.0.1:5000"),
        ("::1 [fd00::/8]:8080", "[::1]:443 [fd00::5]:8080", "[::1]:8080 [fe80::1]:8080"),
    ];
    for (entries, listed, unlisted) in cases {
        listed.split(' ').for_each(|asked| assert!(list(entries).lists(&target(asked)), "{entries}: {asked}"));
        unlisted.split(' ').for_each(|asked| assert!(!list(entries).lists(&target(asked)), "{entries}: {asked}"));
    }
}

#[test]
fn allowlist_presets_stand_for_their_own_hosts() {
    for preset in ["@crates", "@github", "@go", "@maven", "@npm", "@nuget", "@pypi", "@rubygems"] {
        let allowlist = list(preset);
        for pattern in allowlist.to_string().split(", ") {
            assert!(allowlist.lists(&target(&format!("{}:443", pattern.replace('*', "a")))));
        }
        assert!(!allowlist.lists(&target("a.test:443")));
    }
}

#[test]
fn allowlist_entries_that_are_no_host_are_refused_by_name() {
    let hosts = ["", "https://a.test", "a.test/path", "a*.test", "*.*.test", "a..test", "me@a.test", "127.1", "*.1"];
    let others = [("a.test:0", "no valid port"), ("a.test:ssh", "no valid port"), ("@pip", "@pypi")];
    for (entry, problem) in hosts.map(|entry| (entry, "is not a host")).into_iter().chain(others) {
        let error = entry.parse::<Entry>().unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains(entry), "{error}");
    }
    assert!(["a b", "a\u{1b}.test", "a';b.test", ""].iter().all(|host| Target::new(host, 443).is_none()));
}

#[test]
fn allowlist_addresses_that_are_not_public_need_an_entry_of_their_own() {
    let special = "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 169.254.0.1 172.16.0.1 172.31.255.255 192.168.1.1 \
                   198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: \
                   2001::1 fc00::1 fd00::1 fe80::1 ff02::1";
    for address in special.split(' ').map(|text| text.parse().unwrap()) {
        assert!(!is_public(address) && !list("*:* a.test").may_dial(address, 443), "{address}");
        let listed = list(&address.to_string());
        assert!(listed.may_dial(address, 443) && !listed.may_dial(address, 22), "{address}");
    }
    let neighbours = "11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 ::ffff:11.0.0.0 64:ff9b::b00:0 2003::";
    neighbours.split(' ').for_each(|address| assert!(is_public(address.parse().unwrap()), "{address}"));
}
