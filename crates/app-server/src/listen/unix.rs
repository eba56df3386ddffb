//! A Unix socket that only its owner can use.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::{UnixListener, UnixStream},
};

use super::http;
use crate::Server;

/// Dropping this removes the file.
pub(crate) struct SocketFile {
    listener: UnixListener,
    path: PathBuf,
}

impl SocketFile {
    /// A socket that a dead server left is replaced. Any other file is not.
    pub(super) async fn bind(path: PathBuf) -> io::Result<Self> {
        if let Ok(found) = path.symlink_metadata() {
            match UnixStream::connect(&path).await {
                _ if !found.file_type().is_socket() => return Err(io::Error::other("a file is in the way")),
                Ok(_) => return Err(io::Error::other("another server is listening there")),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(&path)?,
                Err(error) => return Err(error),
            }
        }
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
        let socket = Self { listener: UnixListener::bind(&path)?, path };
        fs::set_permissions(&socket.path, Permissions::from_mode(0o600))?;
        Ok(socket)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) async fn accept(&self, server: &Server) -> io::Result<()> {
        let (stream, _) = self.listener.accept().await?;
        // Another user could have connected before the file's mode was set.
        if stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw() {
            tokio::spawn(greet(BufReader::new(stream), server.clone()));
        }
        Ok(())
    }
}

/// Codex's clients open a WebSocket here. One that is made for stdio comes through `proxy`, and sends lines.
async fn greet(mut stream: BufReader<UnixStream>, server: Server) {
    match stream.fill_buf().await {
        Ok([b'G', ..]) => http::serve(stream, server, None).await,
        Ok([_, ..]) => server.attach(stream),
        _ => {}
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
