//! What each method does. A method that the protocol declares and nothing here serves does not compile.

mod account;
mod command;
mod config;
mod files;
mod goal;
mod history;
mod mcp;
mod model;
mod review;
mod skills;
mod thread;
mod trust;
mod turn;
mod unique_folder;
mod watch;

use std::{env::consts, io};

use latigo_core::{Error, Harness, sandbox::SandboxError, store::StoreError};
use latigo_protocol::{InitializeParams, InitializeResponse, Method, PROTOCOL_LEVEL, Page, jsonrpc::RpcError};

pub(crate) use self::{account::PendingLogin, command::Commands, mcp::McpLogins, watch::Watches};
use crate::call::Call;

pub(crate) trait Serve: Method<Response: Send> + Send {
    /// If so, the events of the thread that it names need not wait for its answer.
    const ONLY_READS: bool = false;

    fn serve(self, call: &mut Call) -> impl Future<Output = Served<Self>> + Send;
}

type Served<P> = Result<<P as Method>::Response, Failure>;

pub(crate) struct Failure(pub(crate) RpcError);

fn invalid(why: impl ToString) -> Failure {
    Failure(RpcError::invalid_request(why))
}

/// A page of a fixed list. The cursor is an index.
fn page<T>(all: Vec<T>, cursor: Option<String>, limit: Option<u32>) -> Result<Page<T>, Failure> {
    let start = cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>().map_err(|_| invalid("invalid cursor")))?;
    let size = limit.map_or(all.len(), |limit| limit.max(1) as usize);
    let next_cursor = start.checked_add(size).filter(|&next| next < all.len()).map(|next| next.to_string());
    Ok(Page { next_cursor, ..Page::whole(all.into_iter().skip(start).take(size).collect()) })
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(StoreError::NotFound(_) | StoreError::Busy(_)) => invalid(error),
            Error::Store(_) | Error::Io(_) => Self(RpcError::internal(error)),
            _ => invalid(error),
        }
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        Self(RpcError::internal(error))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::InvalidInput { invalid(error) } else { Self(RpcError::internal(error)) }
    }
}

impl Call {
    fn harness(&self) -> &Harness {
        &self.connection.harness
    }
}

impl Serve for InitializeParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        // Clients read the first number as the protocol level.
        let (client, version) = (&self.client_info.name, env!("CARGO_PKG_VERSION"));
        let user_agent = format!("{client}/{PROTOCOL_LEVEL} ({}; {}) latigo/{version}", consts::OS, consts::ARCH);
        call.connection.client.set(self.client_info).map_err(|_| invalid("Already initialized"))?;
        call.connection
            .outbox
            .opted_out
            .get_or_init(|| self.capabilities.opt_out_notification_methods.into_iter().collect());
        let codex_home = call.harness().host().home.clone();
        Ok(InitializeResponse {
            user_agent,
            codex_home,
            platform_family: consts::FAMILY.into(),
            platform_os: consts::OS.into(),
        })
    }
}
