//! What the request bodies of all wire formats have in common.

use latigo_protocol::context::ToolCall;
use serde_json::{Map, Value, json};

use crate::Request;

/// Follows a history that ends in the model's own words, which services refuse or take as a text to complete.
pub(crate) const GO_ON: &str = "Go on.";

/// A JSON object whose last member is an array, put together from pieces that were encoded earlier.
pub(crate) struct Body(Vec<u8>);

impl Body {
    /// `fixed` is an object with at least one member.
    pub(crate) fn start(fixed: &Value, array: &str) -> Self {
        let mut body = Self(fixed.to_string().into());
        body.reopen_object();
        body.raw(format!(r#","{array}":["#).as_bytes());
        body
    }

    /// Adds to the array that is open, unless `json` is empty.
    pub(crate) fn element(&mut self, json: &[u8]) {
        if !json.is_empty() && self.0.last() != Some(&b'[') {
            self.0.push(b',');
        }
        self.raw(json);
    }

    pub(crate) fn raw(&mut self, json: &[u8]) {
        self.0.extend_from_slice(json);
    }

    /// Takes back the brace that closed an object, so that it can be given more members.
    pub(crate) fn reopen_object(&mut self) {
        self.0.pop();
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.raw(b"]}");
        self.0
    }
}

/// The values with commas between them; nothing if there are none.
pub(crate) fn json(values: impl IntoIterator<Item = Value>) -> Vec<u8> {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",").into()
}

/// Catalogues list `ultra`, but no service takes it.
pub(crate) fn effort<'a>(request: &Request<'a>) -> Option<&'a str> {
    request.effort.map(|effort| if effort == "ultra" { "max" } else { effort })
}

/// A model can make up a name that the service then refuses to be told, in this and every later request.
pub(crate) fn tool_name(call: &ToolCall) -> String {
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    call.name.chars().map(legal).take(64).chain(call.name.is_empty().then_some('_')).collect()
}

/// Servers parse the arguments that are sent back, so they must be an object even if the model's were not.
pub(crate) fn argument_object(call: &ToolCall) -> Value {
    parsed_arguments(call).map_or_else(|| json!({ "input": call.input }), Value::Object)
}

/// As [`argument_object`], but as text, and in the model's own spelling where that will do.
pub(crate) fn arguments(call: &ToolCall) -> String {
    if parsed_arguments(call).is_some() { call.input.clone() } else { argument_object(call).to_string() }
}

fn parsed_arguments(call: &ToolCall) -> Option<Map<String, Value>> {
    serde_json::from_str(&call.input).ok().filter(|_| !call.freeform)
}

/// Puts back the fields that `origin` had put on the call. Returns whether the call is known to be `origin`'s.
pub(crate) fn add_extra_fields(encoded: &mut Value, call: &ToolCall, origin: &str) -> bool {
    let extra = call.extra.as_ref().and_then(|extra| extra.value_for(origin)?.as_object());
    for (name, value) in extra.into_iter().flatten() {
        encoded[name] = value.clone();
    }
    extra.is_some()
}
