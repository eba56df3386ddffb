//! Other kinds of machine, made by taking things away from this one.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::{fs::lchown, process::CommandExt},
    path::Path,
    process::Command,
};

use latigo_testkit::World;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub(crate) namespaces: bool,
    pub(crate) landlock: bool,
    /// Runs as an ordinary user even if the tests run as root.
    pub(crate) ordinary: bool,
}

impl Machine {
    /// Runs `test` at each sandbox level that this machine can stand in for, as root and as an ordinary user.
    pub(crate) fn each(test: impl Fn(Self) + Sync) {
        let users: &[bool] = if is_root() { &[false, true] } else { &[false] };
        for (namespaces, landlock, level) in
            [(true, true, "full"), (true, false, "namespaces"), (false, true, "landlock")]
        {
            for &ordinary in users {
                let machine = Self { namespaces, landlock, ordinary };
                machine.within(|| {
                    let world = crate::world();
                    let report = machine.command(&world, &["doctor"]).output().unwrap().stdout;
                    if crate::has(
                        &format!("{machine:?}"),
                        String::from_utf8_lossy(&report).contains(&format!("level {level}:")),
                    ) {
                        eprintln!("on {machine:?}");
                        test(machine);
                    }
                });
            }
        }
    }

    /// Runs `work` in a thread whose children find the missing mechanisms refused. Mounts are what is refused for
    /// namespaces, since that is how Ubuntu does it and it is the harder case to notice.
    pub(crate) fn within(self, work: impl FnOnce() + Send) {
        let refused = [(self.namespaces, libc::SYS_mount), (self.landlock, libc::SYS_landlock_create_ruleset)];
        let calls: BTreeMap<_, _> =
            refused.iter().filter(|(is_there, _)| !is_there).map(|(_, call)| (*call, Vec::new())).collect();
        let filter = SeccompFilter::new(
            calls,
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EPERM as u32),
            env::consts::ARCH.try_into().unwrap(),
        );
        let program: BpfProgram = filter.unwrap().try_into().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                seccompiler::apply_filter(&program).unwrap();
                work();
            });
        });
    }

    pub(crate) fn command(self, world: &World, arguments: &[&str]) -> Command {
        if !self.ordinary {
            return world.command(arguments);
        }
        // The build folder may be closed to other users.
        let program = world.root.join("latigo");
        give_away(&world.root);
        if !program.exists() && fs::hard_link(&world.program, &program).is_err() {
            Command::new("cp").args([&world.program, &program]).status().unwrap();
        }
        let mut command = world.other_command(program);
        command.args(arguments).uid(NOBODY).gid(NOBODY);
        command
    }
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn give_away(path: &Path) {
    let kind = path.symlink_metadata().unwrap().file_type();
    if !(kind.is_file() && path.ends_with("latigo")) {
        lchown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    if kind.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| give_away(&entry.unwrap().path()));
    }
}
