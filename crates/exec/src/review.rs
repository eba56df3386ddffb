//! `review`: its flags, its formats and its gate.

use clap::{ArgGroup, ValueEnum};
use latigo_protocol::{Priority, ReviewReport, ReviewTarget, ReviewVerdict};
use serde_json::json;

use crate::{ExecError, input, sarif};

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("target").required(true)))]
pub(crate) struct ReviewFlags {
    /// What to review, in your own words. With `-`, it is read from stdin
    #[arg(group = "target")]
    instructions: Option<String>,
    /// Review the staged, unstaged and untracked changes
    #[arg(long, group = "target")]
    uncommitted: bool,
    /// Review what the tracked files have gained since they parted from this branch
    #[arg(long, group = "target", value_name = "BRANCH")]
    base: Option<String>,
    /// Review one commit
    #[arg(long, group = "target", value_name = "SHA")]
    commit: Option<String>,
    /// What to call the commit of --commit
    #[arg(long, conflicts_with_all = ["instructions", "uncommitted", "base"])]
    title: Option<String>,
    /// How to give the findings, on stdout and in --output-last-message
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with 3 if a finding is this urgent or more: P0, the most urgent, to P3
    #[arg(long, value_name = "PRIORITY", value_parser = priority)]
    fail_on: Option<Priority>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

fn priority(name: &str) -> Result<Priority, &'static str> {
    Priority::named(name).ok_or("it must be P0, P1, P2 or P3")
}

impl ReviewFlags {
    pub(crate) async fn target(&self) -> Result<ReviewTarget, ExecError> {
        Ok(match (self.instructions.clone(), self.base.clone(), self.commit.clone()) {
            (Some(dash), ..) if dash == "-" => ReviewTarget::Custom { instructions: input::read_stdin(None).await? },
            (Some(instructions), ..) => ReviewTarget::Custom { instructions },
            (_, Some(branch), _) => ReviewTarget::BaseBranch { branch },
            (_, _, Some(sha)) => ReviewTarget::Commit { sha, title: self.title.clone() },
            _ => ReviewTarget::UncommittedChanges,
        })
    }

    /// `text` is the review as a person reads it. It has no `report` if it could not be read as findings.
    pub(crate) fn render(&self, text: String, report: Option<&ReviewReport>) -> String {
        let document = match (self.format, report) {
            (Format::Text, _) => return text,
            (Format::Json, Some(report)) => json!(report),
            (Format::Json, None) => {
                json!({ "verdict": ReviewVerdict::Inconclusive, "summary": text, "findings": null })
            }
            (Format::Sarif, _) => sarif::log(&text, report),
        };
        format!("{document:#}\n")
    }

    /// Fails if a script that relies on the findings should stop.
    pub(crate) fn judge(&self, report: Option<&ReviewReport>) -> Result<(), ExecError> {
        let findings = report.map_or(&[][..], |report| &report.findings);
        if let Some(priority) = self.fail_on
            && let count @ 1.. = findings.iter().filter(|finding| finding.priority <= priority).count()
        {
            return Err(ExecError::Findings { count, priority });
        }
        let is_relied_on = self.fail_on.is_some() || self.format != Format::Text;
        match report.map(|report| report.verdict) {
            None if is_relied_on => Err(ExecError::Inconclusive("the reviewer's answer could not be read as findings")),
            Some(ReviewVerdict::Inconclusive) if is_relied_on => {
                Err(ExecError::Inconclusive("the reviewer could not finish, or faulted the change with no finding"))
            }
            _ => Ok(()),
        }
    }
}
