//! The `latigo` binary as its users meet it: real processes, a real sandbox and a real database.

mod account;
mod acp;
#[cfg(target_os = "linux")]
mod allowlist;
mod approvals;
mod bindings;
mod budgets;
mod client_methods;
mod client_tools;
mod command_line;
mod compaction;
mod config;
mod control;
mod crashes;
mod doors;
mod exec;
#[cfg(target_os = "linux")]
mod fleet;
mod goals;
mod hooks;
mod import;
mod lifecycle;
#[cfg(target_os = "linux")]
mod machine;
mod mcp_client;
mod mcp_server;
mod model_faults;
mod planning;
mod protocol;
mod providers;
mod remote;
mod review;
mod rust_client;
#[cfg(target_os = "linux")]
mod sandbox;
mod skills;
mod soak;
mod sub_agents;
mod telemetry;
mod terminal_app;
mod terminals;
mod threads_command;
mod turn;
mod undo;

use std::process::Command;

use latigo_testkit::{Client, Value, World, has};

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_latigo"))
}

fn has_program(name: &str) -> bool {
    has(name, Command::new(name).arg("--version").output().is_ok_and(|output| output.status.success()))
}

/// One member of each of `values`, as text.
fn each<'a>(values: impl IntoIterator<Item = &'a Value>, member: &str) -> Vec<&'a str> {
    values.into_iter().map(|value| value[member].as_str().unwrap_or("-")).collect()
}

/// Asserts that every turn and item that the client saw start, it saw end exactly once.
#[track_caller]
fn assert_all_ended(client: &Client) {
    for kind in ["item", "turn"] {
        let [started, completed] = ["started", "completed"].map(|phase| {
            let mut ids = each(client.seen(&format!("{kind}/{phase}")).into_iter().map(|params| &params[kind]), "id");
            ids.sort_unstable();
            ids
        });
        assert_eq!(started, completed);
        assert!(completed.windows(2).all(|pair| pair[0] != pair[1]));
    }
}
