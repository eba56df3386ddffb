//! `[otel]`: where traces go. It is read once, when a binary starts, and no project has a say in it.

use std::collections::BTreeMap;

use latigo_protocol::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OtelKeys {
    /// Where spans are sent. If it is not set, the `OTEL_*` variables decide.
    pub trace_exporter: Option<TraceExporter>,
    /// The `deployment.environment.name` of every span.
    pub environment: Option<String>,
    /// Puts the user's messages in the spans.
    pub log_user_prompt: bool,
    /// Puts the user's messages, the model's, and the arguments and results of tools in the spans.
    pub capture_content: bool,
}

/// The kinds that only Codex has are read too, so that a shared home still works.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TraceExporter {
    None,
    OtlpHttp(OtlpHttpKeys),
    #[schemars(skip)]
    OtlpGrpc {},
    #[schemars(skip)]
    Statsig,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct OtlpHttpKeys {
    /// The whole URL, which usually ends in `/v1/traces`.
    #[schemars(with = "String")]
    pub endpoint: Secret,
    #[serde(default)]
    pub protocol: OtlpEncoding,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub headers: BTreeMap<String, Secret>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OtlpEncoding {
    /// Protocol Buffers.
    #[default]
    Binary,
    Json,
}
