//! An MCP server that runs inside the test, and is reached through a real program's stdio or over HTTP.
//!
//! What a tool does follows from the last word of its name:
//! `reply` returns its arguments as the result, `crash` drops the connection, `hang` never answers, `count` reports
//! progress, `ask` elicits with its arguments as the params, `grow` adds a tool, and `flood` returns 33 MiB.
//! Any other returns its name and arguments as text.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use url::Url;

use crate::{Request, extended, issuer::fields, model::read_request, wait_until};

const PAGE: usize = 7;
const JSON: &str = "content-type: application/json";

#[derive(Clone)]
pub struct McpServer {
    port: u16,
    state: Arc<Mutex<McpState>>,
}

#[derive(Default)]
pub struct McpState {
    pub tools: Vec<Value>,
    /// Speaks 2026-07-28, which has no `initialize`.
    pub is_stateless: bool,
    /// Drops a connection that does not begin with `initialize`.
    pub is_strict: bool,
    /// Keeps the list of tools back while it is set.
    pub is_held: bool,
    pub has_endless_list: bool,
    /// Every message that has come.
    pub received: Vec<Value>,
    /// Every HTTP request that has come.
    pub requests: Vec<Arc<Request>>,
    /// The one bearer token that is accepted. Each OAuth grant replaces it with `access-SECRET-n`.
    pub token: Option<String>,
    pub grants: usize,
    /// Where HTTP requests are redirected to.
    pub moved_to: Option<String>,
    /// The stream that asked for news of changes, and the id of that request.
    subscriber: Option<(Wire, Value)>,
}

/// The way back to the client.
#[derive(Clone)]
struct Wire {
    stream: Arc<Mutex<TcpStream>>,
    is_http: bool,
}

impl Wire {
    fn send(&self, message: Value) {
        let message = extended(json!({ "jsonrpc": "2.0" }), message);
        let text = if self.is_http { format!("data: {message}\n\n") } else { format!("{message}\n") };
        self.stream.lock().write_all(text.as_bytes()).ok();
    }

    fn cut(&self) -> Option<Value> {
        self.stream.lock().shutdown(Shutdown::Both).ok();
        None
    }
}

/// A tool that takes any arguments, and is marked read-only.
pub fn mcp_tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } })
}

impl McpServer {
    pub fn start(tools: impl IntoIterator<Item = Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, state) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(McpState::default())));
        state.lock().tools.extend(tools);
        let alive = Arc::downgrade(&state);
        thread::spawn(move || {
            while let (Ok((stream, _)), Some(state)) = (listener.accept(), alive.upgrade()) {
                thread::spawn(move || Self { port, state }.serve(stream));
            }
        });
        Self { port, state }
    }

    pub fn state(&self) -> MutexGuard<'_, McpState> {
        self.state.lock()
    }

    /// The keys of a program that runs `prelude` in bash, and then connects its stdio to this server.
    pub fn stdio_keys(&self, prelude: &str) -> String {
        let script = format!("{prelude}\nexec 3<>/dev/tcp/127.0.0.1/{}; cat <&0 >&3 & exec cat <&3", self.port);
        format!("command = 'bash'\nargs = ['-c', {}]\n", json!(script))
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.origin())
    }

    /// The params of each message so far with this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let state = self.state();
        state.received.iter().filter(|message| message["method"] == method).map(|it| it["params"].clone()).collect()
    }

    /// The user consents on the page at `url`. Returns the address that the browser is sent to.
    pub fn consent(&self, url: &str) -> String {
        let query = fields(url.strip_prefix(&format!("{}/authorize?", self.origin())).unwrap());
        assert_eq!((&*query["code_challenge_method"], &query["resource"]), ("S256", &self.url()));
        Url::parse_with_params(&query["redirect_uri"], [("code", "c"), ("state", &query["state"])]).unwrap().into()
    }

    fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        let mut input = BufReader::new(stream.try_clone()?);
        let wire = Wire { stream: Arc::new(Mutex::new(stream)), is_http: !input.fill_buf()?.starts_with(b"{") };
        if wire.is_http {
            let (is_post, request) = read_request(&mut input)?;
            return self.serve_http(is_post, &Arc::new(request), &wire);
        }
        for line in input.lines() {
            let (server, wire, message) = (self.clone(), wire.clone(), serde_json::from_str(&line?)?);
            thread::spawn(move || server.receive(&message, &wire));
        }
        wire.cut();
        Ok(())
    }

    fn serve_http(&self, is_post: bool, request: &Arc<Request>, wire: &Wire) -> io::Result<()> {
        let (origin, mut state) = (self.origin(), self.state());
        state.requests.push(Arc::clone(request));
        let bearer = request.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let (status, header, body) = match request.path.split('?').next().unwrap() {
            _ if let Some(place) = &state.moved_to => (307, format!("location: {place}"), json!({})),
            "/.well-known/oauth-protected-resource/mcp" => {
                (200, JSON.into(), json!({ "resource": self.url(), "authorization_servers": [origin] }))
            }
            "/.well-known/oauth-authorization-server" => {
                let endpoints = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                });
                (200, JSON.into(), endpoints)
            }
            "/register" => {
                (201, JSON.into(), json!({ "client_id": "c", "client_secret": "SECRET", "redirect_uris": [] }))
            }
            "/token" => state.grant(request),
            "/mcp" if state.token.is_some() && state.token.as_deref() != bearer => {
                (401, "www-authenticate: Bearer scope=\"tools\"".into(), json!({}))
            }
            "/mcp" if is_post && request.body.get("id").and(request.body.get("method")).is_some() => {
                drop(state);
                let head = "HTTP/1.1 200 Mock\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n";
                wire.stream.lock().write_all(head.as_bytes())?;
                self.receive(&request.body, wire);
                return Ok(());
            }
            "/mcp" if is_post => {
                state.received.push(request.body.clone());
                (202, JSON.into(), json!({}))
            }
            path => (if path == "/mcp" { 405 } else { 404 }, JSON.into(), json!({})),
        };
        write!(wire.stream.lock(), "HTTP/1.1 {status} Mock\r\nconnection: close\r\n{header}\r\n\r\n{body}")
    }

    fn receive(&self, message: &Value, wire: &Wire) {
        self.state().received.push(message.clone());
        if let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id"))
            && let Some(answer) = self.answer(method, id, &message["params"], wire)
        {
            wire.send(extended(json!({ "id": id }), answer));
        }
    }

    fn answer(&self, method: &str, id: &Value, params: &Value, wire: &Wire) -> Option<Value> {
        let McpState { is_stateless, is_strict, .. } = *self.state();
        let identity = json!({ "name": "mock", "version": "1" });
        let offer = json!({ "capabilities": { "tools": { "listChanged": true }, "resources": {} }, "instructions": "Be brief." });
        let result = match method {
            "server/discover" if is_strict => return wire.cut(),
            "server/discover" if is_stateless => {
                let meta = json!({ "io.modelcontextprotocol/serverInfo": identity });
                extended(
                    offer,
                    json!({ "supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "private", "_meta": meta }),
                )
            }
            "initialize" if !is_stateless => {
                extended(offer, json!({ "protocolVersion": "2025-06-18", "serverInfo": identity }))
            }
            "subscriptions/listen" => {
                let params = extended(of_subscription(id), json!({ "notifications": params["notifications"] }));
                wire.send(json!({ "method": "notifications/subscriptions/acknowledged", "params": params }));
                self.state().subscriber = Some((wire.clone(), id.clone()));
                return None;
            }
            "tools/list" => {
                wait_until("the list was released", || !self.state().is_held);
                let (state, start) = (self.state(), params["cursor"].as_str().map_or(0, |at| at.parse().unwrap()));
                let next =
                    (start + PAGE < state.tools.len() || state.has_endless_list).then(|| (start + PAGE).to_string());
                json!({ "tools": Vec::from_iter(state.tools.iter().skip(start).take(PAGE)), "nextCursor": next })
            }
            "tools/call" => self.call(params, is_stateless, wire)?,
            "resources/list" => json!({ "resources": [{ "uri": "memo://1", "name": "memo" }] }),
            "resources/read" if params["uri"] == "memo://1" => {
                json!({ "contents": [{ "uri": "memo://1", "text": "buy milk" }] })
            }
            _ => return Some(json!({ "error": { "code": -32601, "message": format!("no {method} like that") } })),
        };
        Some(
            json!({ "result": if is_stateless { extended(json!({ "resultType": "complete" }), result) } else { result } }),
        )
    }

    fn call(&self, params: &Value, is_stateless: bool, wire: &Wire) -> Option<Value> {
        let (name, arguments) = (params["name"].as_str()?, &params["arguments"]);
        let text = match name.rsplit('_').next()? {
            "reply" => return Some(arguments.clone()),
            "crash" => return wire.cut(),
            "hang" => return None,
            "flood" => "x".repeat(33 << 20),
            "count" => {
                for step in [1, 2] {
                    let progress =
                        json!({ "progressToken": params["_meta"]["progressToken"], "progress": step, "total": 2 });
                    wire.send(json!({ "method": "notifications/progress", "params": progress }));
                }
                "counted".into()
            }
            "grow" => {
                let mut state = self.state();
                state.tools.push(mcp_tool("sprout"));
                let (wire, id) = state.subscriber.clone().unwrap_or((wire.clone(), Value::Null));
                let params = if id.is_null() { json!({}) } else { of_subscription(&id) };
                wire.send(json!({ "method": "notifications/tools/list_changed", "params": params }));
                "grown".into()
            }
            "ask" if is_stateless && params["requestState"] != "asked" => {
                let requests = json!({ "q": { "method": "elicitation/create", "params": arguments } });
                return Some(
                    json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "asked" }),
                );
            }
            "ask" if is_stateless => params["inputResponses"]["q"].to_string(),
            "ask" => {
                let id = format!("q{}", self.state().received.len());
                wire.send(json!({ "id": id, "method": "elicitation/create", "params": arguments }));
                let answer = || self.state().received.iter().find(|message| message["id"] == id).cloned();
                wait_until("the question was answered", || answer().is_some());
                answer()?["result"].to_string()
            }
            _ => format!("{name} got {arguments}"),
        };
        Some(json!({ "content": [{ "type": "text", "text": text }] }))
    }
}

impl McpState {
    /// Each refresh token works once, and only for the client that was registered.
    fn grant(&mut self, request: &Request) -> (u16, String, Value) {
        let form = fields(&request.text);
        let is_current =
            form.get("refresh_token").is_none_or(|token| *token == format!("refresh-SECRET-{}", self.grants));
        if !is_current || !request.headers.contains_key("authorization") && !form.contains_key("client_secret") {
            return (400, JSON.into(), json!({ "error": "invalid_grant" }));
        }
        self.grants += 1;
        self.token = Some(format!("access-SECRET-{}", self.grants));
        let refresh = format!("refresh-SECRET-{}", self.grants);
        (
            200,
            JSON.into(),
            json!({ "access_token": self.token, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600 }),
        )
    }
}

fn of_subscription(id: &Value) -> Value {
    json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": id } })
}
