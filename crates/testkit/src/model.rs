//! A model service on loopback that follows a script and records what it is sent.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread,
    time::Instant,
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{Reply, Visit, model_socket, refuse, say, site::read_visit};

type Responder = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub struct Model {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(crate) struct State {
    script: VecDeque<Reply>,
    responder: Option<Responder>,
    /// The bodies that `GET` gives, by path.
    pages: BTreeMap<String, String>,
    requests: Vec<Arc<Request>>,
    unpaired: Vec<String>,
    is_hasty: bool,
    takes_websockets: bool,
    /// Each that has been accepted.
    websockets: Vec<TcpStream>,
    /// The method and path of each request that was not for a reply.
    visits: Vec<String>,
}

pub struct Request {
    pub method: String,
    pub path: String,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    /// As it was sent.
    pub text: String,
    /// On a WebSocket, its `input` also has what `previous_response_id` stands for.
    pub body: Value,
    pub at: Instant,
}

impl Request {
    pub fn input(&self) -> &[Value] {
        self.body["input"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The text of every tool output, in order.
    pub fn outputs(&self) -> Vec<&str> {
        self.input().iter().filter_map(|item| item["output"].as_str()).collect()
    }

    /// A call without its output, or the reverse. The real service refuses both.
    fn unpaired(&self) -> Option<String> {
        let ids = |is_output: bool| -> BTreeSet<&str> {
            let of_kind = self.input().iter().filter(|item| item.get("output").is_some() == is_output);
            of_kind.filter_map(|item| item["call_id"].as_str()).collect()
        };
        ids(true).symmetric_difference(&ids(false)).next().map(|id| id.to_string())
    }
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&model.state);
        thread::spawn(move || {
            while let (Ok((stream, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                thread::spawn(move || serve(stream, &state));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Adds a reply to the script. When that runs out, the model says "done".
    pub fn then(&self, reply: impl Into<Reply>) -> &Self {
        self.state.lock().script.push_back(reply.into());
        self
    }

    /// Works out every reply for which the script has none.
    pub fn otherwise(&self, responder: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state.lock().responder = Some(Arc::new(responder));
    }

    /// Answers `GET path`, such as `/v1/models`.
    pub fn serve_page(&self, path: &str, body: &Value) {
        self.state.lock().pages.insert(path.into(), body.to_string());
    }

    /// From now on requests are neither parsed nor kept, so that a benchmark does not measure that.
    pub fn hurry(&self) {
        self.state.lock().is_hasty = true;
    }

    /// Without this, an upgrade gets 404.
    pub fn take_websockets(&self) {
        self.state.lock().takes_websockets = true;
    }

    /// Cuts every WebSocket.
    pub fn hang_up(&self) {
        self.state.lock().websockets.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// The method and path of each request that was not for a reply, upgrades included.
    pub fn visits(&self) -> Vec<String> {
        self.state.lock().visits.clone()
    }

    /// Every request for a reply so far.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.state.lock().requests.clone()
    }

    pub fn last_request(&self) -> Arc<Request> {
        self.requests().pop().expect("the model was never asked")
    }

    /// The text of the newest tool output that the model has been sent.
    pub fn last_output(&self) -> String {
        self.last_request().outputs().pop().expect("the model has seen no tool output").into()
    }

    pub fn forget_requests(&self) {
        self.state.lock().requests.clear();
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let unpaired = std::mem::take(&mut self.state.lock().unpaired);
        self.state = Arc::default();
        // This wakes the listener, which then finds the state gone.
        TcpStream::connect(self.address).ok();
        assert!(thread::panicking() || unpaired.is_empty(), "requests had unpaired tool calls: {unpaired:?}");
    }
}

fn serve(stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut input, mut output) = (BufReader::new(&stream), &stream);
    loop {
        let (is_post, request) = read_request_if(&mut input, || !state.lock().is_hasty)?;
        if !is_post {
            let mut locked = state.lock();
            locked.visits.push(format!("{} {}", request.method, request.path));
            if locked.takes_websockets && request.headers.contains_key("sec-websocket-key") {
                locked.websockets.push(stream.try_clone()?);
                drop(locked);
                let served = model_socket::serve(&stream, &request, state);
                return stream.shutdown(Shutdown::Both).and(served);
            }
        }
        let head = |status, kind| format!("HTTP/1.1 {status} Scripted\r\ncontent-type: {kind}\r\n");
        let open_ended = format!("{}connection: close\r\n\r\n", head(200, "text/event-stream"));
        match if is_post { reply_to(Arc::new(request), state) } else { page(&request, state) } {
            Reply::Events(events) => {
                output.write_all(
                    format!("{}content-length: {}\r\n\r\n{events}", head(200, "text/event-stream"), events.len())
                        .as_bytes(),
                )?;
            }
            Reply::Status { status, headers, body } => {
                let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                output.write_all(
                    format!(
                        "{}{headers}content-length: {}\r\n\r\n{body}",
                        head(status, "application/json"),
                        body.len()
                    )
                    .as_bytes(),
                )?;
            }
            Reply::Slow(events, pause) => {
                let mut pieces = [open_ended.as_str()].into_iter().chain(events.split_inclusive("\n\n"));
                return pieces.try_for_each(|piece| output.write_all(piece.as_bytes()).map(|()| thread::sleep(pause)));
            }
            Reply::Fed(events) => {
                return [open_ended].into_iter().chain(events).try_for_each(|piece| output.write_all(piece.as_bytes()));
            }
            Reply::Stall(events) => {
                output.write_all((open_ended + &events).as_bytes())?;
                return input.read_to_end(&mut Vec::new()).map(drop);
            }
        }
    }
}

pub(crate) fn reply_to(request: Arc<Request>, state: &Mutex<State>) -> Reply {
    let mut locked = state.lock();
    if !locked.is_hasty {
        locked.requests.push(Arc::clone(&request));
    }
    if let Some(id) = request.unpaired() {
        locked.unpaired.push(id);
        return refuse(400, "invalid_request_error", "a tool call is unpaired");
    }
    let (scripted, responder) = (locked.script.pop_front(), locked.responder.clone());
    drop(locked);
    scripted.or_else(|| responder.map(|responder| responder(&request))).unwrap_or_else(|| say("done").into())
}

fn page(request: &Request, state: &Mutex<State>) -> Reply {
    match state.lock().pages.get(request.path.split('?').next().unwrap_or_default()) {
        _ if request.method == "HEAD" => Reply::Status { status: 404, headers: Vec::new(), body: String::new() },
        Some(body) => Reply::Status { status: 200, headers: Vec::new(), body: body.clone() },
        None => refuse(404, "not_found", "there is no such page"),
    }
}

pub(crate) fn read_request(input: &mut impl BufRead) -> io::Result<(bool, Request)> {
    read_request_if(input, || true)
}

fn read_request_if(input: &mut impl BufRead, is_to_be_parsed: impl Fn() -> bool) -> io::Result<(bool, Request)> {
    let Visit { method, path, headers, body } = read_visit(input)?;
    let text = String::from_utf8(body).map_err(io::Error::other)?;
    let body = if is_to_be_parsed() { serde_json::from_str(&text).unwrap_or_default() } else { Value::Null };
    Ok((method == "POST", Request { method, path, headers, text, body, at: Instant::now() }))
}
