//! Keys that set nothing: the user's slips, which get a warning, and Codex's own, which get none.

use std::sync::LazyLock;

use serde_json::Value;

use crate::{
    Config, Keys,
    keys::Features,
    layer::{Tree, read_keys},
};

/// By table, the keys that Codex reads and Latigo has no use for. A final `*` stands for any ending.
const CODEX_KEYS: [(&str, &str); 9] = [
    (
        "",
        "allow_login_shell allow_symlinked_codex_home analytics approvals_reviewer apps apps_* audio \
         auto_review background_terminal_max_timeout base_instructions browser_use chatgpt_base_url \
         check_for_update_on_startup cli_auth_credentials_store cloud code_mode computer_use daybreak desktop \
         disable_paste_burst disable_response_storage experimental_* feedback file_opener ghost_snapshot goals \
         hide_agent_reasoning history include_* instructions js_repl_* log_dir marketplaces mcp_* memories \
         model_auto_compact_token_limit_scope model_catalog_json model_instructions_file \
         model_post_turn_compact_threshold_percent model_supports_reasoning_summaries model_verbosity notice notify \
         orchestrator permissions personality plan_mode_reasoning_effort plugins \
         preferred_auth_method project_root_markers projects realtime responses responses_api_metadata \
         rollout_trace service_tier show_raw_agent_reasoning sqlite_home suppress_unstable_features_warning \
         thread_unload_delay_secs tool_output_token_limit tool_suggest tools_* tui windows windows_*",
    ),
    ("model_providers.*", "env_key_instructions supports_* websocket_*"),
    ("shell_environment_policy", "experimental_use_profile"),
    ("otel", "exporter metrics_exporter span_attributes tracestate"),
    ("otel.trace_exporter*", "endpoint headers tls"),
    ("tools", "*"),
    ("agents", "*"),
    ("skills", "*"),
    ("approval_policy*", "skill_approval"),
];

/// How alike two names must be for one to be taken as a slip for the other.
const LIKENESS: f64 = 0.8;
/// Finding a key's line takes a parse of the whole file.
const MAX_WARNINGS: usize = 10;
const MAX_NAME_CHARS: usize = 200;

static SCHEMA: LazyLock<Value> = LazyLock::new(Keys::schema);
/// A home that is shared with Codex has features that are unknown here, and the whole schema takes milliseconds to make.
static FEATURES: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Features).to_value());

impl Config {
    /// A warning for each key in the files or on the command line that neither Latigo nor Codex knows.
    pub fn unknown_keys(&self) -> Vec<String> {
        let ignored = self.layers.iter().flat_map(|layer| layer.ignored.iter().map(move |key| (layer, key)));
        let mut unknown = ignored.filter_map(|(layer, key)| Some((layer, key, hint(without_profile(key))?)));
        let mut warnings = Vec::new();
        for (layer, key, hint) in unknown.by_ref().take(MAX_WARNINGS) {
            let (place, name) = (layer.place_of(key), key.join("."));
            warnings.push(format!("{place}: the key `{name:.MAX_NAME_CHARS$}` is unknown and has no effect{hint}"));
        }
        warnings.extend(unknown.next().map(|(layer, ..)| format!("{layer} has more unknown keys")));
        warnings
    }

    /// The top-level keys that are set, and that only Codex acts on.
    pub fn codex_only_keys(&self) -> impl Iterator<Item = &str> {
        let ignored = self.layers.iter().flat_map(|layer| &layer.ignored);
        ignored.filter(|key| key.len() == 1 && is_codex_key(&[], &key[0])).map(|key| key[0].as_str())
    }
}

fn without_profile(key: &[String]) -> &[String] {
    if key.len() > 2 && key[0] == "profiles" { &key[2..] } else { key }
}

/// What to add to the warning about `key`, or `None` if it deserves no warning.
fn hint(key: &[String]) -> Option<String> {
    let (name, table) = key.split_last()?;
    if is_codex_key(table, name) {
        return None;
    }
    if name.len() > MAX_NAME_CHARS {
        return Some(String::new());
    }
    if !table.is_empty() && is_top_level_key(name) {
        return Some("; to set it, move it above the first [table]".into());
    }
    // This runs in every turn, and the distance that also allows edits between swapped letters is far slower.
    let likeness =
        |known: &&String| 1.0 - strsim::osa_distance(known, name) as f64 / known.len().max(name.len()) as f64;
    let nearest = schema_of(table).into_iter().flat_map(names_in).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|known| likeness(known) >= LIKENESS) {
        Some(known) => Some(format!("; did you mean `{known}`?")),
        // Codex has hundreds of features, and more in every release.
        None if table == ["features"] => None,
        None => Some(String::new()),
    }
}

fn is_top_level_key(name: &str) -> bool {
    read_keys(&Tree::from_iter([(name.into(), Value::Null)])).map_or(true, |(_, ignored)| ignored.is_empty())
}

fn is_codex_key(table: &[String], name: &str) -> bool {
    let matches = |pattern: &str, text: &str| match pattern.strip_suffix('*') {
        Some(start) => text.starts_with(start),
        None => pattern == text,
    };
    let table = table.join(".");
    let mut lists = CODEX_KEYS.iter().filter(|(pattern, _)| matches(pattern, &table));
    lists.any(|(_, names)| names.split(' ').any(|pattern| matches(pattern, name)))
}

fn schema_of(table: &[String]) -> Option<&'static Value> {
    if table == ["features"] {
        return Some(&FEATURES);
    }
    table.iter().try_fold(&*SCHEMA, |schema, name| {
        let inner = schema["properties"].get(name).or(schema.get("additionalProperties"))?;
        match [inner, &inner["allOf"][0], &inner["anyOf"][0]].into_iter().find_map(|form| form["$ref"].as_str()) {
            Some(reference) => SCHEMA.pointer(reference.trim_start_matches('#')),
            None => Some(inner),
        }
    })
}

fn names_in(schema: &Value) -> impl Iterator<Item = &String> {
    schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys())
}
