//! A run from its command line to its exit code.

use std::{
    io::{self, IsTerminal, Write},
    pin::Pin,
    process::ExitCode,
};

use latigo_core::{Harness, Host, RunningTurn, Thread};
use latigo_launch::printable;
use latigo_protocol::{ReviewReport, ServerNotification, ThreadItem, TokenUsage};

use crate::{
    ExecError, Progress, Scene,
    answer_file::AnswerFile,
    args::Job,
    follow, input,
    json::{self, JsonEvents},
    open,
    schema::{MAX_REPAIRS, Schema},
};

/// A run whose first turn has started.
struct Run {
    thread: Thread,
    view: View,
    stop: Pin<Box<dyn Future<Output = ExitCode>>>,
    report: Option<ReviewReport>,
}

enum View {
    Json(JsonEvents),
    Progress(Progress),
}

impl Job {
    /// Every path through a run ends here, so the JSON stream is always closed.
    pub(crate) async fn run(self, host: Host) -> ExitCode {
        let harness = Harness::new(host);
        let Err(error) = self.work(&harness).await else { return ExitCode::SUCCESS };
        harness.shut_down().await;
        if self.json {
            json::fail(&error).ok();
        }
        error.report()
    }

    async fn work(&self, harness: &Harness) -> Result<(), ExecError> {
        let mut stop = Box::pin(latigo_launch::stop_signal()?);
        let schema = self.output_schema.as_deref().map(Schema::read).transpose()?;
        let answer_file = self.answer_file.clone().map(|path| AnswerFile::check(path, self.json)).transpose()?;
        let (thread, scene, running) = tokio::select! {
            started = self.start(harness, schema.as_ref()) => started?,
            code = &mut stop => return Err(ExecError::Signalled(code)),
        };
        let view = match self.json {
            true => View::Json(JsonEvents::start(scene)?),
            false => View::Progress(Progress::start(scene, self.color)?),
        };
        let mut run = Run { thread, view, stop, report: None };
        let answer = run.answer(running, schema.as_ref()).await;
        // No command may be left to change what is about to be written.
        harness.shut_down().await;
        let usage = run.view.finish(answer.is_ok());
        let (mut answer, usage) = (answer?, usage?);

        if let Some(review) = &self.review {
            answer = review.render(answer, run.report.as_ref());
        }
        let prints = !self.json;
        // Either write can block for as long as its reader likes, and a signal must still end the run.
        let delivery = tokio::task::spawn_blocking(move || deliver(&answer, prints, answer_file));
        tokio::select! {
            delivered = delivery => delivered.map_err(io::Error::other)??,
            code = &mut run.stop => return Err(ExecError::Signalled(code)),
        }
        self.review.as_ref().map_or(Ok(()), |review| review.judge(run.report.as_ref()))?;
        Ok(usage.map_or(Ok(()), json::complete)?)
    }

    async fn start(
        &self,
        harness: &Harness,
        schema: Option<&Schema>,
    ) -> Result<(Thread, Scene, RunningTurn), ExecError> {
        let Some(review) = &self.review else {
            let mut prompt = input::prompt(self).await?;
            prompt.output_schema = schema.map(|schema| schema.json.clone());
            let thread = open::thread(harness, self).await?;
            let running = self.or_forget(harness, &thread, thread.run(prompt).await).await?;
            return Ok((thread.clone(), Scene::of(&thread), running));
        };
        if schema.is_some() || !self.images.is_empty() || self.prompt.is_some() {
            return Err(ExecError::Usage("a review takes no --output-schema, no --image, and no task before `review`"));
        }
        let (target, thread) = (review.target().await?, open::thread(harness, self).await?);
        let scene = Scene::of_review(&thread, harness.keys_for(Some(thread.id())).await?.review_model);
        let running = self.or_forget(harness, &thread, thread.follow(thread.review(target)).await).await?;
        Ok((thread, scene, running))
    }

    /// A thread that was made for a turn that is refused must not be what `resume --last` finds next.
    async fn or_forget<T, E>(&self, harness: &Harness, thread: &Thread, started: Result<T, E>) -> Result<T, E> {
        if started.is_err() && (self.earlier.is_none() || self.forks) {
            harness.delete_thread(thread.id()).await.ok();
        }
        started
    }
}

/// With no answer, the file is left alone.
fn deliver(answer: &str, prints: bool, file: Option<AnswerFile>) -> Result<(), ExecError> {
    if answer.is_empty() {
        return Ok(());
    }
    if prints {
        let text = if io::stdout().is_terminal() { printable(answer) } else { answer.into() };
        writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text))?;
    }
    file.map_or(Ok(()), |file| file.write(answer))
}

impl Run {
    /// An answer that does not fit the schema is sent back, in a turn of its own.
    async fn answer(&mut self, mut running: RunningTurn, schema: Option<&Schema>) -> Result<String, ExecError> {
        let mut repairs = 0;
        loop {
            let answer = self.follow(running).await?;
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

    async fn follow(&mut self, running: RunningTurn) -> Result<String, ExecError> {
        let show = |notification: &ServerNotification| {
            if let ServerNotification::ItemCompleted(completed) = notification
                && let ThreadItem::ExitedReviewMode { report, .. } = &completed.item
            {
                self.report.clone_from(report);
            }
            self.view.show(notification)
        };
        Ok(follow(running, &mut self.stop, show).await?.answer().unwrap_or_default().into())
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
