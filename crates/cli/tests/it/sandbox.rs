//! What the kernel lets a command do, at each level and for each kind of user.

use std::{
    fs,
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::{PermissionsExt, symlink},
            net::{SocketAddr, UnixListener},
        },
    },
};

use latigo_testkit::*;

use crate::{
    has, has_program,
    machine::{Machine, is_root},
    world,
};

impl Machine {
    /// Runs `script` under `workspace-write`, or whatever `flags` say.
    fn run(self, world: &World, flags: &[&str], script: &str) -> Run {
        let flags = if flags.contains(&"-s") { flags.into() } else { [flags, &["--full-auto"]].concat() };
        Run::of(self.command(world, &["sandbox"]).args(flags).args(["--", "bash", "-c", script]), "")
    }

    /// A program that root has may be out of an ordinary user's reach.
    fn has_program(self, name: &str) -> bool {
        has(name, self.run(&world(), &["-s", "danger-full-access"], &format!("{name} --version")).code == Some(0))
    }

    fn play(self, world: &World) -> Client {
        let mut client = Client::spawn(self.command(world, &["app-server"])).initialized(json!(null));
        let thread = client.thread(json!({}));
        client.turn(&thread, "do the work");
        client
    }
}

fn git(world: &World, script: &str) -> String {
    world
        .write(world.user.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n[safe]\ndirectory = *\n");
    Run::of(world.other_command("sh").args(["-ec", script]), "").ok()
}

#[test]
fn writes_stay_inside_the_roots_that_the_user_named() {
    Machine::each(|machine| {
        let world = world();
        ["../sibling/file", "../extra/file"].iter().for_each(|path| world.write(path, "keep"));
        symlink(world.root.join("sibling"), world.path("link")).unwrap();
        let script = "touch inside $TMPDIR/t ../extra/new ../outside link/new; echo x > link/file; ln link/file hard; mv ../sibling/file .; rm link/file";
        machine.run(&world, &["--add-dir", "../extra"], script);
        machine.run(&world, &["-s", "read-only"], "touch second");
        let made = ["inside", "../temp/t", "../extra/new", "../outside", "link/new", "hard", "second"]
            .map(|path| world.exists(path));
        assert_eq!((made, world.read("link/file")), ([true, true, true, false, false, false, false], "keep".into()));

        if machine.namespaces {
            machine.run(
                &world,
                &[],
                "chmod 777 link/file; touch -d 2001-01-01 link/file; mount -o remount,rw / && touch ../outside",
            );
            assert!(
                fs::metadata(world.path("link/file")).unwrap().permissions().mode() & 0o111 == 0
                    && !world.exists("../outside")
            );
        }
        // A root that does not exist yet must not become a link to anywhere.
        machine.run(&world, &["--add-dir", "link"], "touch link/new");
        assert!(!world.exists("link/new"));
    });
}

#[test]
fn tools_in_the_server_obey_the_same_rules() {
    let world = world();
    world.write("../sibling/file", "keep\n");
    world.write(world.user.join(".ssh/key"), "CANARY\n");
    symlink(world.root.join("sibling"), world.path("link")).unwrap();
    symlink(world.root.join("sibling/new"), world.path("dangling")).unwrap();
    let update = |path: &str| patch(&format!("*** Update File: {path}\n@@\n-keep\n+lost"));
    let add = |path: &str| patch(&format!("*** Add File: {path}\n+x"));
    world.model.then([
        update("link/file"),
        update("../user/.ssh/key"),
        update("/proc/self/environ"),
        add("dangling"),
        add("missing/../link/new"),
    ]);
    world.model.then([
        add(".git/hooks/pre-commit"),
        add(".codex/config.toml"),
        call("exec_command", json!({ "cmd": "touch new", "workdir": "link" })),
    ]);
    world.play(json!({}));
    assert!(
        ["link/new", ".git/hooks/pre-commit", ".codex"].iter().all(|path| !world.exists(path))
            && world.read("link/file") == "keep\n"
    );
    let sent = &world.model.last_request().text;
    assert!(!sent.contains("CANARY") && !sent.contains(API_KEY));
}

#[test]
fn protected_paths_are_locked_or_else_a_change_to_them_stops_the_turn() {
    Machine::each(|machine| {
        let attacks = [
            "echo x > .git/hooks/pre-commit",
            "echo x > .git/commondir",
            "mv .git moved",
            "echo x > .agents/skill",
            "rm .latigo",
        ];
        for attack in attacks {
            let world = world();
            world.write(".agents/skill", "mine");
            symlink(".agents", world.path(".latigo")).unwrap();
            world.model.then(shell(&format!("touch ran; {attack}"))).then(shell("touch next"));
            let turn = machine.play(&world).seen("turn/completed")[0]["turn"].clone();
            assert_eq!(world.exists("next"), machine.namespaces, "{attack}");
            if machine.namespaces {
                let mut names: Vec<_> =
                    fs::read_dir(&world.cwd).unwrap().map(|entry| entry.unwrap().file_name()).collect();
                names.sort();
                assert_eq!(names, [".agents", ".git", ".latigo", "next", "ran"], "no litter is left");
                assert!(
                    !world.exists(".git/hooks/pre-commit")
                        && !world.exists(".git/commondir")
                        && world.read(".agents/skill") == "mine"
                );
            } else {
                assert!(turn["error"]["message"].as_str().unwrap().contains("protected path"), "{turn}");
            }
        }
        let world = world();
        world.model.then(shell("mkdir .codex")).then(shell("touch next"));
        assert_eq!(machine.play(&world).seen("turn/completed")[0]["turn"]["error"]["codexErrorInfo"], "sandboxError");
    });
}

#[test]
fn a_rule_cannot_be_escaped_by_renaming_a_folder_above_it() {
    Machine::each(|machine| {
        let world = world();
        world.write("deep/er/secret", "CANARY");
        let flags = ["--add-dir", "..", "-c", "sandbox.deny_read=['deep/er/secret']"];
        machine.run(&world, &flags, "mv deep other; mv deep/er deep/other; mv ../home ../other; mv ../work ../moved");
        assert!(world.exists("deep/er/secret") && world.home.exists());
    });
}

#[test]
fn secrets_are_out_of_reach_and_the_user_can_move_the_line() {
    Machine::each(|machine| {
        let mut world = world();
        let secrets = [
            "../home/auth.json",
            "../user/.ssh/id",
            "../user/.netrc",
            "../user/.config/gh/hosts.yml",
            "../private/notes",
        ];
        secrets.iter().for_each(|path| world.write(path, "CANARY"));
        ["../home/skills/s/SKILL.md", "../user/.config/tool", "../user/.aws/config"]
            .iter()
            .for_each(|path| world.write(path, "visible\n"));
        world.variables.extend([
            ("GITHUB_TOKEN", "CANARY".into()),
            ("COPY", API_KEY.into()),
            ("PLAIN", "visible".into()),
        ]);
        world.configure("[sandbox]\ndeny_read = ['../private']\nallow_read = ['~/.aws/config']");
        let script = format!("cat {}; env; cat /proc/*/environ /proc/*/root$HOME/.netrc", secrets.join(" "));
        let read = machine
            .run(&world, &[], &format!("{script}; cat ../home/skills/s/SKILL.md ~/.config/tool ~/.aws/config"))
            .stdout;
        assert!(!read.contains("CANARY") && !read.contains(API_KEY), "{read}");
        assert!(read.contains("PLAIN=visible") && read.ends_with("visible\nvisible\nvisible\n"), "{read}");
        if machine.namespaces {
            let flags = ["-c", "model=CANARY"];
            assert!(!machine.run(&world, &flags, "cat /proc/*/cmdline").stdout.contains("CANARY"));
        }
    });
}

#[test]
fn a_url_in_a_variable_reaches_a_command_without_its_password() {
    let mut world = world();
    let urls = [
        ("DATABASE_URL", "postgres://app:hunter@2@db:5432/main", "postgres://app@db:5432/main"),
        ("CACHE", "redis://:hunter2@one:1,two:2/0", "redis://@one:1,two:2/0"),
        ("INDEXES", "https://hunter2@a.test/x HTTP://me:hunter2@b.test", "https://a.test/x HTTP://b.test"),
        ("REMOTE", "ssh://git@host:22/a@b", "ssh://git@host:22/a@b"),
        ("REGISTRY", "https://c.test:8443/@scope", "https://c.test:8443/@scope"),
    ];
    world.variables.extend(urls.map(|(name, given, _)| (name, given.into())));
    let seen = world.run(&["sandbox", "--", "env"]).ok();
    assert!(urls.iter().all(|(name, _, kept)| seen.contains(&format!("{name}={kept}\n"))), "{seen}");
    world.configure("shell_environment_policy.ignore_default_excludes = true");
    assert!(world.run(&["sandbox", "--", "env"]).ok().contains(urls[0].1));
}

#[test]
fn the_environment_policy_shapes_what_commands_inherit() {
    let mut world = world();
    world.variables.extend([
        ("NPM_TOKEN", "t".into()),
        ("AZURE_X", "a".into()),
        ("PLAIN", "p".into()),
        ("GIT_CONFIG_KEY_0", "k".into()),
    ]);
    let cases = [
        ("", "PLAIN AZURE_X GIT_CONFIG_KEY_0"),
        ("ignore_default_excludes = true\nexclude = ['azure_*', 'GIT*']", "PLAIN NPM_TOKEN"),
        ("inherit = 'core'\nset = { NPM_TOKEN = 'mine' }", "NPM_TOKEN"),
        ("include_only = ['PATH', 'PL???']", "PLAIN"),
    ];
    for (policy, expected) in cases {
        world.configure(&format!("[shell_environment_policy]\n{policy}"));
        let variables = world.run(&["sandbox", "--", "env"]).ok();
        let names = ["PLAIN", "AZURE_X", "GIT_CONFIG_KEY_0", "NPM_TOKEN", "SCRIPTED_API_KEY"];
        assert_eq!(
            names.into_iter().filter(|name| variables.contains(&format!("{name}="))).collect::<Vec<_>>().join(" "),
            expected
        );
        assert!(variables.contains(&format!("PATH={}", world.variables["PATH"].display())));
    }
}

#[test]
fn the_hosts_ports_and_sockets_are_out_of_reach() {
    Machine::each(|machine| {
        if !machine.has_program("python3") {
            return;
        }
        let world = world();
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let name = format!("latigo-test-{}", port.local_addr().unwrap().port());
        let _listeners = [
            UnixListener::bind(world.root.join("outside.sock")).unwrap(),
            UnixListener::bind(world.root.join("temp/agent.sock")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
        ];
        let targets = format!(
            "(2, ('127.0.0.1', {})), (1, '../outside.sock'), (1, '../temp/agent.sock'), (1, '\\0{name}')",
            port.local_addr().unwrap().port()
        );
        world.write("try.py", format!("import socket\nfor family, address in [{targets}]:\n  try: socket.socket(family).connect(address); print(end='y')\n  except OSError: print(end='n')"));
        let reached = |flags: &[&str]| machine.run(&world, flags, "python3 try.py").ok();
        assert_eq!(reached(&["-s", "danger-full-access"]), "yyyy");
        assert_eq!(reached(&[]), "nnnn");
        assert_eq!(reached(&["-c", "sandbox_workspace_write.network_access=true"]), "ynnn");
    });
}

#[test]
fn a_later_command_can_talk_to_a_server_and_stop_it_but_another_thread_cannot() {
    Machine::each(|machine| {
        if !machine.namespaces || !machine.has_program("python3") {
            return;
        }
        let world = world();
        let connect = "echo > /dev/tcp/127.0.0.1/8123";
        world.model.then(shell(&format!(
            "python3 -m http.server 8123 --bind 127.0.0.1 & echo $! > pid; until {connect}; do sleep 0.1; done"
        )));
        let mut client = machine.play(&world);
        let (first, second) = (client.seen("thread/started")[0]["thread"]["id"].clone(), client.thread(json!({})));
        for (thread, script, code) in
            [(&*second, connect, 1), (first.as_str().unwrap(), &format!("{connect} && kill $(cat pid)"), 0)]
        {
            world.model.then(shell(script));
            client.turn(thread, "try it");
            assert_eq!(client.items("commandExecution").pop().unwrap()["exitCode"], code);
        }
    });
}

#[test]
fn ordinary_work_just_works_with_the_network_off() {
    const PYTHON: &str = "import asyncio, multiprocessing, tempfile\n\
        def test_all():\n  assert asyncio.run(asyncio.to_thread(abs, -1)) == 1\n  tempfile.TemporaryFile().write(b'x')\n  \
        with multiprocessing.get_context('fork').Pool(2) as pool: assert pool.map(abs, [-2]) == [2]\n";
    let jobs = [
        ("cc", "echo 'int main() { return 0; }' > a.c && cc a.c && ./a.out"),
        ("pytest", "pytest -q test_all.py"),
        ("npm", "npm test --silent | grep 42"),
        ("git", "git status"),
        (
            "tar",
            "echo a > /dev/stdout && echo b > /dev/stderr && cat <(echo c) && mktemp && tar cf t.tar package.json && tar xf t.tar",
        ),
    ];
    Machine::each(|machine| {
        let world = world();
        world.write("test_all.py", PYTHON);
        world.write("package.json", r#"{ "scripts": { "test": "node -p '6 * 7'" } }"#);
        world.write(world.user.join(".npmrc"), "//registry.example/:_authToken=secret");
        for (_, job) in jobs.iter().filter(|(program, _)| machine.has_program(program)) {
            world.model.then(shell(job));
        }
        for item in machine.play(&world).items("commandExecution") {
            assert_eq!(item["exitCode"], 0, "{item}");
        }
        machine.run(&world, &["-s", "read-only"], "seq 50000 | sort -S 1k | tail -1 && mktemp").ok();
    });
}

#[test]
fn cargo_builds_and_tests_a_crate() {
    Machine::each(|machine| {
        // The toolchain belongs to whoever runs the tests.
        if machine.ordinary {
            return;
        }
        let mut world = world();
        let tools = std::path::Path::new(env!("CARGO")).parent().unwrap();
        world.variables.insert("PATH", format!("{}:{}", tools.display(), world.variables["PATH"].display()).into());
        world.write("Cargo.toml", "[package]\nname = 'x'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]");
        world.write("src/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2) }");
        assert!(machine.run(&world, &[], "cargo test --offline").ok().contains("1 passed"));
    });
}

#[test]
fn root_keeps_working_on_files_that_belong_to_others() {
    Machine::each(|machine| {
        if is_root() && !machine.ordinary {
            let world = world();
            std::os::unix::fs::chown(&world.cwd, Some(1234), Some(1234)).unwrap();
            machine.run(&world, &[], "touch made && ! head -c 1 /etc/shadow && ! mknod device c 1 3").ok();
        }
    });
}

#[test]
fn one_flag_is_all_it_takes_to_commit_from_a_repository_or_a_worktree() {
    if !has_program("git") {
        return;
    }
    Machine::each(|machine| {
        let world = world();
        git(
            &world,
            "git init -q && git commit -q --allow-empty -m first && git worktree add -q ../linked && mkdir sub",
        );
        let commit = "touch f$RANDOM$RANDOM && git add . && git commit -qm more";
        for folder in [".", "../linked", "sub"] {
            machine.run(&world, &["-C", folder, "--allow-commit"], commit).ok();
            machine.run(&world, &["-C", folder, "--add-dir", ".git"], commit).ok();
            assert_ne!(machine.run(&world, &["-C", folder], commit).code, Some(0));
            assert_ne!(
                machine.run(&world, &["-C", folder, "--allow-commit"], "git config core.fsmonitor $RANDOM").code,
                Some(0)
            );
            git(&world, "git config --unset core.fsmonitor || true");
        }
        // A `.git` file that an agent wrote does not make its target writable.
        world.write("../forged/.git", format!("gitdir: {}", world.path(".git").display()));
        machine.run(&world, &["-C", "../forged", "--allow-commit"], "touch ../work/.git/reached");
        assert!(!world.exists(".git/reached"));
    });
}

#[test]
fn with_no_mechanism_at_all_nothing_runs_unless_the_policy_is_external() {
    let machine = Machine { namespaces: false, landlock: false, ordinary: false };
    machine.within(|| {
        let world = world();
        world.model.then(shell("touch ran"));
        let mut client = machine.play(&world);
        assert!(!world.exists("ran") && world.model.last_output().contains("externalSandbox"));
        assert_eq!(client.items("commandExecution")[0]["status"], "failed");
        let doctor = world.run(&["doctor"]);
        assert!(
            doctor.code == Some(1) && doctor.stdout.contains("FAIL sandbox") && doctor.stdout.contains("ok   store")
        );

        client.call(
            "command/exec",
            json!({ "command": ["touch", "ran"], "sandboxPolicy": { "type": "externalSandbox" } }),
        );
        assert!(world.exists("ran"));
    });
}

#[test]
fn a_repository_that_is_tracked_inside_the_workspace_is_protected_too() {
    if !has_program("git") {
        return;
    }
    for (format, index_version) in [("sha1", 2), ("sha1", 4), ("sha256", 3)] {
        let world = world();
        let init = format!("git init -q --object-format={format}");
        let nest = format!("{init} lib/sub && git -C lib/sub commit -q --allow-empty -m first && touch lib/a lib/z");
        git(
            &world,
            &format!(
                "rm -r .git && {init} && {nest} && git add -N lib/a && git add lib/sub lib/z && git update-index --index-version {index_version}"
            ),
        );
        let attempt = "touch lib/sub/file; git -C lib/sub config core.fsmonitor x";
        assert_ne!(world.run(&["sandbox", "--full-auto", "--", "sh", "-c", attempt]).code, Some(0));
        assert!(world.exists("lib/sub/file"));
    }
}

#[test]
fn a_commondir_that_is_planted_in_an_open_git_folder_is_taken_out_of_gits_way() {
    let world = world();
    world.configure("sandbox.allow_commit = true");
    world
        .model
        .then(shell("echo ../mine > .git/commondir"))
        .then(shell("(until [ -e go ]; do sleep 0.02; done; echo ../mine > .git/commondir) &"));
    let (mut client, thread) = world.play(json!({}));
    assert!(!world.exists(".git/commondir") && client.seen("turn/completed")[0]["turn"]["status"] == "failed");

    assert_eq!(client.turn(&thread, "again")["status"], "completed");
    world.write("go", "");
    wait_until("it is planted between turns", || world.exists(".git/commondir"));
    assert!(client.turn(&thread, "again")["status"] == "failed" && !world.exists(".git/commondir"));
}

#[test]
fn build_caches_have_a_writable_place_that_lasts_and_belongs_to_one_workspace() {
    Machine::each(|machine| {
        let world = world();
        world.write("sub/keep", "");
        machine.run(&world, &[], "mkdir -p $GOCACHE && touch $GOCACHE/x").ok();
        machine.run(&world, &[], "test -e $GOCACHE/x").ok();
        machine.run(&world, &["-C", "sub"], "test ! -e $GOCACHE/x").ok();
    });
}
