//! An MCP server's questions: a form, which is a flat JSON Schema, or a web page to visit.

use latigo_protocol::{ElicitationAction, McpElicitationParams, McpElicitationResponse};
use latigo_words::in_full;
use serde_json::{Map, Value, json};

use super::{Ui, approvals};
use crate::{
    dialog::{Arrival, Choice, Field, Picker},
    terminal::Key,
    text::{Fit, Para, Stylize, columns},
};

/// One property of the schema.
struct Blank<'a> {
    title: String,
    schema: &'a Value,
    is_required: bool,
    /// The last answer, or else the default. Null if there is neither.
    value: Value,
}

pub(super) async fn visit(ui: &Ui, asked: &McpElicitationParams, url: &str) -> McpElicitationResponse {
    let address = Para::of(in_full(url).cyan()).fit(Fit::Exact);
    let action = consent(ui, asked, "Open the page", Some(address)).await;
    if action == ElicitationAction::Accept {
        ui.browse(url);
    }
    McpElicitationResponse { action, ..McpElicitationResponse::default() }
}

pub(super) async fn fill_in(ui: &Ui, asked: &McpElicitationParams, schema: &Value) -> McpElicitationResponse {
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut content = Map::new();
    let mut action = consent(ui, asked, if properties.is_empty() { "Accept" } else { "Fill in the form" }, None).await;
    while action == ElicitationAction::Accept && !properties.is_empty() {
        let mut is_complete = true;
        for (name, property) in &properties {
            let blank = Blank {
                title: in_full(property["title"].as_str().unwrap_or(name)),
                schema: property,
                is_required: schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))),
                value: content.get(name).unwrap_or(&property["default"]).clone(),
            };
            let Some(value) = blank.ask(ui).await else {
                is_complete = false;
                break;
            };
            content.insert(name.clone(), value);
        }
        content.retain(|_, value| !value.is_null());
        let choices = [
            is_complete.then(|| Choice::new(Some(ElicitationAction::Accept), "Send").on(Key::Char('y'))),
            Some(Choice::new(None, "Go through them again").on(Key::Char('e'))),
            Some(Choice::new(Some(ElicitationAction::Decline), "Decline").on(Key::Esc)),
        ];
        let answers = columns(content.iter().map(|(name, value)| (name, plain(value))));
        let picker = Picker::new(format!("Your answers for {}", asked.server_name), choices.into_iter().flatten());
        if let Some(last_word) = ui.pick(picker.about(answers), Arrival::Expected).await.flatten() {
            action = last_word;
            break;
        }
    }
    let content = (action == ElicitationAction::Accept).then(|| content.into());
    McpElicitationResponse { action, content, meta: None }
}

async fn consent(ui: &Ui, asked: &McpElicitationParams, yes: &str, more: Option<Para>) -> ElicitationAction {
    let choices = [
        Choice::new(ElicitationAction::Accept, yes).on(Key::Char('y')),
        Choice::new(ElicitationAction::Decline, "Decline").on(Key::Char('n')),
        Choice::new(ElicitationAction::Cancel, "Not now").on(Key::Esc),
    ];
    let title = approvals::from(ui, asked.thread_id, &format!("The MCP server {} asks", asked.server_name));
    let picker = Picker::new(title, choices).about([Para::of(in_full(&asked.message))]).about(more).wary();
    ui.pick(picker, Arrival::Unbidden).await.unwrap_or_default()
}

impl Blank<'_> {
    /// Null if it is left empty, and `None` if the user backed out.
    async fn ask(&self, ui: &Ui) -> Option<Value> {
        let options = match self.schema["type"].as_str() {
            Some("array") => return self.ask_for_several(ui).await,
            Some("boolean") => vec![(true.into(), "Yes".into()), (false.into(), "No".into())],
            _ => options_of(self.schema),
        };
        if options.is_empty() {
            return self.ask_for_text(ui).await;
        }
        let offered = options.into_iter().map(|(value, label)| Choice::new(value, label));
        let choices = offered.chain((!self.is_required).then(|| Choice::new(Value::Null, "Leave it empty")));
        let picker = Picker::new(&self.title, choices).about(self.description());
        ui.pick(picker.starting_at(|value| !value.is_null() && *value == self.value), Arrival::Expected).await
    }

    async fn ask_for_text(&self, ui: &Ui) -> Option<Value> {
        let (mut text, mut problem) = (plain(&self.value), None);
        loop {
            let field = Field::new(&self.title).about(self.description()).about(problem).holding(text);
            text = ui.fill(field, Arrival::Expected).await?;
            match self.read(&text) {
                Ok(value) => return Some(value),
                Err(why) => problem = Some(Para::of(why.red())),
            }
        }
    }

    async fn ask_for_several(&self, ui: &Ui) -> Option<Value> {
        let options = options_of(&self.schema["items"]);
        let mut ticked = self.value.as_array().cloned().unwrap_or_default();
        let mut last = None;
        let mut problem = None;
        loop {
            let boxes = options.iter().map(|(value, label)| {
                Choice::new(
                    Some(value.clone()),
                    format!("[{}] {label}", if ticked.contains(value) { 'x' } else { ' ' }),
                )
            });
            let picker = Picker::new(&self.title, boxes.chain([Choice::new(None, "Done")]));
            let picker = picker.about(self.description()).about(problem.take());
            last = ui.pick(picker.starting_at(|value| last.is_some() && *value == last), Arrival::Expected).await?;
            match &last {
                Some(value) if ticked.contains(value) => ticked.retain(|other| other != value),
                Some(value) => ticked.push(value.clone()),
                None if ticked.is_empty() && !self.is_required => return Some(Value::Null),
                None => match self.within(ticked.len() as f64, ["minItems", "maxItems"], "The number of choices") {
                    Ok(()) => return Some(ticked.into()),
                    Err(why) => problem = Some(Para::of(why.red())),
                },
            }
        }
    }

    /// The error is for the user.
    fn read(&self, text: &str) -> Result<Value, String> {
        let number = match self.schema["type"].as_str() {
            _ if text.is_empty() && self.is_required => return Err("This needs an answer.".into()),
            _ if text.is_empty() => return Ok(Value::Null),
            Some("integer") => text.parse::<i64>().map(Value::from).map_err(|_| "It must be a whole number.")?,
            Some("number") => text.parse().map(Value::Number).map_err(|_| "It must be a number.")?,
            _ => {
                return self
                    .within(text.chars().count() as f64, ["minLength", "maxLength"], "Its length")
                    .map(|()| text.into());
            }
        };
        self.within(number.as_f64().unwrap_or_default(), ["minimum", "maximum"], "It").map(|()| number)
    }

    fn within(&self, amount: f64, limits: [&str; 2], what: &str) -> Result<(), String> {
        match limits.map(|limit| self.schema[limit].as_f64()) {
            [Some(least), _] if amount < least => Err(format!("{what} must be at least {least}.")),
            [_, Some(most)] if amount > most => Err(format!("{what} must be at most {most}.")),
            _ => Ok(()),
        }
    }

    fn description(&self) -> Option<Para> {
        self.schema["description"].as_str().map(|text| Para::of(in_full(text)))
    }
}

/// The values that a schema allows, each with its label.
fn options_of(schema: &Value) -> Vec<(Value, String)> {
    let list = |name: &str| schema[name].as_array().into_iter().flatten();
    let bare = list("enum").enumerate().map(|(index, value)| (value, &schema["enumNames"][index]));
    let titled = list("oneOf").chain(list("anyOf")).map(|option| (&option["const"], &option["title"]));
    bare.chain(titled)
        .map(|(value, label)| (value.clone(), plain(if label.is_null() { value } else { label })))
        .collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
