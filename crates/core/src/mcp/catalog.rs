//! The tools of one server that a model can use, each with its name and a schema that providers take.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use latigo_mcp_client::Connection;
use latigo_model::{ToolSpec, Wire};
use latigo_protocol::McpTool;

use super::{
    Member,
    schema::{self, Flaw},
    search::Keywords,
};
use crate::tools::free_name;

pub(crate) const TOOL_PREFIX: &str = "mcp__";
const MAX_DESCRIPTION_CHARS: usize = 4000;
const MAX_INSTRUCTION_CHARS: usize = 2000;
/// A server with a thousand bad tools gets this many warnings.
const MAX_WARNINGS: usize = 5;

/// The server and the tool that each name stands for. A name is never given to another.
pub(super) type Owners = HashMap<String, (String, String)>;

pub(super) struct Catalog {
    listed: Arc<[McpTool]>,
    pub(super) tools: Vec<Arc<Usable>>,
    pub(super) instructions: Option<String>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Usable {
    pub(super) server: String,
    pub(super) tool: String,
    pub(super) spec: ToolSpec,
    pub(super) bytes: usize,
    pub(super) only_reads: bool,
    pub(super) keywords: Keywords,
}

/// What a server claims of a tool. Without a claim, the worst is assumed.
#[derive(Clone, Copy)]
pub(crate) struct Hints {
    pub(crate) only_reads: bool,
    /// It destroys nothing, and reaches nothing outside its own system.
    pub(crate) is_contained: bool,
}

impl From<&McpTool> for Hints {
    fn from(tool: &McpTool) -> Self {
        let says = |hint, value: bool| tool.annotations.as_ref().is_some_and(|hints| hints[hint] == value);
        Self {
            only_reads: says("readOnlyHint", true),
            is_contained: says("destructiveHint", false) && says("openWorldHint", false),
        }
    }
}

impl Catalog {
    pub(super) fn new(member: &Member, connection: &Connection, wire: Option<Wire>, owners: &mut Owners) -> Self {
        let (server, listed) = (member.name(), connection.tools());
        let (mut tools, mut warnings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for tool in listed.iter().filter(|tool| seen.insert(&tool.name)) {
            match Usable::new(server, tool, wire, owners) {
                Ok(usable) => tools.push(Arc::new(usable)),
                Err(flaw) if warnings.len() < MAX_WARNINGS && member.keys.allows(&tool.name) => {
                    let name = &tool.name;
                    warnings.push(format!("the tool `{name:.100}` of the MCP server `{server}` is left out: {flaw}"));
                }
                Err(_) => {}
            }
        }
        let instructions = connection.instructions().map(str::trim).filter(|text| !text.is_empty());
        let instructions = instructions.map(|text| format!("{text:.MAX_INSTRUCTION_CHARS$}"));
        Self { listed, tools, instructions, warnings }
    }

    pub(super) fn is_current(&self, connection: &Connection) -> bool {
        Arc::ptr_eq(&self.listed, &connection.tools())
    }
}

impl Usable {
    fn new(server: &str, tool: &McpTool, wire: Option<Wire>, owners: &mut Owners) -> Result<Self, Flaw> {
        let parameters = schema::fitted(&tool.input_schema, wire)?;
        let owner = (server.to_owned(), tool.name.clone());
        let is_taken = |name: &str| owners.get(name).is_some_and(|other| *other != owner);
        let name = free_name(&format!("{TOOL_PREFIX}{server}__{}", tool.name), is_taken);
        owners.insert(name.clone(), owner.clone());
        let description = tool.description.as_ref().or(tool.title.as_ref()).unwrap_or(&tool.name);
        let spec = ToolSpec::new(name, format!("{description:.MAX_DESCRIPTION_CHARS$}"), parameters);
        Ok(Self {
            keywords: Keywords::new(&format!("{server} {:.200}", tool.name), &spec.description),
            bytes: spec.name.len() + spec.description.len() + spec.parameters.to_string().len(),
            only_reads: Hints::from(tool).only_reads,
            server: owner.0,
            tool: owner.1,
            spec,
        })
    }
}
