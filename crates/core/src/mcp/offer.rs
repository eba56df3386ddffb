//! Which tools of a thread's servers the model is offered.
//!
//! The list only grows, so that requests keep their prefix. A server that dies or withdraws a tool takes nothing
//! from it. Only the user's settings do, and the limit on its length.

use std::{
    collections::{BTreeMap, HashSet},
    mem::discriminant,
    sync::Arc,
};

use latigo_mcp_client::{Connection, State};
use latigo_model::{ToolSpec, Wire};
use latigo_tools::terminal::BYTES_PER_TOKEN;

use super::{
    Member,
    catalog::{Catalog, Owners, Usable},
    search::rank,
    specs,
};

/// Up to both of these, a server's tools are offered without a search.
const UNASKED_TOOLS: usize = 48;
const UNASKED_BYTES: usize = 40_000;
/// Some providers take 128 tools in all.
const MAX_TOOLS: usize = 96;
const FOUND_PER_SEARCH: usize = 8;
const NAMED_PER_SEARCH: usize = 60;

#[derive(Clone, Copy)]
pub(crate) enum McpHandler {
    Search,
    ListResources,
    ReadResource,
    Tool { is_independent: bool },
}

#[derive(Default)]
pub(crate) struct Offer {
    context_window: Option<u64>,
    wire: Option<Wire>,
    owners: Owners,
    catalogs: BTreeMap<String, Catalog>,
    offered: Vec<Offered>,
}

enum Offered {
    Search,
    Resources,
    Tool(Arc<Usable>),
}

impl Offer {
    /// Says what the model can take. Another wire format has other rules, and no cache to keep, so it starts afresh.
    pub(crate) fn set_reader(&mut self, context_window: Option<u64>, wire: Option<Wire>) {
        if self.wire != wire {
            *self = Self { wire, owners: std::mem::take(&mut self.owners), ..Self::default() };
        }
        self.context_window = context_window;
    }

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
        self.offered.retain(|offered| match offered {
            Offered::Tool(usable) => {
                members.iter().any(|member| member.name() == usable.server && member.keys.allows(&usable.tool))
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
            if is_needed && !self.offered.iter().any(|it| discriminant(it) == discriminant(&helper)) {
                self.offered.push(helper);
            }
        }
        warnings
    }

    /// The tools in the order that they were first offered.
    pub(crate) fn specs(&self, members: &[Member]) -> Vec<(ToolSpec, McpHandler)> {
        let (mut all, mut introduced) = (Vec::new(), HashSet::new());
        for offered in &self.offered {
            match offered {
                Offered::Search => all.push((specs::search(members), McpHandler::Search)),
                Offered::Resources => all.extend(specs::resources(members)),
                Offered::Tool(usable) => {
                    let mut spec = usable.spec.clone();
                    let catalog = self.catalogs.get(&usable.server).filter(|_| introduced.insert(&usable.server));
                    if let Some(advice) = catalog.and_then(|catalog| catalog.instructions.as_ref()) {
                        spec.description += &format!("\n\nThe server `{}` says of its tools: {advice}", usable.server);
                    }
                    let is_parallel = |it: &Member| it.name() == usable.server && it.keys.supports_parallel_tool_calls;
                    let is_independent = usable.only_reads || members.iter().any(is_parallel);
                    all.push((spec, McpHandler::Tool { is_independent }));
                }
            }
        }
        all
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
        self.make_room(&found.iter().map(|&place| &*tools[place].spec.name).collect::<Vec<_>>());
        let others: Vec<usize> = if found.is_empty() { (0..tools.len()).collect() } else { rest.into() };
        if !others.is_empty() {
            let names: Vec<&str> =
                others.iter().take(NAMED_PER_SEARCH).map(|&place| tools[place].spec.name.as_str()).collect();
            report += &format!("Search by name for any of {} others, such as: {}\n", others.len(), names.join(", "));
        }
        report
    }

    /// Takes away the oldest tools that are past the limit, but none of `kept`.
    fn make_room(&mut self, kept: &[&str]) {
        let mut excess = self.tools().count().saturating_sub(MAX_TOOLS);
        self.offered.retain(|offered| {
            let goes = excess > 0 && matches!(offered, Offered::Tool(it) if !kept.contains(&&*it.spec.name));
            excess -= usize::from(goes);
            !goes
        });
    }

    /// Returns the warnings of a list that is new.
    fn catalogue(&mut self, member: &Member, connection: &Connection) -> Vec<String> {
        if self.catalogs.get(member.name()).is_some_and(|catalog| catalog.is_current(connection)) {
            return Vec::new();
        }
        let mut catalog = Catalog::new(member, connection, self.wire, &mut self.owners);
        // A tool that has changed keeps its place.
        for offered in &mut self.offered {
            if let Offered::Tool(old) = offered
                && let Some(new) = catalog.tools.iter().find(|new| new.spec.name == old.spec.name)
            {
                *old = Arc::clone(new);
            }
        }
        let warnings = std::mem::take(&mut catalog.warnings);
        self.catalogs.insert(member.name().into(), catalog);
        warnings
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
        let tenth = self.context_window.map_or(usize::MAX, |tokens| tokens as usize / 10 * BYTES_PER_TOKEN);
        let bytes: usize = self.tools().chain(more).map(|usable| usable.bytes).sum();
        self.tools().count() + more.len() <= UNASKED_TOOLS && bytes <= UNASKED_BYTES.min(tenth)
    }
}
