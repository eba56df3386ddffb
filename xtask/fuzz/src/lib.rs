//! What must hold of each parser, whatever its input. Run it with `cargo xtask fuzz`.

mod allowlist;
mod import;
mod mutate;
mod overrides;
mod patch;
mod rpc;
mod rules;
mod shell;
mod skill;
mod stream;

// These are compiled in, since one lies in a binary and the other in a crate that would bring the whole core along.
#[allow(unreachable_pub)]
#[path = "../../../crates/launch/src/framing.rs"]
mod framing;
#[path = "../../../crates/cli/src/import/items.rs"]
mod items;
#[allow(dead_code)]
#[path = "../../../crates/cli/src/import/transcript.rs"]
mod transcript;

pub struct Target {
    pub name: &'static str,
    /// Panics if a property does not hold for this input.
    pub check: fn(&[u8]),
    /// A good input, which mutations start from and borrow from.
    example: &'static str,
}

pub static TARGETS: [Target; 11] = [
    rpc::TARGET,
    patch::TARGET,
    shell::TARGET,
    rules::TARGET,
    stream::RESPONSES,
    stream::CHAT,
    stream::ANTHROPIC,
    import::TARGET,
    skill::TARGET,
    overrides::TARGET,
    allowlist::TARGET,
];
