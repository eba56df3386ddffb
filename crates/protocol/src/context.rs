//! What the model is told and has said, in a form that belongs to no provider.
//!
//! These types never reach a client. The store keeps them, and each provider encodes them for its own API.

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{ItemId, MessagePhase};

#[apply(tagged!)]
pub enum ContextItem {
    Message(Message),
    /// The model's reasoning. Only the provider that sealed it can read it again.
    Reasoning(Native),
    /// The use of a tool that the provider runs itself. Only that provider is told of it again.
    Hosted(Native),
    Call(ToolCall),
    Output(ToolOutput),
}

#[apply(wire!)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<MessagePhase>,
    /// Set when the harness wrote the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<Topic>,
}

#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum Role {
    Developer,
    User,
    Assistant,
}

/// What a message from the harness is about. The newest on a topic replaces the ones before it.
#[apply(wire!)]
#[derive(Copy, Eq)]
pub enum Topic {
    DeveloperInstructions,
    ProjectInstructions,
    Environment,
    Skills,
    Mode,
    Goal,
    Summary,
    Notice,
}

impl Topic {
    /// Those whose newest message holds for as long as the thread goes on.
    pub const STANDING: [Self; 6] = [
        Self::DeveloperInstructions,
        Self::ProjectInstructions,
        Self::Environment,
        Self::Skills,
        Self::Mode,
        Self::Goal,
    ];
}

#[apply(wire!)]
pub enum Part {
    Text(String),
    /// A URL, usually a `data:` one.
    Image(String),
}

/// A piece of a provider's own wire format, kept as it came.
#[apply(wire!)]
pub struct Native {
    /// The provider that it came from.
    pub origin: String,
    pub value: Value,
}

#[apply(wire!)]
pub struct ToolCall {
    pub id: ItemId,
    pub name: String,
    /// The arguments exactly as the model wrote them: JSON, or free text if `freeform`.
    pub input: String,
    pub freeform: bool,
    /// Other fields that the provider put on the call and wants back, such as a signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra: Option<Native>,
}

#[apply(wire!)]
pub struct ToolOutput {
    pub call_id: ItemId,
    pub parts: Vec<Part>,
    /// Whether the call was free text.
    pub freeform: bool,
}

impl ContextItem {
    pub fn message(role: Role, parts: Vec<Part>) -> Self {
        Self::Message(Message { role, parts, phase: None, topic: None })
    }

    pub fn assistant(text: String, phase: Option<MessagePhase>) -> Self {
        Self::Message(Message { role: Role::Assistant, parts: vec![Part::Text(text)], phase, topic: None })
    }

    /// A message from the harness.
    pub fn about(topic: Topic, text: String) -> Self {
        let role = if topic == Topic::DeveloperInstructions { Role::Developer } else { Role::User };
        Self::Message(Message { role, parts: vec![Part::Text(text)], phase: None, topic: Some(topic) })
    }

    pub fn topic(&self) -> Option<Topic> {
        match self {
            Self::Message(message) => message.topic,
            _ => None,
        }
    }

    pub fn parts(&self) -> &[Part] {
        match self {
            Self::Message(Message { parts, .. }) | Self::Output(ToolOutput { parts, .. }) => parts,
            Self::Reasoning(_) | Self::Hosted(_) | Self::Call(_) => &[],
        }
    }

    pub fn has_image(&self) -> bool {
        self.parts().iter().any(|part| matches!(part, Part::Image(_)))
    }

    pub fn is_from_model(&self) -> bool {
        match self {
            Self::Message(message) => message.role == Role::Assistant,
            Self::Reasoning(_) | Self::Hosted(_) | Self::Call(_) => true,
            Self::Output(_) => false,
        }
    }
}

impl Native {
    /// The value, unless it is another provider's.
    pub fn value_for(&self, origin: &str) -> Option<&Value> {
        (self.origin == origin).then_some(&self.value)
    }
}

impl ToolCall {
    pub fn output(&self, parts: Vec<Part>) -> ContextItem {
        ContextItem::Output(ToolOutput { call_id: self.id.clone(), parts, freeform: self.freeform })
    }

    pub fn text_output(&self, text: impl Into<String>) -> ContextItem {
        self.output(vec![Part::Text(text.into())])
    }
}

/// The text of `parts`, with a placeholder for each image.
pub fn plain_text(parts: &[Part]) -> String {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => text.as_str(),
        Part::Image(_) => "[image]",
    });
    texts.collect::<Vec<_>>().join("\n")
}
