//! The app on a server that outlives it, over a link that fails.

use latigo_testkit::*;

use super::*;
use crate::world;

const LOST: &str = "Connection lost";

struct Link {
    relay: Relay,
    _server: Listener,
}

impl Link {
    fn new(world: &World) -> Self {
        let server = world.listen("ws://127.0.0.1:0", &[]);
        Self { relay: Relay::to(server.address()), _server: server }
    }

    fn open(&self, world: &World, prompt: &str) -> Terminal {
        let address = format!("ws://{}", self.relay.address);
        open(world, &["--remote", &address, "--remote-auth-token-file", "../home/latigo/token", prompt])
    }

    fn go_down(&self) {
        self.relay.cut_after(|| 0);
        self.relay.cut();
    }

    fn come_up(&self) {
        self.relay.cut_after(|| isize::MAX);
    }
}

#[test]
fn after_a_dropped_connection_it_shows_what_it_missed_once_and_the_open_approval() {
    let world = world();
    world.model.then([say("BEFORE"), shell("echo EARLY; until test -e go; do sleep 0.05; done; seq 7 7")]);
    world.model.then([say("MEANWHILE"), escalated("touch ../outside")]).then(say("AFTER"));
    let link = Link::new(&world);
    let app = link.open(&world, "work");
    app.wait_for("│ EARLY");

    link.go_down();
    app.wait_for(LOST);
    world.write("go", "");
    wait_until("the turn has gone on alone", || world.model.requests().len() == 2);
    link.come_up();
    asked(&app, "Run this command?");

    // An answer that is given while the link is down is delivered later.
    link.go_down();
    app.wait_for(LOST);
    app.press("y\r").wait_for("Enter steers");
    link.come_up();
    idle_with(&app, "AFTER");
    assert!(world.exists("../outside"));

    // So is a message.
    link.go_down();
    app.wait_for(LOST);
    app.press("WHILE AWAY\r").wait_for("↳ WHILE AWAY");
    link.come_up();
    idle_with(&app, "• done");
    assert_eq!(world.model.last_request().text.matches("WHILE AWAY").count(), 1);
    assert_screen(&world, "after_outages", &app.history());
}

#[test]
fn leaving_leaves_the_approval_open_for_the_command_that_comes_back() {
    let world = world();
    world.model.then(escalated("touch ../outside"));
    let link = Link::new(&world);
    let app = link.open(&world, "work");
    asked(&app, "Run this command?");
    let left = quit(app).replace('\n', "");
    let (_, command) = left.split_once("The turn goes on. To come back: latigo ").unwrap();

    let app = launch(&world, &Vec::from_iter(command.split(' ')));
    asked(&app, "Run this command?");
    idle_with(app.press("y\r"), "• done");
    assert!(world.exists("../outside"));
}

#[test]
fn a_question_that_another_client_answers_goes_away() {
    let world = world();
    world.model.then(escalated("touch ../outside"));
    let server = world.listen("unix://", &[]);
    let first = open(&world, &["--remote", &server.url, "work"]);
    asked(&first, "Run this command?");
    let second = launch(&world, &["--remote", &server.url, "resume", "--last"]);
    asked(&second, "Run this command?");
    second.press("y\r");
    assert!(!idle_with(&first, "• done").contains("Run this command?") && world.exists("../outside"));
}

#[test]
fn a_server_that_does_not_let_it_in_is_named() {
    let world = world();
    let server = world.listen("ws://127.0.0.1:0", &[]);
    let mut app = launch(&world, &["--remote", &server.url]);
    assert_eq!(app.exit_code(), Some(1));
    assert!(app.is_restored() && app.history().contains("does not let this client in"), "{}", app.history());
}
