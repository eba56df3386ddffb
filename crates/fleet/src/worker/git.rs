//! The git commands that need the worker's credentials. Each runs in a new folder that no agent has touched.

use std::{fs, path::Path, process::Stdio, time::Duration};

use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use super::fault::Fault;

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const BASE: &str = "refs/latigo/base";
const IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "Latigo"),
    ("GIT_AUTHOR_EMAIL", "latigo@localhost"),
    ("GIT_COMMITTER_NAME", "Latigo"),
    ("GIT_COMMITTER_EMAIL", "latigo@localhost"),
];

pub(super) struct Git<'a> {
    pub(super) folder: &'a Path,
    /// It may hold a token in place of a user, so it is written to no file and shown in no error.
    pub(super) url: &'a str,
}

impl Git<'_> {
    /// Checks `revision` out, and gives its commit.
    pub(super) async fn check_out(&self, revision: &str) -> Result<String, Fault> {
        self.fetch(revision).await?;
        self.run(&["checkout", "--quiet", "--detach", BASE], &[]).await?;
        self.run(&["rev-parse", "HEAD"], &[]).await
    }

    /// Makes `branch` one commit on top of `base`.
    pub(super) async fn push(&self, base: &str, patch: &[u8], message: &str, branch: &str) -> Result<(), Fault> {
        self.fetch(base).await?;
        self.run(&["read-tree", BASE], &[]).await?;
        if !patch.is_empty() {
            self.run(&["apply", "--cached", "--whitespace=nowarn"], patch).await?;
        }
        let tree = self.run(&["write-tree"], &[]).await?;
        let commit = self.run(&["commit-tree", "-p", BASE, &tree], message.as_bytes()).await?;
        self.run(&["push", "--quiet", "--", self.url, &format!("+{commit}:refs/heads/{branch}")], &[]).await.map(drop)
    }

    async fn fetch(&self, revision: &str) -> Result<(), Fault> {
        fs::create_dir_all(self.folder)?;
        self.run(&["init", "--quiet", "--template="], &[]).await?;
        let flags = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance"];
        self.run(&[&flags[..], &["--", self.url, &format!("+{revision}:{BASE}")]].concat(), &[]).await.map(drop)
    }

    async fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String, Fault> {
        let failed = |said: &str| Fault::Git {
            action: arguments[0].into(),
            said: format!("{:.1000}", said.trim().replace(self.url, "the repository")),
        };
        let mut command = Command::new("git");
        command.args(["-c", "core.logAllRefUpdates=false"]).args(arguments).current_dir(self.folder);
        command.env("GIT_TERMINAL_PROMPT", "0").env_remove("PGPASSWORD");
        command.envs(IDENTITY.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| failed(&error.to_string()))?;
        let stdin = child.stdin.take();
        let feed = async { stdin?.write_all(input).await.ok() };
        let (_, output) = timeout(PATIENCE, async { tokio::join!(feed, child.wait_with_output()) })
            .await
            .map_err(|_| failed("it took too long"))?;
        let output = output?;
        if !output.status.success() {
            return Err(failed(&String::from_utf8_lossy(&output.stderr)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }
}
