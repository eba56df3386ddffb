//! All of the app's state. Nothing here waits: what must, is started as a flow.

mod events;
mod frame;
mod keys;
mod outbox;
mod session;

use std::{collections::HashMap, mem};

use futures::future::AbortHandle;
use latigo_client::Event;
use latigo_protocol::{AccountLoginCompletedNotification, jsonrpc::RequestId};
use tokio::sync::oneshot;

pub(crate) use self::{keys::KEYS, outbox::Outbox, session::Session};
use crate::{
    Ending, Error, Options,
    composer::{Composer, Draft, Image},
    dialog::Dialogs,
    flows::{Flow, Ui},
    text::{Fit, Para, Stylize},
    transcript::Transcript,
};

pub(crate) struct App {
    pub(crate) options: Options,
    pub(crate) session: Option<Session>,
    pub(crate) transcript: Transcript,
    pub(crate) composer: Composer,
    pub(crate) dialogs: Dialogs,
    pub(crate) outbox: Outbox,
    /// While a thread is being opened, events wait here: they may be about it.
    pub(crate) held_events: Option<Vec<Event>>,
    /// Ends the flow that asks each of the server's open questions.
    pub(crate) questions: HashMap<RequestId, AbortHandle>,
    /// Ends the offer to carry out a plan, which any new turn makes stale.
    offer: Option<AbortHandle>,
    pub(crate) sign_in: Option<oneshot::Sender<AccountLoginCompletedNotification>>,
    /// Why the server cannot be reached, while it cannot.
    outage: Option<String>,
    /// Whether the last key was an Esc that had nothing to stop.
    is_after_esc: bool,
    /// For the loop to take.
    pub(crate) started: Vec<Flow>,
    pub(crate) errand: Option<Errand>,
}

/// What takes the terminal itself, which the loop has.
pub(crate) enum Errand {
    Edit,
    Page(Vec<Para>),
    Suspend,
    Clear,
    CallUser,
    End(Result<Ending, Error>),
}

impl App {
    pub(crate) fn new(options: Options) -> Result<Self, Error> {
        let mut composer = Composer::new(options.history_file.clone());
        let mut outbox = Outbox::default();
        let images = options.images.iter().map(|path| Image::read(path)).collect::<Result<_, _>>()?;
        match options.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty()) {
            Some(prompt) => {
                composer.history.add(prompt);
                outbox.queued.push_back(Draft { images, ..Draft::message(prompt) });
            }
            None => composer.restore(Draft { images, ..Draft::message(&options.draft) }),
        }
        let mut transcript = Transcript::default();
        let place = options.remote.as_ref().map(|address| format!(" on {address}")).unwrap_or_default();
        let name = Para::new(["Latigo".bold(), format!(" {}{place}", env!("CARGO_PKG_VERSION")).dim()]);
        transcript.add(match &options.demo_notice {
            Some(notice) => vec![Para::of("Latigo's demo".bold()), Para::of(notice.clone())],
            None => vec![name],
        });
        Ok(Self {
            options,
            session: None,
            transcript,
            composer,
            dialogs: Dialogs::default(),
            outbox,
            held_events: None,
            questions: HashMap::new(),
            offer: None,
            sign_in: None,
            outage: None,
            is_after_esc: false,
            started: Vec::new(),
            errand: None,
        })
    }

    /// If it fails, the transcript says why.
    pub(crate) fn start(&mut self, flow: impl AsyncFnOnce(&Ui) -> Result<(), Error> + 'static) {
        self.started.push(Box::new(move |ui| Box::pin(async move { flow(&ui).await })));
    }

    pub(crate) fn end(&mut self, ending: Result<Ending, Error>) {
        self.errand = Some(Errand::End(ending));
    }

    pub(crate) fn is_running(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.turn.is_some())
    }

    /// What stays on the screen after the app.
    pub(crate) fn last_words(&mut self) -> Vec<Para> {
        self.transcript.close_all();
        self.take_back_unsent();
        let unsent = self.composer.take().text;
        if !unsent.trim().is_empty() && unsent != self.options.draft {
            self.transcript.add([Para::of("Not sent:".dim()), Para::of(unsent)]);
        }
        let is_kept = |session: &&Session| !session.is_blank && self.options.demo_notice.is_none();
        if let Some(session) = self.session.as_ref().filter(is_kept) {
            let flags = shlex::try_join(self.options.remote_flags.iter().map(String::as_str)).unwrap_or_default();
            let goes_on = self.options.remote.is_some() && session.turn.is_some();
            let lead = if goes_on { "The turn goes on. To come back: " } else { "To go on: " };
            let command = format!("latigo resume {} {flags}", session.id);
            self.transcript.add([Para::new([lead.dim(), command.into()]).fit(Fit::Unbroken)]);
        }
        mem::take(&mut self.transcript).take_settled()
    }
}
