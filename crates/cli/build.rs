//! Has the linker lay a release build out so that little of it is read at the start, and so little ends up resident.

use std::{env, process::Command};

/// The code that every run needs, which `cargo xtask layout` lists. The kernel maps a program in large pieces, so with
/// that code spread all over it, most of the binary would be loaded.
const LAYOUT: &str = "hot-code.ld";
const FIRST_GLIBC_WITH_PACKED_RELOCATIONS: u32 = 36;

fn main() {
    println!("cargo::rerun-if-changed={LAYOUT}");
    // Not every linker takes these options. The default one of this target does.
    let has_usual_linker = variable("TARGET") == "x86_64-unknown-linux-gnu"
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if !has_usual_linker || variable("PROFILE") != "release" {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/{LAYOUT}", variable("CARGO_MANIFEST_DIR"));
    // Unpacked, the relocations are a megabyte that every start reads.
    if variable("HOST") == variable("TARGET") && glibc_minor_version() >= Some(FIRST_GLIBC_WITH_PACKED_RELOCATIONS) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn glibc_minor_version() -> Option<u32> {
    let printed = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    String::from_utf8(printed).ok()?.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}
