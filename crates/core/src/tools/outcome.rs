//! What a tool takes and gives back.

use latigo_protocol::{
    ThreadItem,
    context::{ContextItem, Part, ToolCall, plain_text},
};
use latigo_store::StoreError;
use latigo_tools::terminal::clipped;
use serde::de::DeserializeOwned;

use super::DEFAULT_OUTPUT_TOKENS;
use crate::{Error, error::Stop};

/// What came of a call.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) for_model: Vec<Part>,
    /// The item that the call completes, if it has one.
    pub(super) item: Option<ThreadItem>,
    /// What else the model should now be told.
    pub(super) context: Vec<ContextItem>,
}

pub(super) enum ToolError {
    /// The call came to nothing, and the model is told why.
    Rejected(String),
    /// The turn cannot go on.
    Failed(Error),
}

pub(super) type ToolResult = Result<Outcome, ToolError>;

impl Outcome {
    pub(super) fn text(text: impl Into<String>) -> Self {
        Self { for_model: vec![Part::Text(text.into())], ..Self::default() }
    }

    /// What a tool that is not Latigo's own gave back. Long text keeps its start and end, as a command's output does.
    pub(super) fn clipped(parts: impl IntoIterator<Item = Part>) -> Self {
        let (mut for_model, texts): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| matches!(part, Part::Image(_)));
        if !texts.is_empty() || for_model.is_empty() {
            for_model.insert(0, Part::Text(clipped(plain_text(&texts), DEFAULT_OUTPUT_TOKENS)));
        }
        Self { for_model, ..Self::default() }
    }

    pub(super) fn completing(self, item: impl Into<Option<ThreadItem>>) -> Self {
        Self { item: item.into(), ..self }
    }
}

impl From<StoreError> for ToolError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Stop> for ToolError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Interrupted => rejected("Not run: the turn was interrupted."),
            Stop::Failed(error) => Self::Failed(error),
        }
    }
}

pub(super) fn rejected(why: impl ToString) -> ToolError {
    ToolError::Rejected(why.to_string())
}

pub(super) fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, ToolError> {
    // Some models write nothing at all for a tool that takes nothing.
    serde_json::from_str(if call.input.trim().is_empty() { "{}" } else { &call.input })
        .map_err(|error| rejected(format_args!("The arguments of {} are not valid: {error}", call.name)))
}
