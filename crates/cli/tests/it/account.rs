//! Logging in and out, over the protocol and on the command line.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    time::Duration,
};

use latigo_testkit::{Client, Issuer, Run, Value, World, browse, json};

use crate::world;

const CREDENTIALS: &str = "latigo/credentials.json";

/// A world whose provider is OpenAI, with the mock issuer in place of the real one.
fn openai_world() -> (World, Issuer) {
    let (mut world, issuer) = (world(), Issuer::start());
    world.write(world.home.join("config.toml"), format!("openai_base_url = '{}'", world.model.url()));
    world.variables.insert("LATIGO_AUTH_ISSUER", issuer.url.clone().into());
    (world, issuer)
}

/// The login's id, and the address that the browser comes back to.
fn begin(client: &mut Client, issuer: &Issuer) -> (Value, String) {
    let started = client.call("account/login/start", json!({ "type": "chatgpt", "appBrand": null }));
    (started["loginId"].clone(), issuer.consent(started["authUrl"].as_str().unwrap()))
}

fn signed_in(world: &World, issuer: &Issuer) -> Client {
    let mut client = world.connect();
    browse(&begin(&mut client, issuer).1).unwrap();
    client.next("account/updated");
    client
}

#[test]
fn an_api_key_is_stored_for_its_owner_alone_until_logout() {
    let (world, _issuer) = openai_world();
    let mut client = world.connect();
    assert_eq!(client.call("account/read", json!({})), json!({ "account": null, "requiresOpenaiAuth": true }));
    assert!(
        client.refusal("account/login/start", json!({ "type": "apiKey", "apiKey": "SECRET x" })).contains("one word")
    );

    client.call("account/login/start", json!({ "type": "apiKey", "apiKey": " sk-SECRET\n" }));
    assert_eq!(client.next("account/login/completed"), json!({ "loginId": null, "success": true, "error": null }));
    assert_eq!(client.next("account/updated")["authMode"], "apikey");
    assert_eq!(world.connect().call("account/read", json!({}))["account"], json!({ "type": "apiKey" }));
    assert_eq!(world.home.join(CREDENTIALS).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(client.refusal("account/rateLimits/read", Value::Null).starts_with("chatgpt authentication required"));

    client.call("account/logout", Value::Null);
    assert_eq!(client.next("account/updated")["authMode"], Value::Null);
    assert!(!world.exists(world.home.join(CREDENTIALS)) && !json!(client.log).to_string().contains("SECRET"));
}

#[test]
fn a_key_in_the_environment_is_an_account_and_other_providers_need_none() {
    let (mut world, _issuer) = openai_world();
    world.variables.insert("OPENAI_API_KEY", "sk-anything".into());
    assert_eq!(world.connect().call("account/read", json!({}))["account"]["type"], "apiKey");
    world.configure("");
    assert_eq!(
        world.connect().call("account/read", json!({})),
        json!({ "account": null, "requiresOpenaiAuth": false })
    );
}

#[test]
fn a_browser_sign_in_outlasts_stray_requests_and_logout_revokes_it() {
    let (world, issuer) = openai_world();
    let mut client = world.connect();
    let (login_id, back) = begin(&mut client, &issuer);
    let _unused_connection = TcpStream::connect(back.split('/').nth(2).unwrap()).unwrap();
    assert!(browse(&back.replace("state=", "state=x")).unwrap().starts_with("HTTP/1.1 404"));
    assert!(browse(&back).unwrap().starts_with("HTTP/1.1 200"));

    assert_eq!(client.next("account/login/completed"), json!({ "loginId": login_id, "success": true, "error": null }));
    assert_eq!(client.next("account/updated"), json!({ "authMode": "chatgpt", "planType": "plus" }));
    let account = client.call("account/read", json!({}))["account"].take();
    assert_eq!(account, json!({ "type": "chatgpt", "email": "ada@example.com", "planType": "plus" }));
    assert_eq!(client.call("account/rateLimits/read", Value::Null)["rateLimits"]["planType"], "plus");
    assert_eq!(client.call("account/login/cancel", json!({ "loginId": login_id }))["status"], "notFound");

    client.call("account/logout", Value::Null);
    assert_eq!(issuer.state().revoked, ["refresh-SECRET-1"]);
    assert!(!json!(client.log).to_string().contains("SECRET"));
}

#[test]
fn a_turn_is_paid_for_with_a_fresh_access_token() {
    let (world, issuer) = openai_world();
    issuer.state().reply = json!({ "expires_in": 0 });
    let mut client = signed_in(&world, &issuer);
    issuer.state().reply = json!({});
    let thread = client.thread(json!({}));
    assert_eq!(client.turn(&thread, "hello")["status"], "completed");
    assert_eq!(world.model.last_request().headers["authorization"], "Bearer access-SECRET-2");
    assert!(!world.run(&["threads", "export", &thread]).ok().contains("SECRET"));
}

#[test]
fn a_sign_in_can_be_replaced_cancelled_or_turned_down() {
    let (world, issuer) = openai_world();
    let mut client = world.connect();
    let ((first, _), (second, back)) = (begin(&mut client, &issuer), begin(&mut client, &issuer));
    assert_eq!(client.call("account/login/cancel", json!({ "loginId": first }))["status"], "notFound");
    assert_eq!(client.call("account/login/cancel", json!({ "loginId": second }))["status"], "canceled");
    while client.seen("account/login/completed").len() < 2 {
        client.next("account/login/completed");
    }
    assert!(client.seen("account/login/completed").iter().all(|ended| ended["success"] == false));
    assert!(!browse(&back).is_ok_and(|page| page.contains("200 OK")));

    let page = browse(&(begin(&mut client, &issuer).1 + "&error=%3Cb%3E%1B")).unwrap();
    assert!(page.contains("text/plain") && page.contains("turned down") && !page.contains("<b>"), "{page}");
    assert_eq!(client.next("account/login/completed")["success"], false);
    assert!(client.refusal("account/login/start", json!({ "type": "chatgptDeviceCode" })).contains("not supported"));
    assert_eq!(issuer.state().grants, 0);
}

#[test]
fn processes_that_refresh_at_once_never_spend_a_token_twice() {
    let (world, issuer) = openai_world();
    let mut clients = [signed_in(&world, &issuer), world.connect(), world.connect(), world.connect()];
    issuer.state().delay = Duration::from_millis(200);
    let posted = clients.each_mut().map(|client| client.post("account/read", json!({ "refreshToken": true })));
    for (client, id) in clients.iter_mut().zip(posted) {
        assert_eq!(client.response(id).unwrap()["account"]["type"], "chatgpt");
    }
    let grants = issuer.state().grants;
    assert!(grants > 1 && world.read(world.home.join(CREDENTIALS)).contains(&format!("refresh-SECRET-{grants}")));
}

#[test]
fn logout_removes_the_tokens_even_if_the_issuer_is_down() {
    let (world, issuer) = openai_world();
    signed_in(&world, &issuer);
    issuer.state().failure = Some((500, json!({})));
    assert!(world.run(&["logout"]).stderr.contains("could not be revoked"));
    assert_eq!(world.run(&["login", "status"]).code, Some(1));
}

#[test]
fn the_command_takes_a_pasted_address_in_place_of_the_browser() {
    let (world, issuer) = openai_world();
    let mut login =
        world.command(&["login", "--no-browser"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = said.find(|line| line.starts_with("http")).unwrap();
    writeln!(login.stdin.as_ref().unwrap(), "oops\n {}\r", issuer.consent(&url)).unwrap();
    let rest: String = said.collect();
    assert!(login.wait().unwrap().success() && rest.contains("paste the whole") && rest.contains("your ChatGPT plan"));
    assert_eq!(world.run(&["login", "status"]).stderr, "Logged in using ChatGPT as ada@example.com\n");
}

#[test]
fn the_command_stores_a_piped_key_over_a_damaged_file() {
    let (world, _issuer) = openai_world();
    world.write(world.home.join(CREDENTIALS), r#"{"type": "sk-SECRET"}"#);
    let damaged = world.run(&["login", "status"]).stderr;
    assert!(damaged.contains("credentials.json is damaged") && !damaged.contains("SECRET"), "{damaged}");

    let log_in = |key: &str| Run::of(&mut world.command(&["login", "--with-api-key"]), key);
    assert_eq!(log_in("\n").code, Some(1));
    assert_eq!(log_in("\u{feff}sk-SECRET\r\n").stderr, "Logged in using an API key\n");
    assert!(world.read(world.home.join(CREDENTIALS)).contains("\"sk-SECRET\""));
    world.configure("forced_login_method = 'chatgpt'");
    assert!(log_in("sk-other").stderr.contains("forced_login_method"));
}
