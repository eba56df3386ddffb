//! The tools that a turn offers the model, and what runs each of them.

use std::{collections::HashMap, sync::Arc};

use latigo_config::Keys;
use latigo_model::ToolSpec;
use latigo_protocol::{ApprovalPolicy, CollabAgentTool, ModeKind, context::ToolCall};
use latigo_store::Settings;
use serde_json::json;

use super::specs;
use crate::{
    Thread, Tool,
    mcp::{McpHandler, TOOL_PREFIX},
};

/// The longest name that every provider takes.
const MAX_NAME_BYTES: usize = 64;
const HASH_DIGITS: usize = 8;

#[derive(Clone)]
pub(crate) enum Handler {
    Command,
    Typing,
    Patch,
    UpdatePlan,
    ViewImage,
    RequestPermissions,
    AskUser,
    ProposePlan,
    UpdateGoal,
    SubAgents(CollabAgentTool),
    /// The embedding program's.
    Embedded(Arc<dyn Tool>),
    /// The client's, by its place in the thread's settings.
    Client(usize),
    Mcp(McpHandler),
}

/// The list and its order depend only on the thread's settings, which keeps the provider's prompt cache valid.
#[derive(Default)]
pub(crate) struct Toolbox {
    specs: Vec<ToolSpec>,
    handlers: HashMap<String, Handler>,
}

impl Toolbox {
    pub(crate) fn new(thread: &Thread, settings: &Settings, keys: &Keys) -> Self {
        let is_planning = settings.mode == ModeKind::Plan;
        let is_attended = settings.approval_policy != ApprovalPolicy::Never;
        let is_offered = |handler: &Handler| match handler {
            Handler::Command | Handler::Typing => keys.offers_shell(),
            Handler::ViewImage => keys.offers_view_image(),
            Handler::UpdateGoal => thread.state().goal.is_some(),
            Handler::SubAgents(_) => keys.offers_sub_agents(thread.depth()),
            // A sub-agent answers to its parent.
            Handler::AskUser | Handler::ProposePlan if thread.depth() > 0 => false,
            Handler::AskUser => {
                is_planning || is_attended && keys.features.default_mode_request_user_input != Some(false)
            }
            // It is there before it is needed, so that going into plan mode and out again leaves the list alone.
            Handler::ProposePlan => is_planning || is_attended,
            _ => true,
        };
        let mut toolbox = Self::default();
        for (handler, spec) in specs::BUILT_IN.iter().filter(|(handler, _)| is_offered(handler)) {
            toolbox.add(spec.clone(), handler.clone());
        }
        for tool in &thread.harness().0.tools {
            toolbox.add(tool.spec(), Handler::Embedded(Arc::clone(tool)));
        }
        for (index, tool) in settings.client_tools.iter().enumerate() {
            let name = tool.namespace.as_ref().map_or(tool.name.clone(), |space| format!("{space}__{}", tool.name));
            let parameters = tool.input_schema.clone().unwrap_or_default();
            toolbox.add(ToolSpec::new(name, &tool.description, parameters), Handler::Client(index));
        }
        toolbox
    }

    /// Offers a tool under its own name if that is free and every provider takes it, and else under one like it.
    pub(crate) fn add(&mut self, mut spec: ToolSpec, handler: Handler) {
        spec.name = free_name(&spec.name, |name| self.handlers.contains_key(name));
        // Providers refuse the whole request for a schema that lacks either of these.
        let mut schema =
            if let serde_json::Value::Object(schema) = spec.parameters { schema } else { Default::default() };
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert(json!({}));
        spec.parameters = schema.into();
        self.handlers.insert(spec.name.clone(), handler);
        self.specs.push(spec);
    }

    /// These come last, because they are the only ones that arrive during a turn.
    pub(crate) fn set_mcp_tools(&mut self, tools: Vec<(ToolSpec, McpHandler)>) {
        self.handlers.retain(|_, handler| !matches!(handler, Handler::Mcp(_)));
        self.specs.retain(|spec| self.handlers.contains_key(&spec.name));
        tools.into_iter().for_each(|(spec, handler)| self.add(spec, Handler::Mcp(handler)));
    }

    pub(crate) fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub(super) fn handler(&self, call: &ToolCall) -> Option<&Handler> {
        // The history may name an MCP tool that is not on offer just now.
        let unlisted = &Handler::Mcp(McpHandler::Tool { is_independent: false });
        self.handlers.get(&call.name).or(call.name.starts_with(TOOL_PREFIX).then_some(unlisted))
    }

    /// Whether `call` may run beside its neighbours, because it changes nothing that they would see.
    pub(super) fn is_independent(&self, call: &ToolCall) -> bool {
        match self.handler(call) {
            Some(Handler::Command) => !call.input.contains("*** Begin Patch"),
            Some(Handler::ViewImage | Handler::UpdatePlan) => true,
            Some(Handler::Embedded(tool)) => tool.only_reads(),
            Some(Handler::Mcp(McpHandler::Tool { is_independent })) => *is_independent,
            _ => false,
        }
    }
}

/// `wanted`, or a name like it that every provider takes and that is not taken.
pub(crate) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name.insert(0, '_');
    }
    let mut hash = blake3::hash(wanted.as_bytes());
    let stem = format!("{name:.*}", MAX_NAME_BYTES - HASH_DIGITS - 1);
    while name.len() > MAX_NAME_BYTES || is_taken(&name) {
        name = format!("{stem}_{}", &hash.to_hex()[..HASH_DIGITS]);
        hash = blake3::hash(hash.as_bytes());
    }
    name
}
