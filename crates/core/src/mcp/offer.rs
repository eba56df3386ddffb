//! Which tools of a thread's servers the model is offered.
//!
//! The list only grows, so that requests keep their prefix. A server that dies or withdraws a tool takes nothing
//! from it. Only the user's settings do, and the limit on its length.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use latigo_mcp_client::{Connection, State};
use latigo_model::{ToolSpec, Wire};
use latigo_protocol::McpTool;
use latigo_tools::terminal::BYTES_PER_TOKEN;
use serde_json::json;

use super::{
    Member, schema,
    search::{Keywords, rank},
};
use crate::tools::free_name;

pub(crate) const TOOL_PREFIX: &str = "mcp__";
/// Up to both of these, a server's tools are offered without a search.
const UNASKED_TOOLS: usize = 48;
const UNASKED_BYTES: usize = 40_000;
/// Some providers take 128 tools in all.
const MAX_TOOLS: usize = 96;
const FOUND_PER_SEARCH: usize = 8;
const MAX_DESCRIPTION_CHARS: usize = 4000;
const MAX_INSTRUCTION_CHARS: usize = 2000;
/// A server with a thousand bad tools gets this many warnings.
const MAX_WARNINGS: usize = 5;

#[derive(Clone, Copy)]
pub(crate) enum McpHandler {
    Search,
    ListResources,
    ReadResource,
    Tool { is_independent: bool },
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

/// What the model can take.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Reader {
    pub(crate) context_window: Option<u64>,
    pub(crate) wire: Option<Wire>,
}

#[derive(Default)]
pub(crate) struct Offer {
    pub(crate) reader: Reader,
    /// The server and the tool that each name stands for. A name is never given to another.
    owners: HashMap<String, (String, String)>,
    catalogs: BTreeMap<String, Catalog>,
    offered: Vec<Offered>,
}

/// The usable tools of one server.
struct Catalog {
    /// What `tools` was made from.
    source: (Arc<[McpTool]>, Option<Wire>),
    tools: Vec<Arc<Usable>>,
    instructions: Option<String>,
}

struct Usable {
    server: String,
    tool: String,
    spec: ToolSpec,
    bytes: usize,
    only_reads: bool,
    keywords: Keywords,
}

enum Offered {
    Search,
    Resources,
    Tool(Arc<Usable>),
}

impl Offer {
    /// Takes in what the servers have now, and returns what the user should be warned of.
    pub(crate) fn update(&mut self, members: &[Member]) -> Vec<String> {
        let (mut warnings, mut needs_search, mut has_resources) = (Vec::new(), false, false);
        for member in members {
            match member.server.state() {
                State::Ready(connection) => {
                    warnings.extend(self.catalogue(member, &connection));
                    has_resources |= connection.has_resources();
                }
                State::Starting => needs_search |= !self.catalogs.contains_key(member.name()),
                State::Failed(error) => warnings.push(error.to_string()),
                State::Stopped => {}
            }
        }
        self.catalogs.retain(|name, _| members.iter().any(|member| member.name() == name));
        let wire = self.reader.wire;
        self.offered.retain(|offered| match offered {
            Offered::Tool(usable) => {
                suits(wire, &usable.spec)
                    && members.iter().any(|member| member.name() == usable.server && member.keys.allows(&usable.tool))
            }
            Offered::Search | Offered::Resources => !members.is_empty(),
        });
        for member in members {
            let missing: Vec<_> = self.allowed(member).filter(|usable| !self.has(usable)).cloned().collect();
            if self.has_room_for(&missing) {
                self.offered.extend(missing.into_iter().map(Offered::Tool));
            } else {
                needs_search |= !missing.is_empty();
            }
        }
        for (is_needed, helper) in [(has_resources, Offered::Resources), (needs_search, Offered::Search)] {
            if is_needed && !self.offered.iter().any(|it| std::mem::discriminant(it) == std::mem::discriminant(&helper))
            {
                self.offered.push(helper);
            }
        }
        warnings
    }

    /// The tools in the order that they were first offered.
    pub(crate) fn specs(&self, members: &[Member]) -> Vec<(ToolSpec, McpHandler)> {
        let (mut specs, mut introduced) = (Vec::new(), HashSet::new());
        for offered in &self.offered {
            match offered {
                Offered::Search => specs.push((search_spec(members), McpHandler::Search)),
                Offered::Resources => specs.extend(resource_specs(members)),
                Offered::Tool(usable) => {
                    let mut spec = usable.spec.clone();
                    let catalog = self.catalogs.get(&usable.server).filter(|_| introduced.insert(&usable.server));
                    if let Some(advice) = catalog.and_then(|catalog| catalog.instructions.as_ref()) {
                        spec.description += &format!("\n\nThe server `{}` says of its tools: {advice}", usable.server);
                    }
                    let is_parallel = |it: &Member| it.name() == usable.server && it.keys.supports_parallel_tool_calls;
                    let is_independent = usable.only_reads || members.iter().any(is_parallel);
                    specs.push((spec, McpHandler::Tool { is_independent }));
                }
            }
        }
        specs
    }

    /// The server and the tool that the model calls `name`.
    pub(crate) fn owner(&self, name: &str) -> Option<(String, String)> {
        self.owners.get(name).cloned()
    }

    /// Offers the tools that match `query` best, and says which they are and what else there is.
    pub(crate) fn search(&mut self, query: &str, members: &[Member]) -> String {
        let tools: Vec<Arc<Usable>> = members.iter().flat_map(|member| self.allowed(member)).cloned().collect();
        let named =
            |usable: &Usable| query.split([' ', ',']).any(|word| word == usable.spec.name || word == usable.tool);
        let mut places = rank(query, &tools.iter().map(|usable| &usable.keywords).collect::<Vec<_>>());
        places.sort_by_key(|&place| !named(&tools[place]));
        let (found, rest) = places.split_at(places.len().min(FOUND_PER_SEARCH));

        let mut report = String::from(if found.is_empty() { "No tool matches.\n" } else { "You can now call:\n" });
        for usable in found.iter().map(|&place| &tools[place]) {
            report +=
                &format!("- {}: {:.200}\n", usable.spec.name, usable.spec.description.lines().next().unwrap_or(""));
            if !self.has(usable) {
                self.offered.push(Offered::Tool(Arc::clone(usable)));
            }
        }
        let mut excess = self.tools().count().saturating_sub(MAX_TOOLS);
        self.offered.retain(|offered| {
            let goes = excess > 0 && matches!(offered, Offered::Tool(usable) if !found.iter().any(|&place| Arc::ptr_eq(&tools[place], usable)));
            excess -= usize::from(goes);
            !goes
        });
        let others: Vec<usize> = if found.is_empty() { (0..tools.len()).collect() } else { rest.into() };
        if !others.is_empty() {
            let names: Vec<&str> = others.iter().take(60).map(|&place| tools[place].spec.name.as_str()).collect();
            report += &format!("Search by name for any of {} others, such as: {}\n", others.len(), names.join(", "));
        }
        report
    }

    fn catalogue(&mut self, member: &Member, connection: &Connection) -> Vec<String> {
        let (server, listed, wire) = (member.name(), connection.tools(), self.reader.wire);
        if self
            .catalogs
            .get(server)
            .is_some_and(|known| Arc::ptr_eq(&known.source.0, &listed) && known.source.1 == wire)
        {
            return Vec::new();
        }
        let (mut tools, mut warnings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for tool in listed.iter().filter(|tool| seen.insert(&tool.name)) {
            match self.usable(server, tool) {
                Ok(usable) => tools.push(Arc::new(usable)),
                Err(why) if warnings.len() < MAX_WARNINGS && member.keys.allows(&tool.name) => {
                    warnings
                        .push(format!("the tool `{:.100}` of the MCP server `{server}` is left out: {why}", tool.name));
                }
                Err(_) => {}
            }
        }
        // A tool that has changed keeps its place.
        for offered in &mut self.offered {
            if let Offered::Tool(old) = offered
                && let Some(new) = tools.iter().find(|new| new.spec.name == old.spec.name)
            {
                *old = Arc::clone(new);
            }
        }
        let instructions = connection.instructions().map(|text| format!("{:.MAX_INSTRUCTION_CHARS$}", text.trim()));
        let instructions = instructions.filter(|text| !text.is_empty());
        self.catalogs.insert(server.into(), Catalog { source: (listed, wire), tools, instructions });
        warnings
    }

    fn usable(&mut self, server: &str, tool: &McpTool) -> Result<Usable, String> {
        let parameters = schema::fitted(&tool.input_schema).map_err(|flaw| flaw.to_string())?;
        let owner = (server.to_owned(), tool.name.clone());
        let is_taken = |name: &str| self.owners.get(name).is_some_and(|other| *other != owner);
        let name = free_name(&format!("{TOOL_PREFIX}{server}__{}", tool.name), is_taken);
        let description = tool.description.as_ref().or(tool.title.as_ref()).unwrap_or(&tool.name);
        let spec = ToolSpec::new(name, format!("{description:.MAX_DESCRIPTION_CHARS$}"), parameters);
        if !suits(self.reader.wire, &spec) {
            return Err("this provider does not take the name of one of its arguments".into());
        }
        self.owners.insert(spec.name.clone(), owner.clone());
        Ok(Usable {
            keywords: Keywords::new(&format!("{server} {:.200}", tool.name), &spec.description),
            bytes: spec.name.len() + spec.description.len() + spec.parameters.to_string().len(),
            only_reads: Hints::from(tool).only_reads,
            server: owner.0,
            tool: owner.1,
            spec,
        })
    }

    fn allowed<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = &'a Arc<Usable>> {
        let tools = self.catalogs.get(member.name()).into_iter().flat_map(|catalog| &catalog.tools);
        tools.filter(|usable| member.keys.allows(&usable.tool))
    }

    fn tools(&self) -> impl Iterator<Item = &Arc<Usable>> {
        self.offered.iter().filter_map(|offered| if let Offered::Tool(usable) = offered { Some(usable) } else { None })
    }

    fn has(&self, usable: &Usable) -> bool {
        self.tools().any(|offered| offered.spec.name == usable.spec.name)
    }

    /// A small model's window leaves less room: a tenth of it.
    fn has_room_for(&self, more: &[Arc<Usable>]) -> bool {
        let tenth = self.reader.context_window.map_or(usize::MAX, |tokens| tokens as usize / 10 * BYTES_PER_TOKEN);
        let bytes: usize = self.tools().chain(more).map(|usable| usable.bytes).sum();
        self.tools().count() + more.len() <= UNASKED_TOOLS && bytes <= UNASKED_BYTES.min(tenth)
    }
}

fn suits(wire: Option<Wire>, spec: &ToolSpec) -> bool {
    wire != Some(Wire::Anthropic) || schema::has_plain_argument_names(&spec.parameters)
}

/// Every server is named, whatever its state, so that the text stays the same.
fn server_names(members: &[Member]) -> String {
    members.iter().map(Member::name).collect::<Vec<_>>().join(", ")
}

fn search_spec(members: &[Member]) -> ToolSpec {
    let description = format!(
        "Finds tools of these MCP servers and makes them callable: {}. Not all of their tools are listed here, so \
         search before you conclude that one is missing. It waits for servers that are still starting.",
        server_names(members)
    );
    let properties = json!({
        "query": { "type": "string", "description": "Keywords for what you need to do, or names of tools." },
        "server": { "type": "string", "description": "Search this server alone." },
    });
    ToolSpec::new("tool_search", description, json!({ "properties": properties, "required": ["query"] }))
}

fn resource_specs(members: &[Member]) -> [(ToolSpec, McpHandler); 2] {
    let server = json!({ "type": "string", "description": format!("One of: {}.", server_names(members)) });
    let list = ToolSpec::new(
        "list_mcp_resources",
        "Lists the documents and data that an MCP server offers, and its templates for further URIs.",
        json!({ "properties": { "server": server }, "required": ["server"] }),
    );
    let read = ToolSpec::new(
        "read_mcp_resource",
        "Reads a resource of an MCP server by its URI.",
        json!({ "properties": { "server": server, "uri": { "type": "string" } }, "required": ["server", "uri"] }),
    );
    [(list, McpHandler::ListResources), (read, McpHandler::ReadResource)]
}
