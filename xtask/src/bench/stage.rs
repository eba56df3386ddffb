//! The setting of one run of a workload: a fresh home and repository, and a size.

use std::{ops::Deref, path::Path};

use latigo_testkit::{Reply, Wire, World, json, wire::Piece};

use super::{milliseconds, peer::Peer};

/// These keep Codex off the network and give it the same tools. Latigo ignores them.
const FOR_CODEX: &str = "model_providers.scripted.name = 'scripted'
analytics.enabled = false
features = { plugins = false, apps = false, remote_models = false, unified_exec = true, apply_patch_freeform = true }";

pub(super) struct Stage {
    world: World,
    scale: usize,
}

impl Deref for Stage {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Stage {
    pub(super) fn new(program: &Path, scale: usize) -> Self {
        let mut world = World::new(program);
        world.variables.insert("CODEX_HOME", world.home.clone().into());
        world.model.hurry();
        let stage = Self { world, scale };
        stage.set_up(Wire::Responses, "");
        stage
    }

    pub(super) fn set_up(&self, wire: Wire, more: &str) {
        self.configure(&format!("{FOR_CODEX}\nmodel_providers.scripted.wire_api = '{}'\n{more}", wire.name()));
        self.model.otherwise(move |_| wire.say("done"));
    }

    pub(super) fn size(&self, usual: usize) -> usize {
        usual * self.scale
    }

    pub(super) fn server(&self) -> Peer {
        let mut server = Peer::spawn(self.command(&["app-server"]));
        server.call("initialize", json!({ "clientInfo": { "name": "bench", "version": "1" } }));
        server.send(json!({ "method": "initialized" }));
        server
    }

    /// A server, and a thread of it that has had a turn.
    pub(super) fn warm_thread(&self) -> (Peer, String) {
        let mut server = self.server();
        let thread = server.thread();
        server.turn(&thread, "warm up");
        (server, thread)
    }

    /// The time of one step, when `turn` runs `count` of them.
    pub(super) fn per_step<R: Into<Reply>>(&self, count: usize, step: impl Fn(usize) -> R, turn: impl FnOnce()) -> f64 {
        for index in 0..count {
            self.model.then(step(index));
        }
        milliseconds(turn) / count as f64
    }

    /// The time of one step with a sandboxed command, when `turn` runs many of them.
    pub(super) fn per_command(&self, wire: Wire, count: usize, turn: impl FnOnce()) -> f64 {
        self.write("log", "");
        let arguments = json!({ "cmd": "echo >> log" }).to_string();
        let time = self.per_step(
            count,
            |index| wire.reply(&[Piece::Call(&format!("call_{index}"), "exec_command", &arguments)]),
            turn,
        );
        assert_eq!(self.read("log").len(), count, "commands were lost");
        time
    }
}

/// Words that differ with `seed`, so that nothing can be shared between two texts.
pub(super) fn prose(words: usize, seed: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let mut word = || (0..random.usize(2..12)).map(|_| random.lowercase()).chain([' ']).collect::<String>();
    (0..words).map(|_| word()).collect()
}
