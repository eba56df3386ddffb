//! A review in SARIF 2.1.0, which code hosts show beside the lines that it is about.

use latigo_protocol::{Finding, FindingLocation, Priority, ReviewReport, ReviewVerdict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A review that proves nothing is a run that failed. Unless it has findings, it has no list of results at all,
/// because an empty one says that the code is clean.
pub(crate) fn log(text: &str, report: Option<&ReviewReport>) -> Value {
    let is_conclusive = report.is_some_and(|report| report.verdict != ReviewVerdict::Inconclusive);
    let findings = report.map_or(&[][..], |report| &report.findings);
    let summary = report.map_or(text, |report| &report.summary);
    let driver = json!({ "name": "Latigo", "version": env!("CARGO_PKG_VERSION"), "rules": Priority::ALL.map(rule) });
    let note = json!({ "level": if is_conclusive { "note" } else { "error" }, "message": message(summary) });
    let invocation = json!({ "executionSuccessful": is_conclusive, "toolExecutionNotifications": [note] });
    let mut run = json!({ "tool": { "driver": driver }, "invocations": [invocation] });
    if is_conclusive || !findings.is_empty() {
        run["results"] = findings.iter().map(result).collect();
    }
    json!({ "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run] })
}

fn rule(priority: Priority) -> Value {
    let description = match priority {
        Priority::P0 => "Breaks the product or endangers its users",
        Priority::P1 => "Must be fixed before merging",
        Priority::P2 => "Should be fixed",
        Priority::P3 => "A small fault",
    };
    json!({ "id": priority, "shortDescription": { "text": description } })
}

fn result(Finding { priority, title, body, location }: &Finding) -> Value {
    let level = match priority {
        Priority::P0 | Priority::P1 => "error",
        Priority::P2 => "warning",
        Priority::P3 => "note",
    };
    let locations: Value = location.iter().map(place).collect();
    let message = message(&format!("{title}\n\n{body}"));
    json!({ "ruleId": priority, "level": level, "message": message, "locations": locations })
}

fn place(FindingLocation { path, start_line, end_line }: &FindingLocation) -> Value {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path.to_string_lossy(), NOT_IN_A_PATH));
    let region = json!({ "startLine": start_line, "endLine": end_line });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// In SARIF's plain text, braces mark placeholders and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({ "text": text.trim().replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}
