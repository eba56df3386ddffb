//! Latigo's terminal app. It is a client of the app-server protocol like any other, and is handed its transport.
//!
//! ```text
//! terminal ─ keys ─▶ App ◀─ events ─ server
//!    ▲                │ ╰─ starts ─▶ flows ─ requests ─▶ server
//!    ╰──── frames ────╯
//! ```
//!
//! All of it runs on one task. `App` is the state, and never waits. Whatever does wait, for the server or for a dialog,
//! is a flow: an async function that reads from top to bottom.

mod app;
mod composer;
mod dialog;
mod error;
mod event_loop;
mod external;
mod flows;
mod options;
mod terminal;
mod text;
mod transcript;

use std::{
    env,
    io::{self, IsTerminal},
};

use latigo_client::Transport;

pub use self::{
    error::Error,
    options::{Ending, Opening, Options, Which},
};

/// Runs the app until the user leaves it. The first frame is drawn, and keys are taken, before `connect` is ready.
pub async fn run(
    options: Options,
    connect: impl Future<Output = Result<Transport, latigo_client::Error>>,
) -> Result<Ending, Error> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() || env::var("TERM").is_ok_and(|name| name == "dumb") {
        return Err(Error::NoTerminal);
    }
    event_loop::run(app::App::new(options)?, connect).await
}
