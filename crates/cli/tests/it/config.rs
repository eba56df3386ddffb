//! Reading, writing and getting wrong the configuration.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use latigo_testkit::{Client, Value, World, json};

use crate::world;

fn edit(key: &str, value: Value) -> Value {
    json!({ "keyPath": key, "value": value, "mergeStrategy": "replace" })
}

fn with_config(text: impl AsRef<[u8]>) -> World {
    let world = world();
    world.write(world.home.join("config.toml"), text);
    world
}

fn config_text(world: &World) -> String {
    world.read(world.home.join("config.toml"))
}

#[test]
fn each_value_comes_from_the_highest_layer_that_sets_it() {
    let world = with_config(
        "profile = 'p'\nmodel = 'user'\ncompact_prompt = 'user'\ndeveloper_instructions = 'user'\n\
         approval_policy = 'on-failure'\n[profiles.p]\nmodel = 'profile'\ncompact_prompt = 'profile'\n\
         developer_instructions = 'profile'",
    );
    world.write(".codex/config.toml", "model = 'project'\ncompact_prompt = 'project'");
    let mut client = Client::spawn(world.command(&["app-server", "-c", "model=flag"])).initialized(json!(null));
    let mut read = || client.call("config/read", json!({ "cwd": ".", "includeLayers": true }));
    let untrusted = read();
    assert_eq!(untrusted["config"]["compact_prompt"], "profile");
    assert!(untrusted["layers"][1]["disabledReason"].as_str().unwrap().contains("latigo trust"));

    world.run(&["trust"]).ok();
    let trusted = read();
    let keys = ["model", "compact_prompt", "developer_instructions", "approval_policy"];
    assert_eq!(keys.map(|key| trusted["config"][key].clone()), ["flag", "project", "profile", "on-request"]);
    let sources = keys.map(|key| trusted["origins"][key]["name"].clone());
    assert_eq!(sources.each_ref().map(|name| name["type"].clone()), ["sessionFlags", "project", "user", "user"]);
    assert_eq!(sources[2]["profile"], "p");
    assert!(trusted["layers"].as_array().unwrap().iter().map(|layer| &layer["name"]).eq(&sources));

    let written = client.call("config/value/write", edit("model", json!("new")));
    assert_eq!([&written["status"], &written["overriddenMetadata"]["effectiveValue"]], ["okOverridden", "flag"]);
}

#[test]
fn a_profile_can_be_a_file_of_its_own() {
    let world = world();
    world.write(world.home.join("fast.config.toml"), "model = 'small'");
    world.run(&["exec", "--profile", "fast", "hello"]).ok();
    assert_eq!(world.model.last_request().body["model"], "small");
    assert!(world.run(&["exec", "--profile", "slow", "hello"]).stderr.contains("no profile `slow`"));
}

#[test]
fn no_credential_is_shown_and_its_mask_cannot_be_written_back() {
    let world = with_config(
        "[model_providers.p]\nbase_url = 'https://me:SECRET@example.com/v1?key=SECRET'\nenv_key = 'MY_KEY'\n\
         experimental_bearer_token = 'SECRET'\nhttp_headers = { X-Team = 'SECRET' }\nquery_params.code = 'SECRET'\n\
         [mcp_servers.m]\ncommand = 'server'\nargs = ['--pass', 'SECRET']\nenv = { DB = 'SECRET' }\n\
         [profiles.q.shell_environment_policy]\nset = { A = 'SECRET' }",
    );
    let mut client = world.connect();
    let read = client.call("config/read", json!({ "includeLayers": true }));
    let provider = &read["config"]["model_providers"]["p"];
    assert!(!read.to_string().contains("SECRET") && provider["env_key"] == "MY_KEY", "{read}");
    assert!(client.refusal("config/value/write", edit("model_providers.p", provider.clone())).contains("mask"));
}

#[test]
fn a_write_changes_only_what_it_names() {
    let world = with_config(
        "# mine\nmodel   = 'old' # why\n\n# about effort\nmodel_reasoning_effort = 'low'\n\n\
         [sandbox_workspace_write] # careful\n# the network\nnetwork_access = false\nexclude_slash_tmp = true\n\n\
         [tui]\ncolors = { a = 1, b = 2 }\n\n[notice]\nseen = true\n",
    );
    let edits = [
        edit("model", json!("new")),
        edit("model_reasoning_effort", Value::Null),
        edit("sandbox_workspace_write", json!({ "network_access": true, "writable_roots": ["/data"] })),
        json!({ "keyPath": "tui.colors", "value": { "a": 3 }, "mergeStrategy": "upsert" }),
        edit("notice", Value::Null),
        edit("absent.key", Value::Null),
        edit("projects.\"/a.b\".trust_level", json!("trusted")),
    ];
    assert_eq!(world.connect().call("config/batchWrite", json!({ "edits": edits }))["status"], "ok");
    assert_eq!(
        config_text(&world),
        "# mine\nmodel   = \"new\" # why\n\n# about effort\n\n\
         [sandbox_workspace_write] # careful\n# the network\nnetwork_access = true\nwritable_roots = [\"/data\"]\n\n\
         [tui]\ncolors = { a = 3, b = 2 }\n\n[projects.\"/a.b\"]\ntrust_level = \"trusted\"\n"
    );
}

#[test]
fn a_write_keeps_a_link_a_mode_and_windows_line_ends() {
    let world = world();
    let (link, real) = (world.home.join("config.toml"), world.user.join("dotfiles/latigo.toml"));
    fs::remove_file(&link).unwrap();
    symlink("../user/dotfiles/latigo.toml", &link).unwrap();
    let (mut client, mode) = (world.connect(), || real.metadata().unwrap().permissions().mode() & 0o777);
    client.call("config/value/write", edit("model", json!("a")));
    assert_eq!(mode(), 0o600);

    world.write(&real, "\u{feff}# naïve\r\nmodel = 'a'\r\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    client.call("config/value/write", edit("compact_prompt", json!("one\ntwo")));
    assert_eq!(world.read(&real), "\u{feff}# naïve\r\nmodel = 'a'\r\ncompact_prompt = \"\"\"\r\none\r\ntwo\"\"\"\r\n");
    assert_eq!(client.call("config/read", json!({}))["config"]["compact_prompt"], "one\ntwo");
    assert!(link.is_symlink() && mode() == 0o640);
}

#[test]
fn a_refused_write_changes_nothing() {
    let world = world();
    let (mut client, before) = (world.connect(), config_text(&world));
    let batch = |bad: Value| json!({ "edits": [edit("model", json!("fine")), bad] });
    for (params, cause) in [
        (batch(edit("sandbox_mode", json!("nonsense"))), "sandbox_mode: unknown variant"),
        (batch(edit("model.inner", json!(1))), "model: expected a string"),
        (batch(edit("sandbox.deny_reed", json!([]))), "deny_reed"),
        (batch(edit("profile", json!("absent"))), "no profile"),
        (batch(edit("default_permissions", json!("custom"))), "cannot enforce"),
        (batch(edit("a..b", json!(1))), "empty"),
        (batch(edit("a", json!([null]))), "null"),
        (batch(edit("a", json!(u64::MAX))), "too large"),
        (batch(edit("a", json!("x".repeat(2 << 20)))), "1 MiB"),
        (json!({ "edits": [edit("model", json!("x"))], "expectedVersion": "old" }), "has changed"),
        (json!({ "edits": [edit("model", json!("x"))], "filePath": world.path("other.toml") }), "can be written"),
    ] {
        let refusal = client.refusal("config/batchWrite", params);
        assert!(refusal.contains(cause), "{refusal}");
        assert_eq!(config_text(&world), before);
    }
    world.write(world.home.join("config.toml"), b"# caf\xe9\n");
    assert!(client.refusal("config/value/write", edit("model", json!("x"))).contains("not UTF-8"));
}

#[test]
fn a_write_can_mend_a_bad_value_and_versions_follow_on() {
    let world = with_config("sandbox_mode = 'nonsense'\n");
    let mut client = world.connect();
    let version = client.call("config/value/write", edit("sandbox_mode", json!("read-only")))["version"].take();
    assert_eq!(client.call("config/read", json!({}))["origins"]["sandbox_mode"]["version"], version);
    let next =
        client.call("config/batchWrite", json!({ "edits": [edit("model", json!("m"))], "expectedVersion": version }));
    assert_ne!(next["version"], version);
}

#[test]
fn writes_from_several_processes_all_arrive() {
    let world = with_config("");
    let mut clients = [world.connect(), world.connect(), world.connect()];
    for key in 0..30 {
        clients[key % 3].post("config/value/write", edit(&format!("tui.k{key}"), json!(key)));
    }
    // A read waits for the writes that its client sent before it.
    let reads = clients.each_mut().map(|client| client.call("config/read", json!({})));
    assert_eq!(reads[2]["config"]["tui"].as_object().unwrap().len(), 30);
}

#[test]
fn an_unknown_key_gets_one_warning_and_codexs_keys_get_none() {
    let world = world();
    world.configure(
        "sandbox_mdoe = 'read-only'\nnotify = ['x']\ntui.theme = 'dark'\nmcp_servers.m.enabled = false\n\
         model_providers.scripted.supports_websockets = false\n[features]\nunified_exec = true\nshel_tool = false\n\
         approval_policy = 'never'",
    );
    let (mut client, thread) = world.play(json!({ "config": { "features.plugins": false, "from_a_client": 1 } }));
    assert_eq!(client.turn(&thread, "again")["status"], "completed");
    let file = world.home.join("config.toml").display().to_string();
    let warnings =
        client.seen("warning").into_iter().map(|warning| warning["message"].as_str().unwrap().replace(&file, ""));
    assert_eq!(
        warnings.collect::<Vec<_>>(),
        [
            ":6: the key `sandbox_mdoe` is unknown and has no effect; did you mean `sandbox_mode`?",
            ":13: the key `features.shel_tool` is unknown and has no effect; did you mean `shell_tool`?",
            ":14: the key `features.approval_policy` is unknown and has no effect; to set it, move it above the first [table]",
        ]
    );
}

#[test]
fn a_flood_of_unknown_keys_gets_a_few_warnings() {
    let world = world();
    world.configure(&(0..2000).map(|number| format!("key_{number} = 1\n")).collect::<String>());
    let (client, _) = world.play(json!({}));
    let warnings = client.seen("warning");
    assert_eq!(warnings.len(), 11);
    assert!(warnings[10]["message"].as_str().unwrap().ends_with("config.toml has more unknown keys"));
}

#[test]
fn a_file_in_another_encoding_is_refused_and_not_misread() {
    let cases: [(&str, &[u8]); 3] = [
        ("config.toml", b"[sandbox]\ndeny_read = ['/home/jos\xe9']"),
        ("rules/a.rules", b"\nprefix_rule(['caf\xe9'], decision='forbidden')"),
        ("hooks.json", b"\n\0{\0}\0"),
    ];
    for (name, saved) in cases {
        let world = world();
        world.write(world.home.join(name), saved);
        let run = world.run(&["exec", "hello"]);
        assert!(run.code == Some(1) && run.stderr.contains(&format!("{name}:2: this line is not UTF-8")), "{run:?}");
    }
}

#[test]
fn too_many_rules_files_are_refused() {
    let world = world();
    for number in 0..=100 {
        world.write(world.home.join(format!("rules/{number}.rules")), "");
    }
    assert!(world.run(&["exec", "hello"]).stderr.contains("more than 100 rules files"));
}

#[test]
fn a_bad_value_names_its_file_and_line_and_quotes_no_credential() {
    for (text, place) in [
        ("model = 'm'\nsandbox_mode = read-only", "config.toml:2"),
        ("model = 'm'\r\n\r\nsandbox_mode = 'all'\r\n", "config.toml:3"),
        ("[sandbox]\ndeny_read = [\n  'a',\n  7,\n]", "config.toml:4"),
        ("[profiles.p]\n\nmodel_context_window = -1", "config.toml:3: expected a whole number"),
        ("[budget]\nmax_cost_usd = '2.5'", "config.toml:2: expected a number, with no quotes"),
        ("model\u{a0}= 'm'", "a no-break space"),
        ("[model_providers.p]\nhttp_headers = 'Bearer SECRET'", "config.toml:2"),
        ("model = 'm'\nsk-proj-SECRET", "config.toml:2"),
    ] {
        let run = with_config(text).run(&["exec", "hello"]);
        assert!(run.code != Some(0) && run.stderr.contains(place) && !run.stderr.contains("SECRET"), "{run:?}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_any_other() {
    let text = "model = 'modèle'\ndeveloper_instructions = '''\none\ntwo'''\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.as_bytes(), windows.as_bytes(), &utf16, text.replace('\n', "\r").as_bytes()] {
        let config = with_config(saved).connect().call("config/read", json!({}))["config"].take();
        assert_eq!(config, json!({ "model": "modèle", "developer_instructions": "one\ntwo" }));
    }
}

#[test]
fn the_listed_profiles_and_features_are_those_that_work() {
    let world = world();
    let mut client = world.connect();
    let first = client.call("permissionProfile/list", json!({ "limit": 2 }));
    let rest = client.call("permissionProfile/list", json!({ "cursor": first["nextCursor"] }));
    assert_eq!([&rest["data"][0]["id"], &rest["nextCursor"]], [&json!(":danger-full-access"), &Value::Null]);
    let started = client.call("thread/start", json!({ "permissions": first["data"][1]["id"] }));
    assert_eq!(started["sandbox"]["type"], "workspaceWrite");

    let thread = client.thread(json!({ "ephemeral": true, "config": { "features.shell_tool": false } }));
    assert_eq!(client.call("experimentalFeature/list", json!({}))["data"][0]["enabled"], true);
    assert_eq!(client.call("experimentalFeature/list", json!({ "threadId": thread }))["data"][0]["enabled"], false);
    assert_eq!(client.call("configRequirements/read", Value::Null), json!({ "requirements": null }));
}
