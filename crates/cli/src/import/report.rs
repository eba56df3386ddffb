//! Telling the user what an import did, as it goes.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use latigo_launch::printable;

#[derive(Default)]
pub(super) struct Report {
    failures: usize,
}

impl Report {
    pub(super) fn copied(&self, what: impl Display) {
        self.line("copied", what);
    }

    /// Something was left behind on purpose.
    pub(super) fn skipped(&self, what: impl Display, why: impl Display) {
        self.line("skipped", format_args!("{what}: {why}"));
    }

    pub(super) fn failed(&mut self, what: impl Display, why: impl Display) {
        self.failures += 1;
        self.line("FAILED", format_args!("{what}: {why}"));
    }

    pub(super) fn note(&self, text: impl Display) {
        self.line("note", text);
    }

    pub(super) fn finish(self) -> ExitCode {
        if self.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    /// The import goes on even if nobody reads this any more.
    fn line(&self, label: &str, text: impl Display) {
        writeln!(io::stdout(), "{label:8}{}", printable(&text.to_string()).replace('\n', " ")).ok();
    }
}
