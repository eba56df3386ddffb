//! What undo costs in a large workspace.

use std::{thread::sleep, time::Duration};

use latigo_testkit::{json, shell};

use super::{Figures, Stage, figures, median, milliseconds, peer::Peer, stage::prose};

pub(super) fn checkpoints(stage: &Stage) -> Figures {
    let count = stage.size(5000);
    stage.write(".gitignore", "/target\n*.log\nnode_modules/\n**/dist/*.map\n");
    (0..count).for_each(|file| stage.write(format!("src/{}/{}/{file}.rs", file % 23, file % 101), prose(200, file)));
    sleep(Duration::from_millis(100));
    // The model answers at once, so nothing overlaps: this is one look over the workspace, and one command.
    let until_it_has_run = |server: &mut Peer, thread: &str, script: &str| {
        stage.model.then(shell(script));
        let time = milliseconds(|| {
            server.begin(thread, "work");
            while !server.line_with(&["item/completed"]).contains("commandExecution") {}
        });
        server.ending("completed");
        time
    };
    let (mut server, thread) = stage.warm_thread();
    let first = until_it_has_run(&mut server, &thread, "echo >> src/0/0/0.rs");
    let later = median((0..9).map(|_| until_it_has_run(&mut server, &thread, "echo >> src/0/0/0.rs")));
    let memory = server.peak_memory();
    server.stop();
    let (mut server, thread) = stage.warm_thread();
    let restarted = until_it_has_run(&mut server, &thread, "rm -r src/1 src/2");
    let undo = milliseconds(|| server.call("latigo/thread/undo", json!({ "threadId": thread })));
    assert!(stage.exists("src/1/1/1.rs"), "the files are not back");
    figures([
        ("The first checkpoint of 5,000 files and a command, ms", first),
        ("A later one, ms", later),
        ("A later one in a new process, ms", restarted),
        ("Peak memory with them, MiB", memory),
        ("Undoing the deletion of a twelfth of the files, ms", undo),
    ])
}
