//! What a user gives a turn.

use std::path::Path;

use latigo_protocol::{
    Budget, ItemId, SettingsOverrides, ThreadItem, UserInput,
    context::{ContextItem, Part, Role, Topic},
};
use latigo_tools::image;
use serde_json::Value;

use crate::Error;

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    pub input: Vec<UserInput>,
    /// The client's own name for this message, which its item carries. A second message of that name is not taken.
    pub client_id: Option<String>,
    /// A JSON Schema for the answer. It counts only when the prompt starts a turn.
    pub output_schema: Option<Value>,
    /// It too counts only then.
    pub budget: Budget,
    /// Changes to the thread, from this turn on. A prompt that is refused changes nothing.
    pub settings: SettingsOverrides,
}

impl<T: Into<String>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self { input: vec![UserInput::text(text)], ..Self::default() }
    }
}

/// Something for the model's next request.
pub(crate) struct Incoming {
    /// What clients are shown of it.
    pub(crate) item: Option<ThreadItem>,
    pub(crate) context: Vec<ContextItem>,
    /// Whether the turn must go on until the model has seen it.
    pub(crate) wants_reply: bool,
}

impl Incoming {
    /// Something that can wait until the model is asked anyway.
    pub(crate) fn aside(context: Vec<ContextItem>) -> Self {
        Self { item: None, context, wants_reply: false }
    }

    /// A message from the harness that the model is to act on.
    pub(crate) fn nudge(text: String) -> Self {
        Self { item: None, context: vec![ContextItem::about(Topic::Notice, text)], wants_reply: true }
    }

    pub(super) fn client_id(&self) -> Option<&str> {
        self.item.as_ref()?.client_id()
    }

    /// Local images are read now, so that one that is missing is the request's error and not the turn's.
    pub(crate) fn from_user(input: Vec<UserInput>, client_id: Option<String>, cwd: &Path) -> Result<Self, Error> {
        let part = |input: &UserInput| {
            Ok(match input {
                UserInput::Text { text, .. } => Part::Text(text.clone()),
                UserInput::Image { url } => Part::Image(url.clone()),
                UserInput::LocalImage { path } => Part::Image(
                    image::data_url(&cwd.join(path), None)
                        .map_err(|source| Error::Image { path: path.clone(), source })?,
                ),
                UserInput::Skill { name, path } => {
                    Part::Text(format!("Use the skill {name}, which is in {}.", path.display()))
                }
                UserInput::Mention { name, path } => Part::Text(format!("{name} refers to {path}.")),
            })
        };
        let mut parts = input.iter().map(part).collect::<Result<Vec<_>, Error>>()?;
        parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        if parts.is_empty() {
            return Err(Error::Invalid("the input is empty"));
        }
        let client_id = client_id.filter(|id| !id.is_empty());
        let item = ThreadItem::UserMessage { id: ItemId::generate(), client_id, content: input };
        Ok(Self { item: Some(item), context: vec![ContextItem::message(Role::User, parts)], wants_reply: true })
    }
}
