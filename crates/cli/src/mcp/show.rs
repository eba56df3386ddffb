//! `latigo mcp list` and `latigo mcp get`, which show no credential.

use std::{collections::BTreeMap, process::ExitCode};

use latigo_core::{Harness, mcp_client::Spec};
use latigo_launch::on_one_line;
use latigo_protocol::{McpAuthStatus, McpServerConnectionStatus, McpServerStatusDetail};
use serde_json::{Value, json};

use crate::Outcome;

pub(super) fn list(specs: &[Spec], as_json: bool) {
    if as_json {
        return println!("{:#}", Value::from_iter(specs.iter().map(settings)));
    }
    if specs.is_empty() {
        return eprintln!("There are no MCP servers. Add one with `latigo mcp add`");
    }
    let width = specs.iter().map(|spec| spec.name.chars().count()).max().unwrap_or_default().max("NAME".len());
    println!("{:width$}  {:8}  {:13}  ADDRESS", "NAME", "STATE", "AUTH");
    for spec in specs {
        let state = if spec.keys.is_enabled() { "enabled" } else { "disabled" };
        let line = format!("{:width$}  {state:8}  {:13}  {}", spec.name, auth_name(spec), spec.public_address());
        println!("{}", on_one_line(&line));
    }
}

pub(super) async fn get(harness: &Harness, name: &str, as_json: bool, check: bool) -> Outcome {
    let spec = harness.mcp_server(None, name)?;
    let mut shown = settings(&spec);
    if check {
        let status = harness.mcp_status(None, &[spec], McpServerStatusDetail::ToolsAndAuthOnly).await.remove(0);
        if status.runtime_status != McpServerConnectionStatus::Connected {
            return Err(status.tools_error.unwrap_or_else(|| format!("`{name}` is disabled")).into());
        }
        shown["tools"] = status.tools.into_keys().collect();
    }
    if as_json {
        println!("{shown:#}");
        return Ok(ExitCode::SUCCESS);
    }
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
    for (key, value) in members(&shown["transport"]).into_iter().chain(members(&shown)) {
        let text = match value {
            Value::String(text) => text,
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
            Value::Object(table) if key != "transport" => table.keys().cloned().collect::<Vec<_>>().join(", "),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Object(_) | Value::Null => String::new(),
        };
        if !text.is_empty() {
            println!("{key}: {}", on_one_line(&text));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// In the shape of Codex's `--json`, with a mask for each value that may be a credential.
fn settings(spec: &Spec) -> Value {
    const MASK: &str = "[redacted]";
    let keys = &spec.keys;
    let masked = |table: &BTreeMap<String, _>| Value::from_iter(table.keys().map(|name| (name.clone(), MASK)));
    let transport = match keys.url {
        None => json!({
            "type": "stdio",
            "command": keys.command,
            "args": vec![MASK; keys.args.len()],
            "env": masked(&keys.env),
            "env_vars": Vec::from_iter(keys.passed_variables()),
            "cwd": keys.cwd,
        }),
        Some(_) => json!({
            "type": "streamable_http",
            "url": spec.public_address(),
            "bearer_token_env_var": keys.bearer_token_env_var,
            "http_headers": masked(&keys.http_headers),
            "env_http_headers": keys.env_http_headers,
        }),
    };
    json!({
        "name": spec.name,
        "enabled": keys.is_enabled(),
        "required": keys.required,
        "transport": transport,
        "enabled_tools": keys.enabled_tools,
        "disabled_tools": keys.disabled_tools,
        "startup_timeout_sec": keys.startup_timeout().as_secs_f64(),
        "tool_timeout_sec": keys.tool_timeout().as_secs_f64(),
        "auth_status": auth_name(spec),
    })
}

fn auth_name(spec: &Spec) -> &'static str {
    match spec.auth_status() {
        McpAuthStatus::Unknown => "unknown",
        McpAuthStatus::Unsupported => "unsupported",
        McpAuthStatus::NotLoggedIn => "not_logged_in",
        McpAuthStatus::BearerToken => "bearer_token",
        McpAuthStatus::OAuth => "o_auth",
    }
}
