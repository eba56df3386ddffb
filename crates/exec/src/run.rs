//! A run from its command line to its exit code.

use std::{
    io::{self, IsTerminal, Write},
    pin::Pin,
    process::ExitCode,
    time::Instant,
};

use latigo_core::{Harness, Host, Prompt};
use latigo_launch::printable;
use latigo_protocol::{Budget, HookEvent, ReviewReport, ServerNotification, ThreadItem};

use crate::{
    ExecError, Progress, Scene,
    answer_file::AnswerFile,
    args::Job,
    budget::Spent,
    follow, input,
    json::{self, JsonEvents},
    place::{Place, Server, Task},
    schema::{MAX_REPAIRS, Schema},
};

type Stop = Pin<Box<dyn Future<Output = ExitCode>>>;

/// A run whose first turn has started.
struct Run<'a, P: Place> {
    place: &'a P,
    thread: P::Thread,
    view: View,
    stop: &'a mut Stop,
    budget: Budget,
    spent: &'a mut Spent,
    report: Option<ReviewReport>,
}

/// What a run that went well has to give.
struct Outcome {
    answer: String,
    report: Option<ReviewReport>,
}

enum View {
    Json(JsonEvents),
    Progress(Progress),
}

impl Job {
    /// Every path through a run ends here, so the JSON stream is always closed.
    pub(crate) async fn run(self, host: Host) -> ExitCode {
        let mut spent = Spent::default();
        let Err(error) = self.work(host, &mut spent).await else { return ExitCode::SUCCESS };
        if self.json {
            json::fail(&error, spent.usage).ok();
        }
        error.report()
    }

    async fn work(&self, host: Host, spent: &mut Spent) -> Result<(), ExecError> {
        let mut stop: Stop = Box::pin(latigo_launch::stop_signal()?);
        let schema = self.output_schema.as_deref().map(Schema::read).transpose()?;
        let answer_file = self.answer_file.clone().map(|path| AnswerFile::check(path, self.json)).transpose()?;
        let Outcome { mut answer, report } = match self.remote.remote(&host)? {
            None => self.work_in(Harness::new(host), schema.as_ref(), &mut stop, spent).await?,
            Some(remote) => {
                let server = unless_stopped(&mut stop, Server::connect(remote, self)).await?;
                self.work_in(server, schema.as_ref(), &mut stop, spent).await?
            }
        };
        if let Some(review) = &self.review {
            answer = review.render(answer, report.as_ref());
        }
        let prints = !self.json;
        // Either write can block for as long as its reader likes, and a signal must still end the run.
        let delivery = tokio::task::spawn_blocking(move || deliver(&answer, prints, answer_file));
        unless_stopped(&mut stop, async { delivery.await.map_err(io::Error::other)? }).await?;
        self.review.as_ref().map_or(Ok(()), |review| review.judge(report.as_ref()))?;
        if self.json { Ok(json::complete(spent.usage)?) } else { Ok(()) }
    }

    async fn work_in(
        &self,
        place: impl Place,
        schema: Option<&Schema>,
        stop: &mut Stop,
        spent: &mut Spent,
    ) -> Result<Outcome, ExecError> {
        let outcome = async {
            let (thread, scene, running) = unless_stopped(stop, self.start(&place, schema)).await?;
            let view = match self.json {
                true => View::Json(JsonEvents::start(scene)?),
                false => View::Progress(Progress::start(scene, self.color)?),
            };
            spent.since = Some(Instant::now());
            let mut run = Run { place: &place, thread, view, stop, budget: self.budget, spent, report: None };
            let answer = run.answer(running, schema).await;
            let finished = run.view.finish(answer.is_ok());
            let answer = answer?;
            finished?;
            Ok(Outcome { answer, report: run.report })
        };
        let outcome = outcome.await;
        // No command may be left to change what is about to be written.
        place.close().await;
        outcome
    }

    async fn start<P: Place>(
        &self,
        place: &P,
        schema: Option<&Schema>,
    ) -> Result<(P::Thread, Scene, P::Turn), ExecError> {
        let task = self.task(schema).await?;
        let (thread, scene) = place.open(self, self.find_earlier(place).await?).await?;
        let running = place.start(&thread, task).await;
        // A thread that was made for a turn that is refused must not be what `resume --last` finds next.
        if running.is_err() && self.makes_thread() {
            place.delete(scene.thread).await;
        }
        Ok((thread, scene, running?))
    }

    async fn task(&self, schema: Option<&Schema>) -> Result<Task, ExecError> {
        let Some(review) = &self.review else {
            let output_schema = schema.map(|schema| schema.json.clone());
            let prompt = Prompt { output_schema, budget: self.budget, ..input::prompt(self).await? };
            return Ok(Task::Prompt(prompt.into()));
        };
        if schema.is_some() || !self.images.is_empty() || self.prompt.is_some() {
            return Err(ExecError::Usage("a review takes no --output-schema, no --image, and no task before `review`"));
        }
        Ok(Task::Review(review.target().await?, self.budget))
    }
}

async fn unless_stopped<T>(stop: &mut Stop, work: impl Future<Output = Result<T, ExecError>>) -> Result<T, ExecError> {
    tokio::select! {
        outcome = work => outcome,
        code = stop => Err(ExecError::Signalled(code)),
    }
}

fn deliver(answer: &str, prints: bool, file: Option<AnswerFile>) -> Result<(), ExecError> {
    if prints && !answer.is_empty() {
        let text = if io::stdout().is_terminal() { printable(answer) } else { answer.into() };
        writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text))?;
    }
    file.map_or(Ok(()), |file| file.write(answer))
}

impl<P: Place> Run<'_, P> {
    /// An answer that does not fit the schema is sent back, in a turn of its own.
    async fn answer(&mut self, mut running: P::Turn, schema: Option<&Schema>) -> Result<String, ExecError> {
        let mut repairs = 0;
        loop {
            let answer = self.follow(running).await?;
            let Some(schema) = schema else { return Ok(answer) };
            let Some(faults) = schema.faults(&answer) else { return Ok(answer) };
            if repairs == MAX_REPAIRS {
                return Err(ExecError::Misfit { repairs, faults });
            }
            let Some(budget) = self.spent.rest_of(self.budget) else {
                let spent =
                    format!("the budget is spent ({}), and the answer does not fit --output-schema", self.spent.usage);
                return Err(ExecError::BudgetSpent(format!("{spent}:\n{faults}")));
            };
            repairs += 1;
            self.view.warn(&format!("the answer does not fit --output-schema, so it is sent back:\n{faults}"))?;
            let repair = Prompt { budget, ..schema.repair(&faults) };
            running = self.place.start(&self.thread, Task::Prompt(repair.into())).await?;
        }
    }

    async fn follow(&mut self, running: P::Turn) -> Result<String, ExecError> {
        let (usage_before, mut was_screened) = (self.spent.usage, false);
        let show = |notification: &ServerNotification| {
            match notification {
                ServerNotification::ItemCompleted(completed) => {
                    if let ThreadItem::ExitedReviewMode { report, .. } = &completed.item {
                        self.report.clone_from(report);
                    }
                }
                ServerNotification::HookCompleted(hook) => {
                    was_screened |= hook.run.event_name == HookEvent::UserPromptSubmit
                }
                _ => {}
            }
            self.spent.note(notification);
            self.view.show(notification)
        };
        let turn = follow(running, &mut *self.stop, show).await?;
        // The protocol calls such a turn completed, but a script must not take the task for done.
        if was_screened && turn.answer().is_none() && self.spent.usage == usage_before {
            return Err(ExecError::Turn("a UserPromptSubmit hook kept the task from the model".into()));
        }
        Ok(turn.answer().unwrap_or_default().into())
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

    fn finish(self, went_well: bool) -> io::Result<()> {
        match self {
            Self::Json(events) => events.finish(),
            Self::Progress(progress) => progress.finish(went_well),
        }
    }
}
