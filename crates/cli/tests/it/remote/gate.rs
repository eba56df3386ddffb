//! Who is let in.

use std::{
    fs::{self, Permissions},
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
};

use latigo_testkit::*;

use super::{ANY_PORT, attach, listen, token, token_file};
use crate::world;

const TOKEN: &str = "a-token-that-is-long-enough";

/// The status with which the server answers a request for a WebSocket.
fn status(server: &Listener, path: &str, headers: &[&str]) -> u16 {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    let host = format!("Host: {}", server.address());
    let host = (!headers.iter().any(|header| header.starts_with("Host"))).then_some(host.as_str());
    let upgrade = [
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
    ];
    let lines: Vec<_> = host.into_iter().chain(upgrade).chain(headers.iter().copied()).collect();
    write!(stream, "GET {path} HTTP/1.1\r\n{}\r\n\r\n", lines.join("\r\n")).unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}

fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

#[test]
fn with_no_flags_a_listener_makes_a_private_token_and_keeps_it() {
    let world = world();
    let server = world.listen(ANY_PORT, &[]);
    let (file, made) = (token_file(&world), token(&world));
    assert!(server.notices.contains(&file) && !server.notices.contains(&made));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(["/", "/readyz", "/healthz"].map(|path| status(&server, path, &[])), [401, 200, 200]);
    assert_eq!(status(&server, &format!("/?token={made}"), &[&bearer(TOKEN)]), 401);
    assert_eq!(status(&server, "/", &[&format!("Sec-WebSocket-Protocol: latigo, bearer.{made}")]), 101);
    assert_eq!(status(&world.listen(ANY_PORT, &[]), "/", &[&bearer(&made)]), 101);

    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    assert!(world.run(&["app-server", "--listen", ANY_PORT]).stderr.contains("other users can read the token"));
}

#[test]
fn a_foreign_origin_or_host_is_refused_even_with_the_token() {
    let world = world();
    let allowed = ["--allow-host", "agents.example", "--allow-origin", "https://Tools.example/"];
    let server = world.listen(ANY_PORT, &allowed);
    let token = bearer(&token(&world));
    for (header, expected) in [
        ("Origin: https://other.example", 403),
        ("Origin: null", 403),
        ("Origin: http://127.0.0.1:1", 403),
        ("Origin: https://tools.example.other.example", 403),
        ("Host: other.example", 403),
        ("Host: localhost.other.example", 403),
        ("Origin: https://tools.example", 101),
        (&format!("Origin: http://{}", server.address()), 101),
        ("Host: agents.example", 101),
        ("Host: localhost:9", 101),
    ] {
        assert_eq!(status(&server, "/", &[&token, header]), expected, "{header}");
    }
}

#[test]
fn a_token_comes_from_a_file_as_editors_save_it_or_is_known_by_its_digest() {
    let world = world();
    world.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let from_file = ["--ws-auth", "capability-token", "--ws-token-file", "token"];
    let by_digest = ["--ws-token-sha256", "553d00c34e6f23283597ae9dd5b2aee18bfc4f1cf4444a3ae5f9f7ebdbeb32c6"];
    for flags in [&from_file[..], &by_digest] {
        let server = world.listen(ANY_PORT, flags);
        assert_eq!([TOKEN, "", flags[1]].map(|token| status(&server, "/", &[&bearer(token)])), [101, 401, 401]);
    }
    for bad in ["", "short\n", "two words that are long enough"] {
        world.write("token", bad);
        let run = world.run(&["app-server", "--listen", ANY_PORT, "--ws-token-file", "token"]);
        assert!(run.code == Some(1) && run.stderr.contains("one word of at least 16"), "{run:?}");
    }
}

#[test]
fn a_sandboxed_command_can_read_no_token() {
    let world = world();
    drop(world.listen(ANY_PORT, &[]));
    world.write("../token", TOKEN);
    let server = world.listen(ANY_PORT, &["--ws-token-file", "../token"]);
    world.model.then(shell(&format!("cat ../token {}; echo tried", token_file(&world))));
    world.run(&["exec", "--remote", &server.url, "--remote-auth-token-file", "../token", "go"]).ok();
    let output = world.model.last_output();
    assert!(output.contains("tried") && !output.contains(TOKEN) && !output.contains(&token(&world)), "{output}");
}

#[test]
fn a_unix_socket_is_its_owners_and_only_a_dead_one_is_replaced() {
    let world = world();
    assert!(world.run(&["app-server", "proxy"]).stderr.contains("start one with"));
    let server = listen(&world);
    let path = server.url.trim_start_matches("unix://").to_owned();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(world.run(&["app-server", "--listen", "unix://"]).stderr.contains("another server is listening"));

    drop(server);
    let mut server = listen(&world);
    attach(&world).thread(json!({}));
    assert_eq!(world.run(&["exec", "--remote", "unix://", "hi"]).ok(), "done\n");
    signal(&server.child, "TERM");
    assert!(server.child.wait().unwrap().success() && !world.exists(&path));

    world.write("notes", "mine");
    assert!(world.run(&["app-server", "--listen", "unix://notes"]).stderr.contains("a file is in the way"));
    assert_eq!(world.read("notes"), "mine");
}
