//! Skills, and the AGENTS.md files below the working directory.

use std::os::unix::fs::symlink;

use latigo_testkit::*;

use crate::{each, world};

fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\n{body}\n")
}

fn list(client: &mut Client) -> Value {
    client.call("skills/list", json!({ "forceReload": true }))["data"][0].take()
}

#[test]
fn front_matter_loads_as_people_type_it() {
    let expected = "Use when: shipping, see #5";
    let texts = [
        "---\nname: ship\ndescription: Use when: shipping, see #5\n---\n",
        "\u{feff}\r\n--- \r\nname: ship # a comment\r\ndescription: \"Use when: shipping, see #5\"\r\n---",
        "---\ndescription: >-\n  Use when: shipping,\n\n  see #5\nargument-hint: [a] [b]\n---\n",
        "---\nName:ship\nDescription:\n\tUse when: shipping,\n\tsee #5\nmetadata:\n  name: other\n---\n---\n",
        "---\n  name: 'ship'\n  description: Use when: shipping,\nsee #5\n  license: *\n----\n",
        "---\r# a comment\rdescription: |\r  Use when: shipping, see #5\r---\r",
    ];
    let utf16: Vec<u8> = format!("\u{feff}{}", texts[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let world = world();
    for (index, bytes) in texts.map(|text| text.as_bytes().to_vec()).into_iter().chain([utf16]).enumerate() {
        world.write(format!(".agents/skills/{index}/ship/SKILL.md"), bytes);
    }
    let found = list(&mut world.connect());
    assert_eq!(found["errors"], json!([]));
    let skills = found["skills"].as_array().unwrap();
    assert_eq!((each(skills, "name"), each(skills, "description")), (vec!["ship"; 7], vec![expected; 7]));
}

#[test]
fn a_skill_that_cannot_load_is_reported_with_its_file_and_line_and_costs_no_other() {
    let world = world();
    let faults = [
        ("# Deploy\n", "a/SKILL.md:1: it must start with front matter"),
        ("\n---\nname: b\n", "b/SKILL.md:2: the front matter that starts here has no closing"),
        ("---\nname: c\n---\n", "c/SKILL.md:1: the front matter has no `description`"),
        ("---\nname: d\ndescription:\n---\n", "d/SKILL.md:3: the description is empty"),
    ];
    for (text, message) in faults {
        world.write(format!(".agents/skills/{}/SKILL.md", &message[..1]), text);
    }
    world.write(".agents/skills/good/SKILL.md", skill("good", ""));
    symlink("..", world.path(".agents/skills/loop")).unwrap();
    world.write(world.user.join(".ssh/notes/SKILL.md"), skill("secret", ""));
    symlink(world.user.join(".ssh/notes"), world.path(".agents/skills/secret")).unwrap();

    let (mut client, _) = world.play(json!({}));
    let found = list(&mut client);
    assert_eq!(each(found["skills"].as_array().unwrap(), "name"), ["good"]);
    for reported in [each(found["errors"].as_array().unwrap(), "message"), each(client.seen("warning"), "message")] {
        let expected = faults.map(|(_, message)| message).into_iter().chain(["the sandbox hides this path"]);
        assert!(
            reported.len() == 5 && reported.iter().zip(expected).all(|(text, part)| text.contains(part)),
            "{reported:?}"
        );
    }
}

#[test]
fn the_model_gets_a_list_up_front_and_a_body_when_the_skill_is_named() {
    let world = world();
    world.write(".agents/skills/deploy/SKILL.md", skill("deploy", "NEAR-BODY"));
    world.write(world.home.join("skills/deploy/SKILL.md"), skill("deploy", "FAR-BODY"));
    world.write(world.user.join(".agents/skills/path/SKILL.md"), skill("path", "PATH-BODY"));
    world.write(".codex/skills/wipe/SKILL.md", skill("wipe", "WIPE-BODY"));
    world.write(".codex/skills/wipe/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    let sent = |words: [&str; 4]| words.map(|word| world.model.last_request().text.matches(word).count());
    let bodies = ["NEAR-BODY", "FAR-BODY", "PATH-BODY", "WIPE-BODY"];

    world.model.then(shell(&format!("head -2 {}/skills/deploy/SKILL.md", world.home.display())));
    let (mut client, thread) = world.play(json!({}));
    assert!(world.model.last_output().contains("name: deploy"), "the model can read the user's skills");
    assert_eq!((sent(["About deploy", "About path", "About wipe", "<skills>"]), sent(bodies)), ([1, 1, 0, 1], [0; 4]));

    client.turn(&thread, "($deploy), $deploy and $wipe. Mind $PATH, and $deployment.");
    assert_eq!(sent(bodies), [1, 0, 0, 1]);
    let far = json!([{ "type": "skill", "name": "deploy", "path": world.home.join("skills/deploy/SKILL.md") }]);
    client.call("turn/start", json!({ "threadId": thread, "input": far }));
    client.next("turn/completed");
    assert_eq!(sent(bodies), [1, 1, 0, 1]);
}

#[test]
fn skills_can_be_added_changed_and_switched_off_without_a_restart() {
    let world = world();
    let (mut client, thread) = world.play(json!({}));
    let file = world.root.join("extra/lint/SKILL.md");
    world.write(&file, skill("lint", "BODY"));
    client.call("skills/extraRoots/set", json!({ "extraRoots": [world.root.join("extra")] }));
    client.next("skills/changed");
    client.turn(&thread, "go");
    assert!(world.model.last_request().text.contains("About lint"));

    world.write(&file, skill("linter", "BODY"));
    for (switch, enabled) in [
        (json!({ "path": file, "enabled": false }), false),
        (json!({ "name": "linter", "enabled": true }), true),
        (json!({ "path": file, "enabled": false }), false),
    ] {
        client.call("skills/config/write", switch);
        assert_eq!(list(&mut client)["skills"][0]["enabled"], enabled);
    }
    client.turn(&thread, "$linter");
    assert!(
        !world.model.last_request().text.contains("BODY")
            && world.model.last_request().text.contains("None of the skills")
    );
}

#[test]
fn hundreds_of_skills_keep_the_prompt_small() {
    let world = world();
    for number in 0..500 {
        world.write(
            format!(".agents/skills/s{number:03}/SKILL.md"),
            format!("---\ndescription: {}\n---\nBODY-{number}", "word ".repeat(200)),
        );
    }
    let (mut client, thread) = world.play(json!({}));
    assert!(world.model.last_request().text.len() < 30_000);
    assert!(each(client.seen("warning"), "message")[0].contains("of your 500 skills"));
    client.turn(&thread, "$s499");
    assert!(world.model.last_request().text.contains("BODY-499"));
}

#[test]
fn a_nested_agents_file_is_loaded_once_when_the_agent_first_edits_below_it() {
    let world = world();
    for (path, text) in [
        ("AGENTS.md", "AT-ROOT"),
        ("a/AGENTS.md", "IN-A"),
        ("a/b/AGENTS.md", "HIDDEN"),
        ("a/b/AGENTS.override.md", "IN-B"),
        ("c/AGENTS.md", "IN-C"),
    ] {
        world.write(path, text);
    }
    let sent = || {
        ["AT-ROOT", "IN-A", "HIDDEN", "IN-B", "IN-C"].map(|word| world.model.last_request().text.matches(word).count())
    };
    let (mut client, thread) = world.play(json!({}));
    assert_eq!(sent(), [1, 0, 0, 0, 0]);
    world.model.then([patch("*** Add File: a/b/deep/one\n+x"), patch("*** Add File: a/two\n+x")]);
    client.turn(&thread, "edit");
    world.model.then(patch("*** Add File: a/b/three\n+x"));
    world.connect().turn(&thread, "edit after a restart");
    assert_eq!(sent(), [1, 1, 0, 1, 0]);
}

#[test]
fn a_skill_of_any_name_can_be_named_and_outlasts_a_compaction() {
    let world = world();
    world.configure("model_auto_compact_token_limit = 5000");
    for (name, body) in [("next.js", "DOTTED"), ("next", "PLAIN"), ("部署", "HANZI")] {
        world.write(
            format!(".agents/skills/{name}/SKILL.md"),
            skill(name, body).replace("name:", "disable-model-invocation: 'Yes'\nname:"),
        );
    }
    world.model.then(Reply::Events(render(&[say("long")], Some(9000))));
    let (mut client, thread) = world.play(json!({}));
    client.turn(&thread, "$next.js, then $部署。");
    let sent = ["<summary>", "DOTTED", "HANZI", "PLAIN", "<skills>"]
        .map(|word| world.model.last_request().text.contains(word));
    assert_eq!(sent, [true, true, true, false, false]);
}

#[test]
fn yaml_that_would_take_hours_or_gigabytes_is_passed_over() {
    let world = world();
    let (deep, wide) = ("[".repeat(300_000), format!("\n a: &a [{}]\n b: [{}]", "x,".repeat(9000), "*a,".repeat(9000)));
    for (name, metadata) in [("deep", &deep), ("wide", &wide)] {
        let text = format!("---\nname: \"{name}\\nskill\"\ndescription: d\nmetadata: {metadata}\n---\n");
        world.write(format!(".agents/skills/{name}/SKILL.md"), text);
        world.write(format!(".agents/skills/{name}/agents/openai.yaml"), metadata);
    }
    assert_eq!(each(list(&mut world.connect())["skills"].as_array().unwrap(), "name"), ["deep skill", "wide skill"]);
}
