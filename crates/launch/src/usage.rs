//! What a turn has used, for protocols that have no place of their own for it.

use latigo_protocol::TokenUsage;
use serde_json::{Map, Value, json};

/// The `_meta` of a result in MCP or ACP.
pub fn usage_meta(usage: TokenUsage) -> Map<String, Value> {
    Map::from_iter([("latigo/usage".into(), json!(usage))])
}
