//! The questions that the agent and MCP servers put to the user.

use latigo_testkit::*;

use super::*;
use crate::{doors::delegate, world};

#[test]
fn a_turn_waits_for_its_approval_and_then_goes_on() {
    let world = world();
    world.model.then([say("I need the folder above."), escalated("touch ../outside && echo made")]).then(say("Made."));
    let app = open(&world, &[]);
    app.press("make the file\r");
    assert_screen(&world, "command_approval", &asked(&app, "Run this command?"));
    assert!(!world.exists("../outside"));
    app.press("y\r");
    idle_with(&app, "Made.");
    assert!(world.exists("../outside"));
    assert_screen(&world, "after_leaving", &quit(app));
}

#[test]
fn no_lets_the_turn_go_on_and_esc_stops_it() {
    let world = world();
    world.model.then(escalated("touch ../first")).then(escalated("touch ../second"));
    let app = open(&world, &["work"]);
    asked(&app, "touch ../first");
    app.press("n\r");
    asked(&app, "touch ../second");
    app.press(ESC);
    idle_with(&app, "Stopped.");
    assert_eq!(world.model.requests().len(), 2);
    assert!(!world.exists("../first") && !world.exists("../second"));
}

#[test]
fn a_prefix_that_was_allowed_is_not_asked_about_again() {
    let world = world();
    let make = |name: &str| {
        let cmd = format!("mkdir ../{name}");
        call(
            "exec_command",
            json!({ "cmd": cmd, "sandbox_permissions": "require_escalated", "prefix_rule": ["mkdir"] }),
        )
    };
    world.model.then(make("first")).then(make("second")).then(say("Both."));
    let app = open(&world, &["work"]);
    asked(&app, "commands that start with `mkdir`");
    app.press("p").wait_for("Enter confirms");
    app.press("\r");
    idle_with(&app, "Both.");
    assert!(world.exists("../first") && world.exists("../second"));
}

#[test]
fn keys_that_were_under_way_do_not_answer() {
    let world = world();
    world.model.then(escalated("touch ../first")).then(escalated("touch ../second"));
    let app = open(&world, &["work"]);
    asked(&app, "touch ../first");
    app.type_ahead("yap");
    app.press("y\r");
    asked(&app, "touch ../second");
    app.press("n\r");
    app.wait_until("the keys in the composer", |screen| screen.contains("• done") && screen.contains("▌ yap"));
    assert!(world.exists("../first") && !world.exists("../second"));
}

#[test]
fn a_patch_is_shown_whole_even_if_it_is_taller_than_the_screen() {
    let world = world();
    world.write("notes.txt", "one\ntwo\nthree\n");
    let long: String = (1..=100).map(|number| format!("\n+line {number}.")).collect();
    world.model.then(patch("*** Update File: notes.txt\n@@\n one\n-two\n+2\n three"));
    world.model.then(patch(&format!("*** Add File: long.txt{long}")));
    let app = open(&world, &["--sandbox", "read-only", "edit"]);
    assert_screen(&world, "patch_approval", &asked(&app, "Make these changes?"));
    app.press("y\r");
    asked(&app, "lines above");
    let history = app.history();
    assert!((1..=100).all(|number| history.contains(&format!("+ line {number}."))), "{history}");
    app.press("n\r");
    idle_with(&app, "declined");
    assert!(world.read("notes.txt") == "one\n2\nthree\n" && !world.exists("long.txt"));
}

#[test]
fn an_escape_code_cannot_hide_a_part_of_a_command() {
    let world = world();
    world.model.then(escalated("echo safe \x1b[2K\r\x1b[8m; touch ../hidden"));
    let screen = asked(&open(&world, &["work"]), "Run this command?");
    assert!(screen.contains("echo safe ␛[2K") && screen.contains("␛[8m; touch ../hidden"), "{screen}");
}

#[test]
fn more_rights_are_asked_for_by_name() {
    let world = world();
    let permissions = json!({ "file_system": { "write": [world.user] } });
    world.model.then(call("request_permissions", json!({ "permissions": permissions, "reason": "for the cache" })));
    world.model.then(shell("touch ~/cache"));
    let app = open(&world, &["work"]);
    assert_screen(&world, "permissions_approval", &asked(&app, "Widen the sandbox?"));
    app.press("y\r");
    idle_with(&app, "• done");
    assert!(world.user.join("cache").exists());
}

#[test]
fn a_sub_agents_question_says_whose_it_is() {
    let world = world();
    delegate(&world, escalated("touch ../outside"));
    let app = open(&world, &["work"]);
    asked(&app, "Sub-agent 1: Run this command?");
    app.press("y\r");
    idle_with(&app, "Sub-agent 1 is done CHILD SAYS");
    assert!(world.exists("../outside"));
}

#[test]
fn the_agents_questions_take_a_choice_or_the_users_own_words() {
    let world = world();
    let options = json!([{ "label": "Red", "description": "warm" }, { "label": "Blue", "description": "cold" }]);
    let question =
        |id| json!({ "id": id, "header": "Colour", "question": format!("For the {id}?"), "options": options });
    world.model.then(call("request_user_input", json!({ "questions": [question("door"), question("wall")] })));
    let app = open(&world, &["paint it"]);
    assert_screen(&world, "question", &asked(&app, "For the door?"));
    app.press("2").wait_for("(2 of 2)");
    app.press("3").wait_for("Enter accepts");
    app.press("Green\r");
    idle_with(&app, "• done");
    assert_eq!(world.model.last_output(), r#"{"answers":{"door":{"answers":["Blue"]},"wall":{"answers":["Green"]}}}"#);
}

#[test]
fn an_mcp_tool_is_approved_and_its_form_is_checked_and_sent() {
    let (world, server) = (world(), McpServer::start([json!({ "name": "ask", "inputSchema": {} })]));
    world.configure(&format!("[mcp_servers.shop]\nrequired = true\nurl = '{}'", server.url()));
    let properties = json!({ "count": { "type": "integer", "maximum": 9 }, "gift": { "type": "boolean" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["count"] });
    world.model.then(call("mcp__shop__ask", json!({ "message": "How many?", "requestedSchema": schema })));
    let app = open(&world, &["order"]);
    assert_screen(&world, "mcp_approval", &asked(&app, "Call ask of shop?"));
    app.press("y\r");
    asked(&app, "Fill in the form");
    app.press("y\r").wait_for("? count");
    assert_screen(&world, "mcp_form", &app.press("12\r").wait_for("It must be at most 9."));
    app.press("\x153\r").wait_for("? gift");
    app.press("1").wait_for("Your answers for shop");
    app.press("y");
    idle_with(&app, "• done");
    assert_eq!(world.model.last_output(), r#"{"action":"accept","content":{"count":3,"gift":true}}"#);
    app.press("/mcp\r").wait_for("shop  1 tool: ask");
}

#[test]
fn a_message_that_is_typed_at_an_approval_does_not_give_it() {
    let world = world();
    world.model.then(escalated("echo hi \r# a comment; touch ../ran"));
    let app = open(&world, &["work"]);
    asked(&app, "echo hi \u{240d}# a comment; touch ../ran");
    for message in ["yes, but first", "any", "please stop", "no, wait"] {
        app.press("\r").press(message).wait_for(&format!("▌ {message}"));
        app.press("\x15");
        asked(&app, "touch ../ran");
    }
    idle_with(app.press("n\r"), "• done");
    assert!(!world.exists("../ran") && !world.home.join("rules").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_that_is_not_listed_is_asked_about() {
    let (world, site) = (world(), Site::saying("PAGE"));
    if !has("user namespaces", !world.run(&["doctor"]).stdout.contains("level landlock")) || !crate::has_program("curl")
    {
        return;
    }
    let hosts = "sandbox.hosts = { 'new.test' = '127.0.0.1' }";
    world.configure(&format!("{hosts}\nsandbox.allowed_domains = ['127.0.0.1:{}']", site.port()));
    world.model.then(shell(&format!("curl -sS http://new.test:{}/", site.port())));
    let app = open(&world, &["work"]);
    let screen = asked(&app, "don't ask again for this host");
    assert!(screen.contains(&format!("new.test:{}?", site.port())) && site.visits().is_empty(), "{screen}");
    idle_with(app.press("y\r"), "│ PAGE");
}
