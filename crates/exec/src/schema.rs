//! `--output-schema`. Not every model service holds its answers to a schema, so they are checked here.

use std::path::Path;

use jsonschema::Validator;
use latigo_core::{Prompt, config::read_text};
use serde_json::{Map, Value};

use crate::ExecError;

/// How often an answer is sent back.
pub(crate) const MAX_REPAIRS: usize = 2;
const MAX_FAULTS: usize = 10;
const CONSTRAINTS: [&str; 12] = [
    "type",
    "properties",
    "required",
    "items",
    "additionalProperties",
    "enum",
    "const",
    "anyOf",
    "oneOf",
    "allOf",
    "if",
    "$ref",
];

pub(crate) struct Schema {
    pub(crate) json: Value,
    validator: Validator,
}

impl Schema {
    pub(crate) fn read(path: &Path) -> Result<Self, ExecError> {
        let bad = |problem: String| ExecError::Schema { path: path.into(), problem };
        let file = read_text(path).map_err(|error| bad(error.to_string()))?;
        let text = file.ok_or_else(|| bad("there is no such file".into()))?.text;
        let root: Map<String, Value> = serde_json::from_str(&text).map_err(|error| bad(error.to_string()))?;
        // Unknown keywords mean nothing, so such a file would let every answer through.
        if !root.is_empty() && !CONSTRAINTS.iter().any(|keyword| root.contains_key(*keyword)) {
            let is_wrapped = ["schema", "json_schema"].into_iter().find(|member| root.contains_key(*member));
            return Err(bad(is_wrapped.map_or("it has no `type` or other constraint".into(), |member| {
                format!("it is a wrapper; give what is in its `{member}` member")
            })));
        }
        let json = Value::Object(root);
        let validator = jsonschema::options().offline().should_validate_formats(true).build(&json);
        Ok(Self { validator: validator.map_err(|error| bad(fault(&error)))?, json })
    }

    /// What is wrong with an answer, one fault a line.
    pub(crate) fn faults(&self, answer: &str) -> Option<String> {
        let faults: Vec<String> = match serde_json::from_str(answer) {
            Ok(value) => self.validator.iter_errors(&value).take(MAX_FAULTS).map(|error| fault(&error)).collect(),
            Err(error) => vec![format!("it is not JSON: {error}")],
        };
        (!faults.is_empty()).then(|| faults.join("\n"))
    }

    /// The schema is repeated, because a service that let the answer through may never have shown it to the model.
    pub(crate) fn repair(&self, faults: &str) -> Prompt {
        let text = format!(
            "Your answer does not fit the required JSON Schema:\n{faults}\n\nThe schema: {}\n\n\
             Do none of the work again. Reply with the corrected JSON alone, with no code fence or comment.",
            self.json
        );
        Prompt { output_schema: Some(self.json.clone()), ..text.into() }
    }
}

fn fault(error: &jsonschema::ValidationError<'_>) -> String {
    const LONGEST: usize = 300;
    // A message opens with the value at fault, which may be most of the answer.
    let message = Some(error.to_string()).filter(|message| message.len() <= LONGEST);
    let message = message.unwrap_or_else(|| format!("{:.LONGEST$}", error.masked().to_string()));
    match error.instance_path().as_str() {
        "" => message,
        place => format!("at {place}: {message}"),
    }
}
