//! Credentials for servers that are reached over HTTP.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use latigo_testkit::{McpServer, Run, World, browse, call, json, mcp_tool};

use super::await_status;
use crate::world;

/// A world whose one server, `s`, takes no token that anybody has.
fn guarded(keys: &str) -> (World, McpServer) {
    let (world, server) = (world(), McpServer::start([mcp_tool("echo")]));
    server.state().token = Some("bearer-SECRET".into());
    world.configure(&format!("[mcp_servers.s]\nurl = '{}'\n{keys}", server.url()));
    (world, server)
}

fn check(world: &World) -> Run {
    world.run(&["mcp", "get", "s", "--check"])
}

/// Signs in as a user does whose browser is on another machine.
fn log_in(world: &World, server: &McpServer) {
    let mut command = world.command(&["mcp", "login", "s", "--no-browser"]);
    let mut login = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map_while(Result::ok);
    let url = lines.find(|line| line.starts_with("http")).unwrap();
    assert!(url.contains("scope=tools"), "{url}");
    writeln!(login.stdin.take().unwrap(), "http://127.0.0.1/callback?code=c&state=other\n{}", server.consent(&url))
        .unwrap();
    assert!(login.wait().unwrap().success());
}

#[test]
fn a_bearer_token_and_headers_are_sent_and_follow_no_redirect_elsewhere() {
    let (mut world, server) =
        guarded("bearer_token_env_var = 'TOKEN'\nhttp_headers.X-A = 'a'\nenv_http_headers.X-B = 'B'");
    world.variables.extend([("TOKEN", "wrong".into()), ("B", "b".into())]);
    assert!(check(&world).stderr.contains("did not accept the configured credentials"));
    world.variables.insert("TOKEN", "bearer-SECRET\n".into());
    assert!(check(&world).ok().contains("tools: echo"));
    let headers = server.state().requests.last().unwrap().headers.clone();
    assert_eq!([&headers["x-a"], &headers["x-b"]], ["a", "b"]);

    let elsewhere = McpServer::start([]);
    server.state().moved_to = Some(elsewhere.url());
    assert!(check(&world).stderr.contains(&format!("redirects to {}", elsewhere.url())));
    assert!(elsewhere.state().requests.is_empty());
}

#[test]
fn a_client_signs_in_and_the_thread_then_has_the_server() {
    let (world, server) = guarded("");
    let mut client = world.connect();
    let thread = client.thread(json!({}));
    assert_eq!(await_status(&mut client, "failed")["failureReason"], "reauthenticationRequired");
    let status = client.call("mcpServerStatus/list", json!({}))["data"][0].take();
    assert_eq!([&status["authStatus"], &status["runtimeStatus"]], ["notLoggedIn", "authenticationRequired"]);

    // A second login takes the place of the first.
    let [abandoned, login] = [(); 2].map(|()| client.call("mcpServer/oauth/login", json!({ "name": "s" })));
    let cancelled = client.seen("mcpServer/oauthLogin/completed")[0];
    assert!(cancelled["success"] == false && cancelled["loginId"] == abandoned["loginId"]);
    assert!(browse(&server.consent(login["authorizationUrl"].as_str().unwrap())).unwrap().contains("200 OK"));
    let completed = client.next("mcpServer/oauthLogin/completed");
    assert!(completed["success"] == true && completed["loginId"] == login["loginId"]);
    world.model.then(call("mcp__s__echo", json!({})));
    client.turn(&thread, "go");
    assert_eq!(world.model.last_output(), "echo got {}");
    assert!(!json!(client.log).to_string().contains("SECRET"));
}

#[test]
fn processes_that_share_a_login_refresh_it_once() {
    let (mut world, server) = guarded("");
    world.variables.insert("RUST_LOG", "trace".into());
    assert!(check(&world).stderr.contains("run `latigo mcp login s`"));
    log_in(&world, &server);
    let folder = fs::read_dir(world.home.join("latigo/mcp")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::metadata(folder.join("grant.json")).unwrap().permissions().mode() & 0o777, 0o600);

    server.state().token = Some("the old one has expired".into());
    let runs =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| check(&world))).map(|run| run.join().unwrap()));
    assert!(runs.iter().all(|run| run.code == Some(0) && !run.stderr.contains("SECRET")), "{runs:?}");
    assert_eq!(server.state().grants, 2);

    // Once the issuer has ended the grant, only a new login helps.
    server.state().grants += 1;
    server.state().token = Some("revoked".into());
    assert!(check(&world).stderr.contains("needs a login"));
    assert!(world.run(&["mcp", "list"]).ok().contains("not_logged_in"));
}

#[test]
fn tokens_go_to_no_other_address_and_a_logout_removes_them() {
    let (world, server) = guarded("");
    log_in(&world, &server);
    let other = McpServer::start([]);
    world.run(&["mcp", "-c", &format!("mcp_servers.s.url='{}'", other.url()), "get", "s", "--check"]).ok();
    assert!(other.state().requests.iter().all(|request| !request.headers.contains_key("authorization")));
    check(&world).ok();
    assert!(world.run(&["mcp", "logout", "s"]).ok().contains("Logged out"));
    assert!(check(&world).stderr.contains("needs a login"));
}

#[test]
fn a_client_with_its_own_credentials_needs_no_browser() {
    let (mut world, server) =
        guarded("oauth = { grant = 'client_credentials', client_id = 'ci', client_secret_env_var = 'KEY' }");
    world.variables.insert("KEY", "client-SECRET".into());
    assert!(check(&world).ok().contains("tools: echo"));
    check(&world).ok();
    assert_eq!(server.state().grants, 1);
}
