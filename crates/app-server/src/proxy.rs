//! `app-server proxy`: a running server's socket, on stdin and stdout.

use std::{path::PathBuf, process::ExitCode};

use latigo_core::Host;
use tokio::{
    io::{self, AsyncWriteExt},
    net::UnixStream,
};

use crate::ListenError;

/// Join stdin and stdout to a server that listens on a Unix socket, as over ssh
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The server's socket [default: that of --listen unix://]
    #[arg(long, value_name = "PATH")]
    sock: Option<PathBuf>,
}

impl Args {
    pub(crate) async fn run(self, host: &Host) -> Result<ExitCode, ListenError> {
        let path = self.sock.map_or_else(|| host.socket_file(), |path| host.expand(&path, &host.cwd));
        let socket = UnixStream::connect(&path).await.map_err(|source| ListenError::NoServer { path, source })?;
        let (mut from_server, mut to_server) = socket.into_split();
        tokio::spawn(async move {
            io::copy(&mut io::stdin(), &mut to_server).await.ok();
            to_server.shutdown().await
        });
        io::copy(&mut from_server, &mut io::stdout()).await?;
        Ok(ExitCode::SUCCESS)
    }
}
