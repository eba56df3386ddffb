//! A typed async client of the app-server protocol, over a child process or any other [`Transport`].
//!
//! ```no_run
//! use latigo_client::{Client, Transport, protocol::*};
//!
//! # async fn example() -> Result<(), latigo_client::Error> {
//! let client = Client::connect(Transport::app_server("latigo")?, InitializeParams::new("my-app", "1.0")).await?;
//! let thread = client.request(ThreadStartParams::default()).await?.thread;
//! let turn = client.run(TurnStartParams::text(thread.id, "run the tests")).await?.finish().await?;
//! println!("{}", turn.answer().unwrap_or_default());
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! [`Run::next`] gives a turn's events on the way, and among them each [`Question`] to answer. [`Remote`] reaches a
//! server that is already running, and reconnects to it by itself.

mod client;
mod connection;
mod decode;
mod error;
mod event;
mod reconnect;
mod remote;
mod repository;
mod router;
mod run;
mod transport;

pub use latigo_net::Proxy;
pub use latigo_protocol as protocol;

pub use self::{
    client::Client,
    error::Error,
    event::{Asked, Event, Events, Question},
    remote::Remote,
    run::Run,
    transport::{Direction, Transport, last_words},
};
