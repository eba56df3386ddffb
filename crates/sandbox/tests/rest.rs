//! A sandbox gives back its namespaces when it rests, unless something lives in them.
#![cfg(target_os = "linux")]

use std::{sync::Arc, time::Duration};

use latigo_sandbox::{Child, Command, Confinement, Level, Sandbox, Stdio, Wishes};

async fn start(sandbox: &Sandbox, script: &str) -> Child {
    let (argv, variables) = (["sh", "-c", script].map(Into::into).into(), std::env::vars_os().collect());
    let confinement = Confinement::new(Wishes { workspace: "/".into(), ..Wishes::default() });
    let command = Command { argv, cwd: "/".into(), variables, stdio: Stdio::Merged };
    sandbox.spawn(command, Some(Arc::new(confinement))).await.unwrap()
}

/// Rests, and returns whether the next command is the first in new namespaces, where only init comes before it.
async fn starts_afresh(sandbox: &Sandbox) -> bool {
    tokio::time::sleep(Duration::from_millis(50)).await;
    sandbox.rest();
    start(sandbox, "test $$ = 2").await.process.wait().await == 0
}

#[tokio::test]
async fn only_an_empty_sandbox_is_given_back() {
    if !Level::detect().is_ok_and(Level::protects_nested_paths) {
        return assert!(std::env::var_os("LATIGO_TEST_EVERYTHING").is_none(), "this machine lacks namespaces");
    }
    let sandbox = Sandbox::default();
    let running = start(&sandbox, "exec sleep 60").await;
    assert!(!starts_afresh(&sandbox).await);
    running.process.kill();
    assert_eq!(running.process.wait().await, 128 + 15);
    let mut tries = 0..200;
    while !starts_afresh(&sandbox).await {
        tries.next().expect("the namespaces were kept");
    }
    start(&sandbox, "setsid sleep 60 &").await.process.wait().await;
    assert!(!starts_afresh(&sandbox).await, "a daemon keeps them");
}
