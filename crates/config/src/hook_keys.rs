//! Hooks as they are written, in `hooks.json` or under `[hooks]`.

use std::collections::BTreeMap;

use latigo_protocol::HookEvent;
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

macro_rules! hook_keys {
    ($($field:ident: $event:ident),*) => {
        /// Commands to run at fixed points of a turn, by event.
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "PascalCase")]
        pub(crate) struct HookKeys {
            /// By the `key` that `hooks/list` gives.
            #[serde(rename = "state")]
            pub(crate) state: BTreeMap<String, HookState>,
            $($field: Vec<HookGroup>,)*
            #[schemars(skip)]
            pre_model_request: Vec<IgnoredAny>,
            #[schemars(skip)]
            post_model_request: Vec<IgnoredAny>,
        }

        impl HookKeys {
            /// Each event, its name in a hook's key, and its hooks.
            pub(crate) fn events(&self) -> Vec<(HookEvent, &'static str, &[HookGroup])> {
                vec![$((HookEvent::$event, stringify!($field), &self.$field)),*]
            }
        }
    };
}

hook_keys!(
    session_start: SessionStart, user_prompt_submit: UserPromptSubmit, pre_tool_use: PreToolUse,
    permission_request: PermissionRequest, post_tool_use: PostToolUse, pre_compact: PreCompact,
    post_compact: PostCompact, subagent_start: SubagentStart, subagent_stop: SubagentStop, stop: Stop
);

impl HookKeys {
    pub(crate) fn guards_model_requests(&self) -> bool {
        !self.pre_model_request.is_empty() || !self.post_model_request.is_empty()
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct HookState {
    pub(crate) enabled: Option<bool>,
    /// Lets one hook of an untrusted project run, for as long as its `currentHash` is this.
    pub(crate) trusted_hash: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct HookGroup {
    /// Names with `|` between them, or a regular expression. Without it, the hooks always run.
    pub(crate) matcher: Option<String>,
    pub(crate) hooks: Vec<HookHandler>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HookHandler {
    /// Only `command` is run.
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
    /// A bash script. It runs outside the sandbox, and reads the event from stdin.
    pub(crate) command: Option<String>,
    /// In seconds. The default is 600.
    pub(crate) timeout: Option<f64>,
    /// What a crash or a timeout does. The default is `block` for a hook that guards something.
    pub(crate) on_failure: Option<OnFailure>,
    /// Runs it in the background, and ignores what it says.
    #[serde(default, rename = "async")]
    pub(crate) is_async: bool,
    /// Shown while it runs.
    pub(crate) status_message: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnFailure {
    Block,
    #[serde(alias = "allow")]
    Continue,
}
