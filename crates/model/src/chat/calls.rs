//! Putting tool calls together from fragments, however the server numbers them.

use latigo_protocol::{
    ItemId,
    context::{Native, ToolCall},
};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

#[derive(Default)]
pub(super) struct Calls(Vec<Draft>);

#[derive(Default)]
struct Draft {
    index: Option<u64>,
    id: Option<String>,
    name: String,
    arguments: String,
    extra: Map<String, Value>,
}

impl Calls {
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn add(&mut self, fragment: &Value) {
        let (index, id) = (fragment["index"].as_u64(), filled(&fragment["id"]));
        let (name, arguments) = (filled(&fragment["function"]["name"]), &fragment["function"]["arguments"]);
        let is_meant = |draft: &Draft| {
            let same_index = index.is_none() || draft.index.is_none() || index == draft.index;
            same_index && (id.is_none() || id == draft.id.as_deref())
        };
        // With neither id nor index to go by, a name and arguments after a finished call are the next call.
        let starts_another = |draft: &Draft| {
            let brings_both = name.is_some() && (filled(arguments).is_some() || arguments.is_object());
            id.is_none() && brings_both && serde_json::from_str::<IgnoredAny>(&draft.arguments).is_ok()
        };
        let position = self.0.iter().rposition(is_meant).filter(|position| !starts_another(&self.0[*position]));
        let position = position.unwrap_or_else(|| {
            self.0.push(Draft { index, id: id.map(Into::into), ..Draft::default() });
            self.0.len() - 1
        });

        let draft = &mut self.0[position];
        if let Some(name) = name {
            draft.name = name.into();
        }
        match arguments {
            Value::String(piece) => draft.arguments += piece,
            Value::Object(_) => draft.arguments = arguments.to_string(),
            _ => {}
        }
        for (field, value) in fragment.as_object().into_iter().flatten() {
            if !value.is_null() && !matches!(field.as_str(), "index" | "id" | "type" | "function") {
                draft.extra.insert(field.clone(), value.clone());
            }
        }
    }

    pub(super) fn finish(self, origin: &str) -> impl Iterator<Item = ToolCall> {
        // Gemini signs only the first of several calls. The others are marked too, so as not to pass for foreign ones.
        let is_marked = self.0.iter().any(|draft| !draft.extra.is_empty());
        let is_a_call = |draft: &Draft| !draft.name.is_empty() || !draft.arguments.is_empty();
        self.0.into_iter().filter(is_a_call).map(move |Draft { id, name, arguments, extra, .. }| ToolCall {
            id: id.as_deref().map_or_else(ItemId::generate, ItemId::from),
            name,
            input: if arguments.trim().is_empty() { "{}".into() } else { arguments },
            freeform: false,
            extra: is_marked.then(|| Native { origin: origin.into(), value: extra.into() }),
        })
    }
}

/// Servers send an empty string where they mean nothing.
pub(super) fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
