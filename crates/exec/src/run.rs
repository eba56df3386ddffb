//! A run from its command line to its exit code.

use std::{
    io::{self, IsTerminal, Write},
    pin::Pin,
    process::ExitCode,
};

use latigo_core::{Harness, Host, RunningTurn, Thread};
use latigo_launch::printable;
use latigo_protocol::{ServerNotification, TokenUsage, Turn};

use crate::{
    ExecError, Progress,
    answer_file::AnswerFile,
    args::Job,
    follow, input,
    json::{self, JsonEvents},
    open,
    schema::{MAX_REPAIRS, Schema},
};

type Signal = Pin<Box<dyn Future<Output = ExitCode>>>;

/// A thread that has been opened, and how it is shown.
pub(crate) struct Run {
    pub(crate) thread: Thread,
    view: View,
    stop: Signal,
}

enum View {
    Json(JsonEvents),
    Progress(Progress),
}

impl Job {
    /// Every path through a run ends here, so the JSON stream is always closed.
    pub(crate) async fn run(self, host: Host) -> io::Result<ExitCode> {
        Ok(match self.work(&Harness::new(host)).await {
            Ok(code) => code,
            Err(error) => {
                if self.json {
                    json::fail(&error).ok();
                }
                error.report()
            }
        })
    }

    async fn work(&self, harness: &Harness) -> Result<ExitCode, ExecError> {
        let mut stop: Signal = Box::pin(latigo_launch::stop_signal()?);
        let set_up = async {
            let schema = self.output_schema.as_deref().map(Schema::read).transpose()?;
            let answer_file = self.answer_file.clone().map(AnswerFile::check).transpose()?;
            let mut prompt = input::prompt(self).await?;
            prompt.output_schema = schema.as_ref().map(|schema| schema.json.clone());
            Ok::<_, ExecError>((schema, answer_file, prompt, open::thread(harness, self).await?))
        };
        let (schema, answer_file, prompt, thread) = tokio::select! {
            ready = set_up => ready?,
            code = &mut stop => return Err(ExecError::Signalled(code)),
        };
        let running = thread.run(prompt).await?;
        let view = match self.json {
            true => View::Json(JsonEvents::start(&thread)?),
            false => View::Progress(Progress::start(&thread, self.color)?),
        };
        let mut run = Run { thread, view, stop };
        let answer = run.answer(running, schema.as_ref()).await;
        harness.shut_down().await;
        let usage = run.view.finish(answer.is_ok());
        let (answer, usage) = (answer?, usage?);

        if !self.json && !answer.is_empty() {
            let text = if io::stdout().is_terminal() { printable(&answer) } else { answer.clone() };
            writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text))?;
        }
        answer_file.map(|file| file.write(&answer)).transpose()?;
        usage.map(json::complete).transpose()?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Run {
    async fn follow(&mut self, running: RunningTurn) -> Result<Turn, ExecError> {
        follow(running, &mut self.stop, |notification| self.view.show(notification)).await
    }

    /// An answer that does not fit the schema is sent back, in a turn of its own.
    async fn answer(&mut self, mut running: RunningTurn, schema: Option<&Schema>) -> Result<String, ExecError> {
        let mut repairs = 0;
        loop {
            let answer = self.follow(running).await?.answer().unwrap_or_default().to_owned();
            let Some((schema, faults)) = schema.zip(schema.and_then(|schema| schema.faults(&answer))) else {
                return Ok(answer);
            };
            if repairs == MAX_REPAIRS {
                return Err(ExecError::Misfit { repairs, faults });
            }
            repairs += 1;
            self.view.warn(&format!("the answer does not fit --output-schema, so it is sent back:\n{faults}"))?;
            running = self.thread.run(schema.repair(&faults)).await?;
        }
    }
}

impl View {
    fn show(&mut self, notification: &ServerNotification) -> io::Result<()> {
        match self {
            Self::Json(events) => events.show(notification),
            Self::Progress(progress) => progress.show(notification),
        }
    }

    fn warn(&mut self, message: &str) -> io::Result<()> {
        match self {
            Self::Json(events) => events.warn(message),
            Self::Progress(progress) => progress.warn(message),
        }
    }

    /// The JSON stream gives the usage that its closing event will need.
    fn finish(self, went_well: bool) -> io::Result<Option<TokenUsage>> {
        match self {
            Self::Json(events) => events.finish().map(Some),
            Self::Progress(progress) => progress.finish(went_well).map(|()| None),
        }
    }
}
