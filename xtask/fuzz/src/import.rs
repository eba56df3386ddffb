//! The lines of Codex's rollouts.

use latigo_store::Record;

use crate::{Target, transcript::Transcript};

pub(crate) const TARGET: Target = Target {
    name: "import",
    check,
    example: r#"{"timestamp":"2026-01-01T00:00:00Z","type":"session_meta","payload":{"id":"01900000-0000-7000-8000-000000000000","cwd":"file:///a"}}
{"type":"turn_context","payload":{"model":"m","effort":"low"}}
{"type":"event_msg","payload":{"type":"task_started","turn_id":"t"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"hi"}]}}
{"type":"event_msg","payload":{"type":"user_message","message":"hi","local_images":["a"]}}
{"type":"response_item","payload":{"type":"function_call","call_id":"c","name":"shell","arguments":"{\"command\":[\"sh\",\"-c\",\"ls\"]}"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"c","output":"Exit code: 1\nOutput:\nA a"}}
{"ordinal":1,"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"d","command":"ls","duration":{"secs":1,"nanos":2}}}}
{"type":"event_msg","payload":{"type":"patch_apply_end","call_id":"p","changes":{"a":{"type":"add","content":"b"}}}}
{"type":"event_msg","payload":{"type":"agent_message","message":"done"}}
{"type":"event_msg","payload":{"type":"token_count","info":{"last_token_usage":{"input_tokens":1}}}}
{"type":"event_msg","payload":{"type":"task_complete","error":{"message":"no"}}}
{"type":"compacted","payload":{"message":"so far","replacement_history":[{"role":"user","content":"hi"}]}}
{"type":"event_msg","payload":{"type":"thread_rolled_back","num_turns":1}}"#,
};

fn check(input: &[u8]) {
    let mut transcript = Transcript::of("01900000-0000-7000-8000-000000000000".parse().unwrap());
    input.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).for_each(|line| transcript.take(line));
    let (records, _) = transcript.finish();

    // A second import compares what it reads with what was stored.
    let stored: Vec<Record> = serde_json::from_str(&serde_json::to_string(&records).unwrap()).unwrap();
    assert_eq!(stored, records);

    let (mut turns, mut is_open) = (Vec::new(), false);
    for record in &records {
        match record {
            Record::TurnStarted { id, .. } => {
                assert!(!is_open && !turns.contains(&id), "the turn {id} starts twice, or within another");
                turns.push(id);
                is_open = true;
            }
            Record::TurnEnded { .. } => assert!(std::mem::take(&mut is_open), "a turn ends twice"),
            Record::Item { turn_id, .. } => assert_eq!(turns.last(), Some(&turn_id)),
            _ => {}
        }
    }
    assert!(!is_open, "the last turn never ends");
}
