//! Reading the reviewer's answer as findings. Whatever is in doubt is unreadable, and never a clean review.

use std::path::{Path, PathBuf};

use latigo_protocol::{Finding, FindingLocation, Priority, ReviewReport, ReviewVerdict};
use serde::{Deserialize, de::Error};
use serde_json::{Value, json};

use crate::Prompt;

const CORRECT: &str = "patch is correct";
const INCORRECT: &str = "patch is incorrect";

/// The names are those that models are trained on.
#[derive(Deserialize)]
struct Answer {
    findings: Vec<GivenFinding>,
    overall_correctness: String,
    overall_explanation: Option<String>,
}

#[derive(Deserialize)]
struct GivenFinding {
    title: String,
    body: Option<String>,
    priority: Option<Value>,
    code_location: Option<GivenLocation>,
}

#[derive(Deserialize)]
struct GivenLocation {
    absolute_file_path: PathBuf,
    line_range: LineRange,
}

#[derive(Deserialize)]
struct LineRange {
    start: u32,
    end: Option<u32>,
}

/// Only the whole answer counts, with or without a code fence. JSON in the midst of prose may be a quotation from
/// the code under review.
pub(super) fn read(answer: &str, root: &Path) -> serde_json::Result<ReviewReport> {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(answer, |inner| inner.trim_start_matches(char::is_alphabetic));
    let Answer { findings, overall_correctness, overall_explanation } = serde_json::from_str(json)?;
    let mut findings = findings.into_iter().map(|given| given.into_finding(root)).collect::<Result<Vec<_>, _>>()?;
    findings.sort_by_key(|finding| finding.priority);
    let verdict = match overall_correctness.trim().to_lowercase().as_str() {
        CORRECT | "correct" => ReviewVerdict::Correct,
        INCORRECT | "incorrect" if !findings.is_empty() => ReviewVerdict::Incorrect,
        _ => ReviewVerdict::Inconclusive,
    };
    Ok(ReviewReport { verdict, summary: overall_explanation.unwrap_or_default().trim().into(), findings })
}

/// Only this request carries the schema. Under one, many local servers no longer let a model call tools.
pub(super) fn repair(problem: &serde_json::Error) -> Prompt {
    let object = |properties: Value| {
        let required: Value = properties.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    };
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let lines = object(json!({ "start": number, "end": number }));
    let location = object(json!({ "absolute_file_path": text, "line_range": lines }));
    let finding = object(json!({ "title": text, "body": text, "priority": number, "code_location": location }));
    let schema = object(json!({
        "findings": { "type": "array", "items": finding },
        "overall_correctness": { "type": "string", "enum": [CORRECT, INCORRECT, "inconclusive"] },
        "overall_explanation": text,
    }));
    let request = format!(
        "The program could not read that: {problem}. Give the same review again, with every finding, as the JSON \
         object alone. If you did not finish the review, it is inconclusive."
    );
    Prompt { output_schema: Some(schema), ..request.into() }
}

impl GivenFinding {
    fn into_finding(self, root: &Path) -> serde_json::Result<Finding> {
        let tag = self.title.trim().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (tagged, title) = tag.and_then(|(tag, title)| Some((Priority::named(tag)?, title))).unzip();
        let given = self.priority.and_then(|given| Priority::named(given.to_string().trim_matches('"')));
        let priority = given.into_iter().chain(tagged).min();
        let location = self.code_location.map(|GivenLocation { absolute_file_path: path, line_range: lines }| {
            let (path, start_line) = (root.join(path), lines.start.max(1));
            let end_line = lines.end.unwrap_or(0).max(start_line);
            FindingLocation {
                path: path.strip_prefix(root).unwrap_or(&path).components().collect(),
                start_line,
                end_line,
            }
        });
        Ok(Finding {
            priority: priority.ok_or_else(|| Error::custom("each finding needs a priority from 0 to 3"))?,
            title: title.unwrap_or(&self.title).split_whitespace().collect::<Vec<_>>().join(" "),
            body: self.body.unwrap_or_default().trim().into(),
            location,
        })
    }
}
