//! The network allowlist. Every name that is let through has a fixed address on loopback or goes to a resolver of the
//! test's own, so none is really looked up.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    net::{IpAddr, Ipv4Addr},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use latigo_core::{
    Approval, Approver, Harness, Host, ThreadOptions, async_trait,
    protocol::{Decision, ServerRequest},
    proxy::Resolver,
    sandbox::Sandbox,
};
use latigo_testkit::*;
use tokio::sync::oneshot::{self, error::TryRecvError};

use crate::{assert_all_ended, each, has, has_program, machine::Machine, world};

const APPROVAL: &str = "item/commandExecution/requestApproval";
const HOSTS: &str =
    "sandbox.hosts = { 'pkg.test' = '127.0.0.1', 'a.pkg.test' = '127.0.0.1', 'new.test' = '127.0.0.1' }";

/// A world that lists `pkg.test`, its subdomains, and the address of a site. `new.test` leads there too, unlisted.
fn world_listing(port: u16) -> World {
    let world = world();
    world.configure(&format!("{HOSTS}\nsandbox.allowed_domains = ['**.pkg.test:*', '127.0.0.1:{port}']"));
    world
}

fn has_namespaces() -> bool {
    has("user namespaces", !world().run(&["doctor"]).stdout.contains("level landlock"))
}

/// That world, if this machine can hold commands to a list.
fn listing(port: u16) -> Option<World> {
    (has_namespaces() && has_program("curl")).then(|| world_listing(port))
}

fn confined(world: &World, flags: &[&str], script: &str) -> Run {
    world.run(&[&["sandbox", "--full-auto"], flags, &["--", "bash", "-c", script]].concat())
}

fn fetch(host: &str, site: &Site) -> String {
    format!("curl -sS http://{host}:{}/", site.port())
}

fn answering(world: &World, decision: &str) -> (Client, String) {
    let mut client = world.connect();
    client.answer = Some(json!({ "decision": decision }));
    let thread = client.thread(json!({ "approvalPolicy": "on-request" }));
    (client, thread)
}

#[test]
fn the_proxy_is_the_only_way_out_at_each_level_that_takes_a_list() {
    let site = Site::saying("PAGE ");
    if !has_program("curl") {
        return;
    }
    let port = site.port();
    Machine::each(|machine| {
        let (world, before) = (world_listing(port), site.visits().len());
        let script = format!(
            "curl -s http://pkg.test:{port}/ http://new.test:{port}/; curl -sp http://a.pkg.test:{port}/
             curl -sSp http://new.test:{port}/ 2>&1; curl -s --noproxy '*' http://127.0.0.1:{port}/; echo direct $?"
        );
        let open = "sandbox_workspace_write.network_access=true";
        let run =
            Run::of(&mut machine.command(&world, &["sandbox", "--full-auto", "-c", open, "bash", "-c", &script]), "");
        if machine.namespaces {
            let refusal = format!("PAGE Latigo: new.test:{port} is not on the network allowlist\nPAGE ");
            assert!(run.stdout.starts_with(&refusal) && run.stdout.contains("403"), "{run:?}");
            assert!(run.stdout.ends_with("direct 7\n") && site.visits().len() == before + 2, "{run:?}");
        } else {
            assert!(
                run.stdout.is_empty() && run.stderr.contains("allowlist at the sandbox level `landlock`"),
                "{run:?}"
            );
        }
    });
}

#[test]
fn a_request_arrives_whole_and_for_the_host_that_was_judged() {
    let site = Site::start(|visit| (201, visit.body.clone()));
    let Some(world) = listing(site.port()) else { return };
    let (port, upload) = (site.port(), "0123456789".repeat(50_000));
    world.write("upload", &upload);
    let script = format!(
        "curl -sS -w '%{{http_code}}' -o echoed --data-binary @upload -H 'Host: other.test' -H 'X-Kept: yes' -U me:secret \
         'http://PKG.test:{port}/a?b=c'; curl -sSp -o tunnelled --data-binary @upload http://pkg.test:{port}/
         curl -s --noproxy '*' $http_proxy/"
    );
    let output = confined(&world, &[], &script).ok();
    assert!(output.starts_with("201Latigo: this proxy takes"), "{output}");
    assert!(world.read("echoed") == upload && world.read("tunnelled") == upload);
    let Visit { path, headers, .. } = &site.visits()[0];
    assert_eq!((&**path, &headers["host"], &*headers["x-kept"]), ("/a?b=c", &format!("pkg.test:{port}"), "yes"));
    assert!(headers.keys().all(|name| !name.starts_with("proxy")), "{headers:?}");
}

#[test]
fn tls_goes_through_untouched() {
    if !has("openssl", Command::new("openssl").arg("version").output().is_ok()) {
        return;
    }
    let keys = world();
    let make =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=pkg.test -keyout key -out cert";
    Run::of(keys.other_command("openssl").args(make.split(' ')), "").ok();
    let serve = "s_server -www -key key -cert cert -accept 127.0.0.1:0";
    let mut server = keys.other_command("openssl").args(serve.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port: Option<u16> = lines.find_map(|line| line.strip_prefix("ACCEPT 127.0.0.1:")?.parse().ok());
    let run = port.and_then(listing).zip(port).map(|(world, port)| {
        confined(&world, &[], &format!("curl -sS --cacert {} https://pkg.test:{port}/", keys.path("cert").display()))
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(port.is_some() && run.is_none_or(|run| run.ok().contains("s_server")));
}

#[test]
fn git_clones_and_pip_installs_from_a_listed_host_only() {
    let pip = Command::new("python3").args(["-m", "pip", "--version"]).output();
    if !has_program("git") || !has("pip", pip.is_ok_and(|output| output.status.success())) {
        return;
    }
    let origin = world();
    let publish = "git init -q source; cd source; echo CLONED > file; git add .
        git -c user.name=Test -c user.email=test@example.com commit -qm first; git update-server-info; cd ..
        python3 -m zipfile -c tiny-1.0-py3-none-any.whl tiny.py tiny-1.0.dist-info";
    origin.write("tiny.py", "INSTALLED");
    origin.write("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n");
    origin.write("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    origin.write("tiny-1.0.dist-info/RECORD", "");
    origin.write("simple/tiny", "<!DOCTYPE html><a href='/tiny-1.0-py3-none-any.whl'>tiny</a>");
    Run::of(origin.other_command("sh").args(["-ec", publish]), "").ok();
    let root = origin.cwd.clone();
    let site = Site::start(move |visit| {
        let file = fs::read(root.join(visit.path.split('?').next().unwrap().trim_matches('/')));
        file.map_or((404, Vec::new()), |bytes| (200, bytes))
    });
    let Some(world) = listing(site.port()) else { return };
    let get = |host: &str| {
        let url = format!("http://{host}:{}", site.port());
        let script = format!(
            "git clone -q {url}/source/.git {host}/clone
             PIP_CONFIG_FILE=/dev/null python3 -m pip install -q --disable-pip-version-check --no-cache-dir --retries 0 \
             --index-url {url}/simple --trusted-host {host} --target {host}/packages tiny"
        );
        confined(&world, &[], &script)
    };
    let refused = get("new.test");
    assert!(refused.code != Some(0) && refused.stderr.contains("403") && site.visits().is_empty(), "{refused:?}");
    // The exit code is no guide: a version manager's wrapper round pip fails when it cannot write to its own folder.
    let allowed = get("pkg.test");
    assert!(world.exists("pkg.test/clone/file") && world.exists("pkg.test/packages/tiny.py"), "{allowed:?}");
    assert_eq!(world.read("pkg.test/clone/file") + &world.read("pkg.test/packages/tiny.py"), "CLONED\nINSTALLED");
}

#[test]
fn a_name_that_leads_to_loopback_needs_that_address_and_port_listed() {
    let (listed, other) = (Site::saying("LISTED"), Site::saying("OTHER"));
    let Some(world) = listing(listed.port()) else { return };
    let literal = format!("curl -s --noproxy '' http://127.0.0.1:{}/", other.port());
    world.model.then(shell(&format!("{}; {literal}", fetch("pkg.test", &other))));
    let (mut client, thread) = answering(&world, "accept");
    client.turn(&thread, "go");
    assert!(other.visits().is_empty() && client.seen(APPROVAL).is_empty());
    assert!(world.model.last_output().contains("leads to 127.0.0.1, which is not a public address"));
    let cure = format!("127.0.0.1:{}", other.port());
    assert!(
        each(client.seen("warning"), "message").iter().any(|text| text.contains(&format!("--allow-domain {cure}")))
    );
    assert_eq!(confined(&world, &["--allow-domain", &cure], &fetch("pkg.test", &other)).ok(), "OTHER");
}

#[test]
fn a_new_host_is_asked_about_once_and_each_answer_does_its_part() {
    for (decision, asked, visits, status) in [
        ("accept", 2, 4, "completed"),
        ("acceptForSession", 1, 4, "completed"),
        ("decline", 2, 0, "completed"),
        ("cancel", 1, 0, "interrupted"),
    ] {
        let site = Site::saying("PAGE");
        let Some(world) = listing(site.port()) else { return };
        let get = fetch("new.test", &site);
        world.model.then(shell(&format!("{get} & {get} & wait; {get}"))).then(shell(&format!("{get} -p")));
        let (mut client, thread) = answering(&world, decision);
        let turn = client.turn(&thread, "go");
        let questions = client.seen(APPROVAL);
        assert_eq!(
            (questions.len(), site.visits().len(), &turn["status"]),
            (asked, visits, &json!(status)),
            "{decision}"
        );
        assert_eq!(questions[0]["command"], format!("connect to new.test:{}", site.port()));
        assert_eq!(questions[0]["networkApprovalContext"], json!({ "host": "new.test", "protocol": "http" }));
        assert_eq!(questions[0]["itemId"], client.items("commandExecution")[0]["id"]);
        assert!(questions[0]["reason"].as_str().unwrap().contains(&get));
        if decision == "decline" {
            assert_eq!(questions[1]["networkApprovalContext"]["protocol"], "https");
            assert!(world.model.last_output().contains("was not approved") && client.seen("warning").is_empty());
        }
        assert_all_ended(&client);
    }
}

#[test]
fn commands_that_run_at_once_each_get_their_own_answer() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    let get = fetch("new.test", &site);
    world.model.then([shell(&format!("{get}yes")), shell(&format!("{get}no"))]);
    let (mut client, thread) = answering(&world, "");
    client.answer = None;
    let turn = client.begin(&thread, "go");
    for _ in 0..2 {
        let asked = client.next_where(|message| message["method"] == APPROVAL);
        let decision = if asked["params"]["reason"].as_str().unwrap().contains("/yes") { "accept" } else { "decline" };
        client.send(&json!({ "id": asked["id"], "result": { "decision": decision } }));
    }
    client.finish(&turn);
    assert_eq!(site.visits().iter().map(|visit| &visit.path).collect::<Vec<_>>(), ["/yes"]);
}

#[test]
fn a_background_command_follows_the_list_as_it_is_now() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    let step = |name: &str, host| {
        format!("until [ -e {name} ]; do sleep 0.02; done; {} > t; mv t {name}.out", fetch(host, &site))
    };
    let script = [step("one", "pkg.test"), step("two", "new.test"), step("three", "pkg.test")].join("; ");
    world.model.then(call("exec_command", json!({ "cmd": script, "yield_time_ms": 250 })));
    let (mut client, thread) = answering(&world, "accept");
    client.turn(&thread, "start it");
    let release = |name: &str| {
        world.write(name, "");
        wait_until("the command has tried", || world.exists(format!("{name}.out")));
        world.read(format!("{name}.out"))
    };
    assert_eq!(release("one"), "PAGE");
    assert!(release("two").contains("is not on the network allowlist"), "between turns nobody can be asked");
    world.configure(HOSTS);
    client.turn(&thread, "the list is gone");
    assert!(release("three").contains("is not on the network allowlist") && site.visits().len() == 1);
}

#[test]
fn exec_refuses_a_new_host_and_names_the_flag_that_adds_it() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    let (entry, script) = (format!("new.test:{}", site.port()), format!("{} -p", fetch("new.test", &site)));
    world.model.then(shell(&script));
    let run = world.run(&["exec", "go"]);
    assert!(run.stderr.contains(&format!("pass --allow-domain {entry}")) && site.visits().is_empty(), "{run:?}");
    assert!(world.model.last_output().contains(&format!("{entry} is not on the network allowlist")));
    assert!(world.model.last_request().text.contains("which allows **.pkg.test:*"));

    world.model.then(shell(&script));
    world.run(&["exec", "--allow-domain", &entry, "resume", "--last", "--allow-domain", "@pypi", "again"]).ok();
    world.model.then(shell(&script));
    world.run(&["exec", "resume", "--last", "the thread keeps it"]).ok();
    assert_eq!(site.visits().len(), 2);
}

#[test]
fn a_threads_list_binds_its_sub_agents_and_its_reviewer_gets_no_network() {
    let (site, helper) = (Site::saying("PAGE"), Model::start());
    let Some(world) = listing(site.port()) else { return };
    world.configure(&format!("{HOSTS}\nmodel_providers.helper.base_url = '{}'", helper.url()));
    let both = format!("{}; {}", fetch("pkg.test", &site), fetch("new.test", &site));
    helper.then(shell(&both));
    let spawn = call("spawn_agent", json!({ "message": "fetch", "provider": "helper", "model": "small" }));
    world.model.then([spawn, call("wait_agent", json!({}))]);
    let list = json!({ "sandbox.allowed_domains": ["pkg.test:*", "127.0.0.1:*"] });
    let (mut client, thread) = world.play(json!({ "config": list }));
    assert!(helper.last_output().contains("PAGELatigo: new.test") && site.visits().len() == 1);

    world.model.then(shell("echo proxy=$http_proxy."));
    let target = json!({ "type": "custom", "instructions": "look" });
    let review = client.call("review/start", json!({ "threadId": thread, "target": target }));
    client.finish(review["turn"]["id"].as_str().unwrap());
    assert!(world.model.requests().iter().flat_map(|request| request.outputs()).any(|text| text.contains("proxy=.")));
}

#[test]
fn a_clients_own_command_keeps_to_the_list() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    let script = format!("{}; {}", fetch("pkg.test", &site), fetch("new.test", &site));
    let result =
        world.connect().call("command/exec", json!({ "command": ["bash", "-c", script], "timeoutMs": 60_000 }));
    assert!(result["stdout"].as_str().unwrap().starts_with("PAGELatigo: new.test"), "{result}");
}

#[test]
fn a_project_widens_the_list_only_once_it_is_trusted() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    world.write(".latigo/config.toml", "sandbox.extra_domains = ['new.test:*']");
    assert!(confined(&world, &[], &fetch("new.test", &site)).ok().contains("is not on the network allowlist"));
    world.run(&["trust"]).ok();
    assert_eq!(confined(&world, &[], &fetch("new.test", &site)).ok(), "PAGE");
}

#[test]
fn a_list_that_is_wrong_or_cannot_hold_is_refused() {
    let Some(world) = listing(1) else { return };
    let mut client = world.connect();
    let refusal = client.refusal("thread/start", json!({ "sandbox": "danger-full-access" }));
    assert!(refusal.contains("a network allowlist under danger-full-access"), "{refusal}");
    let thread = client.thread(json!({}));
    let input = json!([{ "type": "text", "text": "go" }]);
    let params = json!({ "threadId": thread, "input": input, "sandboxPolicy": { "type": "externalSandbox" } });
    let turn = client.call("turn/start", params)["turn"]["id"].take();
    assert!(client.finish(turn.as_str().unwrap())["error"]["message"].as_str().unwrap().contains("cannot enforce"));
    world.run(&["sandbox", "--yolo", "-c", "sandbox.allowed_domains=false", "true"]).ok();

    assert!(world.run(&["exec", "--allow-domain", "@nothing", "go"]).stderr.contains("the presets are"));
    world.configure("sandbox.allowed_domains = ['https://pkg.test']");
    let run = world.run(&["exec", "go"]);
    assert!(run.stderr.contains("config.toml:6") && run.stderr.contains("no scheme or path"), "{run:?}");
    assert!(world.model.requests().is_empty());
}

#[test]
fn granting_the_network_lifts_the_list_for_the_turn() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    let (network, direct) = (json!({ "network": { "enabled": true } }), fetch("127.0.0.1", &site));
    let (mut client, thread) = answering(&world, "");
    client.answer = Some(json!({ "permissions": network }));
    world.model.then(call("request_permissions", json!({ "permissions": network }))).then(shell(&direct));
    client.turn(&thread, "ask");
    world.model.then(shell(&direct));
    client.turn(&thread, "the grant is over");
    assert_eq!(each(&client.items("commandExecution"), "status"), ["completed", "failed"]);
}

#[tokio::test]
async fn a_sandbox_opens_one_port_and_closes_it_when_it_rests() {
    if !has_namespaces() {
        return;
    }
    let sandbox = Sandbox::default();
    // The receiver gets an error once the server has been dropped.
    let open = async || {
        let (held, dropped) = oneshot::channel::<()>();
        let serve = |listener| async move {
            let _held = (listener, held);
            std::future::pending::<()>().await
        };
        (sandbox.open_port(Box::new(move |listener| Box::pin(serve(listener)))).await.unwrap(), dropped)
    };
    let ((port, mut first), (same, unused)) = (open().await, open().await);
    assert!(port == same && unused.await.is_err() && first.try_recv() == Err(TryRecvError::Empty));
    sandbox.rest();
    assert!(first.await.is_err());
    assert_eq!(open().await.1.try_recv(), Err(TryRecvError::Empty));
}

/// Knows `pkg.test` alone, and notes what it is asked.
struct Directory(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Resolver for Directory {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.0.lock().unwrap().push(name.into());
        if name == "pkg.test" { Ok(vec![Ipv4Addr::LOCALHOST.into()]) } else { Err(io::Error::other("no such name")) }
    }
}

struct OnlyHost(&'static str);

#[async_trait]
impl Approver for OnlyHost {
    async fn decide(&self, approval: Approval<'_>) -> Option<Decision> {
        let ServerRequest::CommandApproval(asked) = approval.request else { return None };
        (approval.leaves_sandbox && asked.network_approval_context.as_ref()?.host == self.0).then_some(Decision::Accept)
    }
}

/// Runs `script` in a thread of the library that lists `far.test`, and returns the names that were looked up.
async fn embedded(world: &World, site: &Site, settings: &str, script: &str) -> Vec<String> {
    world.configure(&format!("sandbox.allowed_domains = ['far.test', '127.0.0.1:{}']\n{settings}", site.port()));
    world.model.then(shell(script));
    let (mut host, asked) = (Host::new(&world.home, &world.cwd), Arc::<Mutex<Vec<String>>>::default());
    host.variables = world.variables.iter().map(|(name, value)| (name.into(), value.clone())).collect();
    let harness = Harness::builder(host).resolver(Directory(Arc::clone(&asked))).approver(OnlyHost("pkg.test")).build();
    harness.start_thread(ThreadOptions::default()).await.unwrap().ask("go").await.unwrap();
    harness.shut_down().await;
    asked.lock().unwrap().clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_library_looks_up_only_names_that_are_listed_or_approved() {
    let site = Site::saying("PAGE");
    let Some(world) = listing(site.port()) else { return };
    let script = format!("{}; {}; curl -s http://far.test/", fetch("pkg.test", &site), fetch("secret.test", &site));
    assert_eq!(embedded(&world, &site, "", &script).await, ["pkg.test", "far.test"]);
    let output = world.model.last_output();
    assert!(
        ["PAGE", "was not approved", "cannot reach far.test:80: no such name"].iter().all(|part| output.contains(part)),
        "{output}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_users_own_proxy_is_used_and_its_password_stays_outside() {
    let (site, upstream) = (Site::saying("NEAR "), Site::saying("FAR "));
    let Some(mut world) = listing(site.port()) else { return };
    let address = format!("http://me:hidden@127.0.0.1:{}", upstream.port());
    world
        .variables
        .extend(["ALL_PROXY", "npm_config_proxy", "OTEL_OTHER_ENDPOINT"].map(|name| (name, address.clone().into())));
    embedded(&world, &site, "", "curl -s http://far.test/a").await;
    assert!(world.model.last_output().contains("trust_upstream_lookups") && upstream.visits().is_empty());

    let script = format!("curl -s http://far.test/a; curl -sp http://far.test/b; {}; env", fetch("pkg.test", &site));
    embedded(&world, &site, "sandbox.trust_upstream_lookups = true", &script).await;
    let (output, visits) = (world.model.last_output(), upstream.visits());
    assert!(output.contains("FAR FAR NEAR ") && !output.contains("hidden"), "{output}");
    let seen: Vec<_> =
        visits.iter().map(|visit| (&*visit.path, visit.headers.contains_key("proxy-authorization"))).collect();
    assert_eq!(seen, [("http://far.test/a", true), ("far.test:80", true), ("/b", false)]);

    for (url, except, why) in
        [("socks5://127.0.0.1:1", "", "not an http://"), ("http://127.0.0.1:1", "far.test", "no such name")]
    {
        world.variables.extend([("ALL_PROXY", url.into()), ("NO_PROXY", except.into())]);
        embedded(&world, &site, "", "curl -s http://far.test/").await;
        assert!(world.model.last_output().contains(why), "{url}");
    }
}
