//! Asking git. It runs in the reviewer's sandbox, because a repository's own settings can make it run programs.

use std::{io, path::Path, sync::Arc, time::Duration};

use latigo_sandbox::{Channel, Child, Sandbox, Stdio};

use super::ReviewError;
use crate::Workspace;

/// The most that is kept of one command's output.
pub(super) const MAX_OUTPUT_BYTES: usize = 48 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(120);
const ALWAYS: [&str; 6] = ["git", "--no-optional-locks", "-c", "core.quotepath=false", "-c", "core.fsmonitor=false"];

pub(super) struct Git<'a> {
    pub(super) root: &'a Path,
    pub(super) workspace: Workspace,
    pub(super) sandbox: Sandbox,
}

impl Git<'_> {
    /// The output, cut somewhere past [`MAX_OUTPUT_BYTES`].
    pub(super) async fn ask(&self, arguments: &[&str]) -> Result<String, ReviewError> {
        self.run(arguments, 0).await
    }

    /// For a command that exits with 1 when it finds nothing or, like `diff --no-index`, a difference.
    pub(super) async fn probe(&self, arguments: &[&str]) -> Result<String, ReviewError> {
        self.run(arguments, 1).await
    }

    async fn run(&self, arguments: &[&str], also_fine: i32) -> Result<String, ReviewError> {
        let argv: Vec<String> = ALWAYS.iter().chain(arguments).map(|word| word.to_string()).collect();
        let command = self.workspace.unattended(&argv, self.root, Stdio::Separate { input: false });
        let Child { process, output, errors, .. } =
            self.sandbox.spawn(command, self.workspace.confinement.clone()).await?;
        let ended = async { tokio::try_join!(read(output), read(errors), async { Ok(process.wait().await) }) };
        let ended = tokio::time::timeout(TIME_LIMIT, ended).await.unwrap_or_else(|late| Err(late.into()));
        let failed = |problem| ReviewError::Git { command: arguments[0].into(), problem };
        match ended.map_err(|error| failed(error.to_string()))? {
            (output, _, code) if code == 0 || code == also_fine => Ok(output),
            (_, errors, code) => Err(failed(format!("{:.1000} (exit code {code})", errors.trim()))),
        }
    }

    /// The id of a commit. From here on only that is used, so no name can be taken for an option or for shell syntax.
    pub(super) async fn commit(&self, name: &str) -> Result<Option<String>, ReviewError> {
        let id = self
            .probe(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
            .await?;
        Ok(Some(id.trim().to_owned()).filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit())))
    }

    /// What comes before a repository's first commit.
    pub(super) async fn empty_tree(&self) -> Result<String, ReviewError> {
        Ok(self.ask(&["hash-object", "-t", "tree", "--stdin"]).await?.trim().into())
    }
}

async fn read(channel: Option<Arc<Channel>>) -> io::Result<String> {
    let (mut kept, mut piece) = (Vec::new(), Vec::with_capacity(MAX_OUTPUT_BYTES));
    while let Some(channel) = &channel
        && channel.read(&mut piece).await? > 0
    {
        if kept.len() <= MAX_OUTPUT_BYTES {
            kept.extend_from_slice(&piece);
        }
        piece.clear();
    }
    Ok(String::from_utf8_lossy(&kept).into())
}
