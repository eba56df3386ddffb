//! The one loop: keys come before frames, and frames before the server's events, so no stream can hold up typing.

use std::{mem, pin::pin, time::Duration};

use futures::{StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use latigo_client::{Client, Events, Transport};
use latigo_protocol::{ConfigRequirementsReadParams, InitializeParams};
use rustix::process::{Signal, kill_current_process_group};
use tokio::time::{Instant, timeout};

use crate::{
    Ending, Error,
    app::{App, Errand},
    dialog::Guard,
    external,
    flows::{self, Ui},
    terminal::{Happening, Terminal, until},
};

/// While the server streams, frames are this far apart. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);
/// How long the server gets to save its work and hang up.
const TIME_TO_PART: Duration = Duration::from_secs(3);

struct Loop {
    ui: Ui,
    terminal: Terminal,
    flows: FuturesUnordered<LocalBoxFuture<'static, ()>>,
    drawn_at: Instant,
    next_frame: Option<Instant>,
}

pub(crate) async fn run(
    app: App,
    connect: impl Future<Output = Result<Transport, latigo_client::Error>>,
) -> Result<Ending, Error> {
    let (ui, terminal, flows) = (Ui::new(app), Terminal::open()?, FuturesUnordered::new());
    let mut main = Loop { ui, terminal, flows, drawn_at: Instant::now(), next_frame: None };
    let mut events = None;
    let ending = main.serve(connect, &mut events).await;

    let last_words = main.ui.app().last_words();
    main.terminal.let_go(last_words).await.ok();
    // A question that is dropped is declined. Hanging up first leaves it open for whoever comes back to the thread.
    timeout(TIME_TO_PART, flows::part(&main.ui)).await.ok();
    ending
}

impl Loop {
    async fn serve(
        &mut self,
        connect: impl Future<Output = Result<Transport, latigo_client::Error>>,
        events: &mut Option<Events>,
    ) -> Result<Ending, Error> {
        let introduction = InitializeParams::new("latigo-tui", env!("CARGO_PKG_VERSION"));
        let mut connecting = pin!(async { Client::connect_with_events(connect.await?, introduction).await });
        self.draw()?;
        loop {
            if let Some(ending) = self.attend().await? {
                return Ok(ending);
            }
            let lift_at = self.ui.peek().guard_ends().filter(|_| self.terminal.is_in_step());
            let draw_at = self.next_frame.filter(|_| self.terminal.can_draw());
            let is_connected = events.is_some();
            tokio::select! {
                biased;
                Some(()) = self.flows.next() => {}
                happening = self.terminal.next() => {
                    match happening? {
                        Happening::Key(key) => self.ui.app().press(key),
                        Happening::InStep => self.ui.app().dialogs.stir(),
                        Happening::Resized => {}
                        Happening::Stopped(code) => return Ok(Ending::Signal(code)),
                    }
                    self.next_frame = Some(Instant::now());
                }
                () = self.ui.changed() => self.draw_by(self.drawn_at + FRAME),
                () = until(lift_at) => self.ui.app().dialogs.set_guard(Guard::Lifted),
                () = until(draw_at) => self.draw()?,
                connected = &mut connecting, if !is_connected => {
                    let (client, stream) = connected?;
                    *events = Some(stream);
                    self.ui.connect(client);
                    self.ui.app().start(flows::begin);
                }
                event = async { events.as_mut()?.next().await }, if is_connected => match event {
                    Some(event) => self.ui.app().hear(event),
                    // The events only end. Any request is told why.
                    None => self.ui.request(ConfigRequirementsReadParams {}).await.map(drop)?,
                },
            }
        }
    }

    /// Does what the app has asked for since the last time.
    async fn attend(&mut self) -> Result<Option<Ending>, Error> {
        let (started, errand) = {
            let mut app = self.ui.peek();
            app.advance();
            (mem::take(&mut app.started), app.errand.take())
        };
        self.flows.extend(started.into_iter().map(|flow| self.ui.launch(flow)));
        match errand {
            None => {}
            Some(Errand::End(ending)) => return ending.map(Some),
            Some(Errand::Clear) => self.terminal.clear()?,
            Some(Errand::CallUser) => self.terminal.call_user()?,
            Some(Errand::Suspend) => {
                self.step_aside(async { kill_current_process_group(Signal::TSTP).ok() }).await.map(drop)?
            }
            Some(Errand::Page(paras)) => {
                let document = self.terminal.document(&paras);
                let paged = self.step_aside(external::page(&document)).await?;
                paged.unwrap_or_else(|error| self.ui.app().transcript.fail(error));
            }
            Some(Errand::Edit) => {
                let text = self.ui.peek().composer.editor.text().to_owned();
                match self.step_aside(external::edit(&text)).await? {
                    Ok(text) => drop(self.ui.app().composer.editor.set(text)),
                    Err(error) => self.ui.app().transcript.fail(error),
                }
            }
        }
        Ok(None)
    }

    /// Lets `other` have the terminal.
    async fn step_aside<T>(&mut self, other: impl Future<Output = T>) -> Result<T, Error> {
        self.terminal.let_go(Vec::new()).await?;
        let outcome = other.await;
        self.terminal.take_over()?;
        let mut app = self.ui.app();
        // The key that ended the other program may still be held down.
        if app.dialogs.guard().is_some() {
            app.dialogs.set_guard(Guard::Unseen);
        }
        Ok(outcome)
    }

    fn draw_by(&mut self, time: Instant) {
        self.next_frame = Some(self.next_frame.map_or(time, |planned| planned.min(time)));
    }

    fn draw(&mut self) -> Result<(), Error> {
        let mut app = self.ui.peek();
        let (settled, view) = app.frame(self.terminal.size());
        self.terminal.draw(settled, view)?;
        self.drawn_at = Instant::now();
        self.next_frame = app.animation().map(|pause| self.drawn_at + pause);
        if app.dialogs.guard() == Some(Guard::Unseen) {
            app.dialogs.set_guard(Guard::StillSince(self.drawn_at));
            self.terminal.get_in_step()?;
            self.terminal.call_user()?;
        }
        Ok(())
    }
}
