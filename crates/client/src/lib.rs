//! A typed async client of the app-server protocol, over a child process or any other [`Transport`].
//!
//! ```no_run
//! use latigo_client::{Client, Event, Question, Transport, protocol::*};
//!
//! # async fn example() -> Result<(), latigo_client::Error> {
//! let (client, _) = Client::connect(Transport::app_server("latigo")?, InitializeParams::new("my-app", "1.0")).await?;
//! let thread = client.request(ThreadStartParams::default()).await?.thread;
//! let mut run = client.run(TurnStartParams::text(thread.id, "run the tests")).await?;
//! while let Some(event) = run.next().await? {
//!     match event {
//!         Event::Notification(ServerNotification::AgentMessageDelta(more)) => print!("{}", more.delta),
//!         Event::Question(Question::CommandApproval(asked)) if asked.params.command.contains("cargo test") => {
//!             asked.answer(ApprovalResponse { decision: Decision::Accept })
//!         }
//!         // A question that is dropped is declined.
//!         _ => {}
//!     }
//! }
//! println!("\n{:?}", run.finish().await?.status);
//! client.close().await;
//! # Ok(())
//! # }
//! ```

mod client;
mod connection;
mod decode;
mod error;
mod event;
mod router;
mod run;
mod transport;

pub use latigo_protocol as protocol;

pub use self::{
    client::Client,
    error::Error,
    event::{Asked, Event, Events, Question},
    run::Run,
    transport::{Direction, Transport},
};
