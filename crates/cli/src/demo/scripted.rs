//! The stand-in for a model in the demo. It plays fixed moves, and reports honestly how the last one came out.

use async_trait::async_trait;
use futures::{StreamExt, stream};
use latigo_core::model::{ModelError, ModelEvent, ModelProvider, Reply, Request};
use latigo_protocol::{
    ItemId,
    context::{ContextItem, ToolCall, plain_text},
};
use serde_json::json;

const FIX: &str = "*** Begin Patch
*** Update File: calendar.sh
@@ is_leap_year() {
-  [ $(($1 % 4)) -eq 0 ] && [ $(($1 % 100)) -ne 0 ]
+  [ $(($1 % 4)) -eq 0 ] && { [ $(($1 % 100)) -ne 0 ] || [ $(($1 % 400)) -eq 0 ]; }
*** End Patch";

/// What to say, which tool to call, its one parameter, and that parameter's value.
const MOVES: [[&str; 4]; 4] = [
    ["I'll run the tests to see what fails.", "exec_command", "cmd", "sh test.sh"],
    ["Only the year 2000 is wrong. I'll read the leap-year rule.", "exec_command", "cmd", "cat calendar.sh"],
    ["It treats no century as a leap year, but every fourth one is.", "apply_patch", "input", FIX],
    ["Now the tests again.", "exec_command", "cmd", "sh test.sh"],
];

pub(super) struct ScriptedModel;

#[async_trait]
impl ModelProvider for ScriptedModel {
    async fn respond(&self, request: &Request<'_>) -> Result<Reply, ModelError> {
        let items = request.history.iter().map(|entry| entry.item());
        let outputs: Vec<_> = items.filter(|item| matches!(item, ContextItem::Output(_))).collect();
        let passed = outputs.last().is_some_and(|last| plain_text(last.parts()).contains("exited with code 0"));
        let (text, call) = match MOVES.get(outputs.len()) {
            Some(&[text, name, parameter, value]) => (
                text,
                Some(ToolCall {
                    id: ItemId::generate(),
                    name: name.into(),
                    input: json!({ parameter: value }).to_string(),
                    extra: None,
                    freeform: false,
                }),
            ),
            None if passed => (
                "Fixed calendar.sh:2. Years divisible by 400 are leap years, and the rule left them out. All four tests pass.",
                None,
            ),
            None => ("The tests still fail, and this script knows no other move.", None),
        };
        let said = ModelEvent::MessageDone { slot: 0, text: text.into(), phase: None };
        let events = [said]
            .into_iter()
            .chain(call.map(ModelEvent::Call))
            .chain([ModelEvent::Finished { usage: None, has_more: false }]);
        Ok(stream::iter(events.map(Ok)).boxed())
    }
}
