//! A flow's handle on the app, the server and the user.

use std::{
    cell::{OnceCell, RefCell, RefMut},
    rc::Rc,
};

use futures::future::LocalBoxFuture;
use latigo_client::Client;
use latigo_protocol::{Method, ThreadId};
use tokio::sync::Notify;

use super::{Flow, Outcome};
use crate::{
    Error,
    app::{App, Session},
    dialog::{Arrival, Dialog, Field, Picker},
    text::{Fit, Para},
};

#[derive(Clone)]
pub(crate) struct Ui(Rc<Shared>);

struct Shared {
    app: RefCell<App>,
    client: OnceCell<Client>,
    changed: Notify,
}

impl Ui {
    pub(crate) fn new(app: App) -> Self {
        Self(Rc::new(Shared { app: RefCell::new(app), client: OnceCell::new(), changed: Notify::new() }))
    }

    pub(crate) fn connect(&self, client: Client) {
        self.0.client.set(client).ok();
    }

    pub(crate) fn launch(&self, flow: Flow) -> LocalBoxFuture<'static, ()> {
        let (ui, running) = (self.clone(), flow(self.clone()));
        Box::pin(async move { running.await.unwrap_or_else(|error| ui.app().transcript.fail(error)) })
    }

    /// The state, which is then drawn again. It must not be held across a wait.
    pub(crate) fn app(&self) -> RefMut<'_, App> {
        self.redraw();
        self.peek()
    }

    pub(super) fn redraw(&self) {
        self.0.changed.notify_one();
    }

    /// As [`Self::app`], for what calls for no new frame.
    pub(crate) fn peek(&self) -> RefMut<'_, App> {
        self.0.app.borrow_mut()
    }

    pub(crate) async fn changed(&self) {
        self.0.changed.notified().await;
    }

    pub(super) fn client(&self) -> Option<&Client> {
        self.0.client.get()
    }

    pub(super) fn session<T>(&self, read: impl FnOnce(&Session) -> T) -> Result<T, Error> {
        self.peek().session.as_ref().map(read).ok_or(Error::NoThread)
    }

    pub(crate) fn thread(&self) -> Result<ThreadId, Error> {
        self.session(|session| session.id)
    }

    pub(crate) async fn request<P: Method>(&self, params: P) -> Result<P::Response, Error> {
        Ok(self.client().ok_or(Error::NoThread)?.request(params).await?)
    }

    /// Makes a request that starts a turn. What is queued waits for that turn.
    pub(crate) async fn start_turn(&self, params: impl Method) -> Outcome {
        self.app().outbox.awaits_turn = true;
        self.request(params).await.map(drop).inspect_err(|_| self.app().outbox.awaits_turn = false)
    }

    pub(super) fn note(&self, text: impl Into<String>) {
        self.app().transcript.note(text);
    }

    pub(super) fn print(&self, block: impl IntoIterator<Item = Para>) {
        self.app().transcript.add(block);
    }

    /// Shows an address, and opens it if it is a web page.
    pub(super) fn browse(&self, address: &str) {
        self.print([Para::of(address.to_owned()).fit(Fit::Unbroken)]);
        let is_page = ["https://", "http://"].iter().any(|scheme| address.starts_with(scheme));
        if is_page && let Some(open) = self.peek().options.open_browser {
            open(address);
        }
    }

    /// Waits until the dialog closes.
    pub(super) async fn show(&self, dialog: Rc<RefCell<dyn Dialog>>, arrival: Arrival) {
        let closed = self.app().dialogs.open(&dialog, arrival);
        closed.await.ok();
    }

    pub(super) async fn pick<T: 'static>(&self, picker: Picker<T>, arrival: Arrival) -> Option<T> {
        let picker = Rc::new(RefCell::new(picker.arriving(arrival)));
        self.show(picker.clone(), arrival).await;
        picker.borrow_mut().take_picked()
    }

    pub(super) async fn fill(&self, field: Field, arrival: Arrival) -> Option<String> {
        let field = Rc::new(RefCell::new(field));
        self.show(field.clone(), arrival).await;
        field.borrow().entered()
    }
}
