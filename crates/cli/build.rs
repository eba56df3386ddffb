//! Has the linker put the code that every run needs in one place, which `cargo xtask layout` lists.
//!
//! The kernel maps a program in large pieces. With that code spread all over it, most of the binary ends up resident.

use std::env;

const LAYOUT: &str = "hot-code.ld";

fn main() {
    println!("cargo::rerun-if-changed={LAYOUT}");
    let variable = |name| env::var(name).unwrap_or_default();
    // Not every linker reads such a script. The default one of this target does.
    let has_usual_linker = variable("TARGET") == "x86_64-unknown-linux-gnu"
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if has_usual_linker && variable("PROFILE") == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}/{LAYOUT}", variable("CARGO_MANIFEST_DIR"));
    }
}
