//! An open session with a server. No request is ever sent twice.

use std::{future::pending, sync::Arc, time::Duration};

use latigo_protocol::{
    McpResource, McpResourceReadResponse, McpResourceTemplate, McpServerInfo, McpServerToolCallResponse, McpTool,
};
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleClient,
    model::{ClientRequest, ErrorCode, ProgressNotificationParam, ServerPeerInfo, SubscriptionFilter},
    service::{PeerRequestOptions, RequestHandle},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{
    Caller, Fault, MAX_MESSAGE_BYTES, McpError, Spec,
    handshake::{self, Service},
    inbound::{Inbound, Signal, elicit},
    stdio::Program,
};

const MAX_PAGES: usize = 1000;
const MAX_ENTRIES: usize = 10_000;
/// How often a server may ask for more input to one request.
const MAX_ROUNDS: usize = 16;
/// Progress beyond this is dropped.
const REPORTS_PER_SECOND: u64 = 10;
/// Keeps a server that always has more to say from being asked without pause.
const PAUSE: Duration = Duration::from_millis(200);
/// How long a server is given to leave by itself.
const FAREWELL: Duration = Duration::from_millis(300);

pub struct Connection {
    spec: Arc<Spec>,
    peer: Peer<RoleClient>,
    info: Arc<ServerPeerInfo>,
    inbound: Arc<Inbound>,
    program: Option<Program>,
    tools: Mutex<Arc<[McpTool]>>,
    /// The count of changes that `tools` reflects. It is locked while they are listed.
    listed_at: tokio::sync::Mutex<Option<u64>>,
}

/// Tells the server when nobody waits for a request any more.
struct Outstanding(Option<RequestHandle<RoleClient>>);

impl Drop for Outstanding {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(request.cancel(None));
        }
    }
}

impl Connection {
    /// The session lasts as long as the service.
    pub(crate) async fn open(spec: &Arc<Spec>) -> Result<(Self, Service), McpError> {
        let opening = async {
            let (service, program) = handshake::open(spec).await?;
            let connection = Self {
                spec: Arc::clone(spec),
                peer: service.peer().clone(),
                info: service.peer_info().ok_or(Fault::BadReply("it did not say what it offers".into()))?,
                inbound: Arc::clone(service.service()),
                program,
                tools: Mutex::default(),
                listed_at: tokio::sync::Mutex::default(),
            };
            connection.update_tools().await.map(|()| (connection, service))
        };
        let limit = spec.keys.startup_timeout();
        timeout(limit, opening).await.unwrap_or(Err(Fault::SlowStart(limit))).map_err(|fault| spec.error(fault))
    }

    pub fn server_info(&self) -> Option<McpServerInfo> {
        serde_json::from_value(json!(self.info.server_info)).ok()
    }

    /// The server's advice on using its tools.
    pub fn instructions(&self) -> Option<&str> {
        self.info.instructions.as_deref()
    }

    pub fn has_resources(&self) -> bool {
        self.info.capabilities.resources.is_some()
    }

    /// The tools as last listed. A new list is a new allocation.
    pub fn tools(&self) -> Arc<[McpTool]> {
        Arc::clone(&self.tools.lock())
    }

    pub async fn resources(&self) -> Result<(Vec<McpResource>, Vec<McpResourceTemplate>), McpError> {
        if !self.has_resources() {
            return Ok(Default::default());
        }
        let templates = self.list("resources/templates/list", "resourceTemplates");
        tokio::try_join!(self.list("resources/list", "resources"), templates).map_err(|fault| self.spec.error(fault))
    }

    pub async fn read_resource(
        &self,
        uri: &str,
        limit: Duration,
        caller: &dyn Caller,
    ) -> Result<McpResourceReadResponse, McpError> {
        self.converse("resources/read", json!({ "uri": uri }), limit, caller)
            .await
            .map_err(|fault| self.spec.error(fault))
    }

    /// Time that the user takes to answer does not count towards `limit`. Dropping the future cancels the call.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: Map<String, Value>,
        meta: Option<Map<String, Value>>,
        limit: Duration,
        caller: &dyn Caller,
    ) -> Result<McpServerToolCallResponse, McpError> {
        let params = json!({ "name": name, "arguments": arguments, "_meta": meta.unwrap_or_default() });
        let result =
            self.converse("tools/call", params, limit, caller).await.map_err(|fault| self.spec.error(fault))?;
        // A tool may add others, and the model's next step should have them.
        self.update_tools().await.ok();
        Ok(result)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.inbound.ended.is_cancelled()
    }

    /// Keeps the tools up to date until the session ends, and then says how it did.
    pub(crate) async fn follow(&self) -> McpError {
        let mut changes = self.inbound.tool_changes.subscribe();
        let keep_up = async {
            loop {
                self.update_tools().await.ok();
                sleep(PAUSE).await;
                changes.changed().await.ok();
            }
        };
        self.inbound.ended.run_until_cancelled(async { tokio::join!(keep_up, self.listen()) }).await;
        self.spec.error(self.explained(Fault::Stopped(String::new())).await)
    }

    /// Ends the session politely, within a bounded time.
    pub(crate) async fn close(&self, mut service: Service) {
        self.inbound.ended.cancel();
        service.close_with_timeout(FAREWELL).await.ok();
        if let Some(program) = &self.program {
            program.exit_code(FAREWELL).await;
        }
    }

    /// Without a handshake, a server tells of changes only on a stream that it is asked for.
    async fn listen(&self) {
        let tells = self.info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = Some(true);
        let mut pause = PAUSE;
        while tells && !self.info.protocol_version.has_initialize() {
            if let Ok(mut subscription) = self.peer.listen(filter.clone()).await {
                // Whatever changed while nobody listened was not told.
                self.inbound.tool_changes.send_modify(|count| *count += 1);
                while let Ok(Some(_)) = subscription.next().await {}
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(60));
        }
        pending().await
    }

    async fn update_tools(&self) -> Result<(), Fault> {
        let mut listed_at = self.listed_at.lock().await;
        let changes = Some(*self.inbound.tool_changes.borrow());
        if *listed_at != changes {
            *self.tools.lock() = match self.list("tools/list", "tools").await {
                // Some servers have tools and do not say so, which is why all are asked.
                Err(Fault::Refused { .. }) if self.info.capabilities.tools.is_none() => Arc::default(),
                tools => tools?.into(),
            };
            *listed_at = changes;
        }
        Ok(())
    }

    /// Every page of a list. An entry that cannot be read is left out, and costs no other.
    async fn list<T: DeserializeOwned>(&self, method: &str, member: &str) -> Result<Vec<T>, Fault> {
        let (mut entries, mut params, mut bytes) = (Vec::new(), json!({}), 0);
        let deadline = Instant::now() + self.spec.keys.startup_timeout();
        for _ in 0..MAX_PAGES {
            let mut page = match self.request(method, &params, deadline - Instant::now(), &()).await {
                Err(Fault::Refused { code, .. }) if code == ErrorCode::METHOD_NOT_FOUND.0 => return Ok(entries),
                Err(Fault::SlowAnswer(_)) => return Err(Fault::SlowList(self.spec.keys.startup_timeout())),
                page => page?,
            };
            bytes += page.to_string().len();
            if let Some(Value::Array(more)) = page.get_mut(member).map(Value::take) {
                entries.extend(more.into_iter().filter_map(|entry| serde_json::from_value(entry).ok()));
            }
            match &page["nextCursor"] {
                _ if entries.len() > MAX_ENTRIES || bytes > MAX_MESSAGE_BYTES => break,
                // Some servers end a list by repeating its cursor, which is often empty.
                cursor @ Value::String(_) if *cursor != params["cursor"] => params = json!({ "cursor": cursor }),
                _ => return Ok(entries),
            }
        }
        let size = MAX_MESSAGE_BYTES >> 20;
        Err(Fault::BadReply(format!("{method} goes past {MAX_PAGES} pages, {MAX_ENTRIES} entries or {size} MiB")))
    }

    /// A request, and the further rounds in which a server of the newer era collects the user's input.
    async fn converse<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
        limit: Duration,
        caller: &dyn Caller,
    ) -> Result<T, Fault> {
        let mut round = params.clone();
        for _ in 0..MAX_ROUNDS {
            let result = self.request(method, &round, limit, caller).await?;
            if result["resultType"] != "input_required" {
                return serde_json::from_value(result).map_err(|error| Fault::BadReply(error.to_string()));
            }
            round = params.clone();
            for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
                if request["method"] != "elicitation/create" {
                    return Err(Fault::BadReply(format!(
                        "it asks for {}, which Latigo does not offer",
                        request["method"]
                    )));
                }
                let answer = self.inbound.ended.run_until_cancelled(elicit(caller, &request["params"])).await;
                round["inputResponses"][key] = json!(answer.ok_or(Fault::Stopped(String::new()))?);
            }
            if let Some(state) = result.get("requestState") {
                round["requestState"] = state.clone();
            }
            if round == params {
                return Err(Fault::BadReply("it wants more input, and does not say which".into()));
            }
            if round.get("inputResponses").is_none() {
                sleep(PAUSE).await;
            }
        }
        Err(Fault::BadReply(format!("it still wants more input after {MAX_ROUNDS} rounds")))
    }

    async fn request(
        &self,
        method: &str,
        params: &Value,
        limit: Duration,
        caller: &dyn Caller,
    ) -> Result<Value, Fault> {
        match self.exchange(method, params, limit, caller).await {
            Ok(result) => Ok(result),
            Err(fault) => Err(self.explained(fault).await),
        }
    }

    async fn exchange(
        &self,
        method: &str,
        params: &Value,
        limit: Duration,
        caller: &dyn Caller,
    ) -> Result<Value, Fault> {
        let request: ClientRequest = serde_json::from_value(json!({ "method": method, "params": params }))
            .map_err(|error| Fault::BadReply(error.to_string()))?;
        let (mut signals, mut deadline) = (self.inbound.open_request(), Instant::now() + limit);
        let mut outstanding = Outstanding(None);
        let handle =
            outstanding.0.insert(self.peer.send_request_with_option(request, PeerRequestOptions::no_options()).await?);
        let attend = async {
            let (began, mut reports) = (Instant::now(), 0);
            loop {
                tokio::select! {
                    () = sleep_until(deadline) => break,
                    Some(signal) = signals.recv() => match signal {
                        Signal::Progress(progress) => {
                            let allowed = REPORTS_PER_SECOND * (began.elapsed().as_secs() + 1);
                            if progress.progress_token == handle.progress_token && reports < allowed {
                                reports += 1;
                                caller.progress(in_words(progress));
                            }
                        }
                        Signal::Question(params, mut reply) => {
                            let asked = Instant::now();
                            tokio::select! {
                                answer = elicit(caller, &params) => drop(reply.send(answer)),
                                () = reply.closed() => {}
                            }
                            deadline += asked.elapsed();
                        }
                    },
                }
            }
        };
        let reply = tokio::select! {
            // Progress that came before the reply is passed on before it.
            biased;
            () = attend => return Err(Fault::SlowAnswer(limit)),
            reply = &mut handle.rx => reply,
        };
        outstanding.0 = None;
        Ok(json!(reply.map_err(|_| Fault::Stopped(String::new()))??))
    }

    async fn explained(&self, fault: Fault) -> Fault {
        let Fault::Stopped(_) = fault else { return fault };
        // Over HTTP each reply has a stream of its own, and the session outlasts one that breaks.
        if self.program.is_none() && !self.has_ended() && !self.peer.is_transport_closed() {
            return Fault::BadReply(format!("it broke off, or has more than {} MiB", MAX_MESSAGE_BYTES >> 20));
        }
        self.inbound.ended.cancel();
        match &self.program {
            Some(program) => Fault::Stopped(program.epitaph().await),
            None => fault,
        }
    }
}

fn in_words(progress: ProgressNotificationParam) -> String {
    match (progress.message, progress.total) {
        (Some(message), _) => format!("{message:.1000}"),
        (None, Some(total)) => format!("{} of {total}", progress.progress),
        (None, None) => progress.progress.to_string(),
    }
}
