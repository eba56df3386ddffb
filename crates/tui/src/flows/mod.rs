//! Everything that waits, for the server or for the user. Each flow is an async function of a [`Ui`].

mod approvals;
pub(crate) mod commands;
mod forms;
mod git;
mod questions;
mod recall;
mod reports;
mod settings;
mod sign_in;
mod start;
mod threads;
mod ui;

use futures::future::LocalBoxFuture;

pub(crate) use self::{
    questions::answer,
    recall::{page_thread, search_history, suggest},
    settings::offer_to_carry_out,
    start::{begin, part},
    ui::Ui,
};

type Outcome = Result<(), crate::Error>;

pub(crate) type Flow = Box<dyn FnOnce(Ui) -> LocalBoxFuture<'static, Outcome>>;
