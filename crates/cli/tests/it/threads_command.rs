//! `latigo threads`.

use latigo_testkit::*;

use crate::world;

fn busy_thread(world: &World, params: Value) -> String {
    world
        .model
        .then([think("hm"), shell("echo '```'; seq 9000")])
        .then(patch("*** Add File: x\n+x"))
        .then(say("Über die Brücke 日本語\u{1b}[2J"));
    world.play(params).1
}

#[test]
fn threads_are_listed_searched_shown_and_deleted() {
    let world = world();
    let thread = busy_thread(&world, json!({}));
    world.run(&["exec", "something else"]).ok();
    let threads = |arguments: &[&str]| world.run(&[&["threads"], arguments].concat());
    assert_eq!(
        (
            threads(&["list"]).ok().lines().count(),
            threads(&["list", "-n", "1", "--json"]).json_lines()[0]["preview"].take()
        ),
        (2, json!("something else"))
    );

    let found = threads(&["search", "BRÜCKE", "本", "work"]).ok();
    assert!(found.starts_with(&thread) && found.lines().count() == 2 && !found.contains('\x1b'), "{found}");
    assert_eq!(threads(&["search", "brücke", "else"]).ok(), "");
    let shown = threads(&["show", &thread]).ok();
    assert!(shown.starts_with("# do the work\n") && shown.contains("````console\n") && shown.contains("\n+x\n```"));
    assert_eq!(threads(&["export", &thread, "--format", "markdown"]).ok(), shown);

    threads(&["delete", &thread]).ok();
    assert!(threads(&["show", &thread]).stderr.contains("thread not found"));
}

#[test]
fn an_export_imports_again_whole_and_the_thread_goes_on() {
    let (source, target) = (world(), world());
    let thread = busy_thread(&source, json!({}));
    let exported = source.run(&["threads", "export", &thread]).ok();
    target.write("saved.jsonl", format!("\u{feff}{}\r\n", exported.replace('\n', "\r\n")));
    assert_eq!(target.run(&["threads", "import", "saved.jsonl"]).ok().trim(), thread);
    assert_eq!(target.run(&["threads", "export", &thread]).ok(), exported);
    assert!(target.run(&["threads", "import", "saved.jsonl"]).stderr.contains("already exists"));

    target.connect().turn(&thread, "go on");
    assert!(target.model.last_request().input().starts_with(source.model.last_request().input()));
}

#[test]
fn a_damaged_export_or_one_with_wide_rights_is_refused_and_leaves_nothing() {
    let (source, target) = (world(), world());
    let thread = busy_thread(&source, json!({ "sandbox": "danger-full-access" }));
    let exported = source.run(&["threads", "export", &thread]).ok();
    let import = |text: &str, flags: &[&str]| Run::of(target.command(&["threads", "import", "-"]).args(flags), text);
    let without_last_line = exported.trim_end().rsplit_once('\n').unwrap().0;
    let newer = exported.replacen(r#""latigoFormat":1"#, r#""latigoFormat":99"#, 1);
    for (text, words) in
        [("", "empty"), ("# Markdown", "line 1"), (without_last_line, "should have"), (&newer, "upgrade")]
    {
        assert!(import(text, &["--trust"]).stderr.contains(words), "{words}");
    }
    assert!(import(&exported, &[]).stderr.contains("--trust"));
    assert_eq!(target.run(&["threads", "list"]).ok(), "");
    import(&exported, &["--trust"]).ok();
}

#[test]
fn an_export_that_hides_wide_rights_in_its_folder_or_its_config_needs_trust() {
    let (source, target) = (world(), world());
    let exported = source.run(&["threads", "export", &busy_thread(&source, json!({}))]).ok();
    let (header, records) = exported.split_once('\n').unwrap();
    let home = &target.variables["HOME"];
    for (setting, value, words) in [
        ("cwd", json!("/"), "all of your home"),
        ("cwd", json!(format!("{}/.", home.display())), "all of your home"),
        ("config", json!({ "sandbox_mode": "danger-full-access" }), "`sandbox_mode`"),
    ] {
        let mut header: Value = serde_json::from_str(header).unwrap();
        header["thread"]["settings"][setting] = value;
        let refused = Run::of(&mut target.command(&["threads", "import", "-"]), format!("{header}\n{records}"));
        assert!(refused.stderr.contains(words) && refused.stderr.contains("--trust"), "{refused:?}");
    }
}
