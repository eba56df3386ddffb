//! The set-up script, and making and restoring checkpoints. A repository can make any of them run its own code, so all
//! run in the sandbox, as the agent's commands do.

use std::{
    future::pending,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use latigo_core::{
    Harness, ThreadOptions,
    sandbox::{Sandbox, SandboxError, Stdio},
};
use latigo_protocol::{SandboxPolicy, WorkspaceWrite};
use latigo_tools::files;
use tokio::time::{sleep, timeout};

use super::layout;
use crate::Error;

const PATIENCE: Duration = Duration::from_secs(30 * 60);
const LAST_WORDS_BYTES: usize = 2000;
const MAX_PATCH_BYTES: u64 = 64 << 20;

/// Stages the workspace, in an index and objects of its own, so it neither needs to write in `.git` nor disturbs what is
/// staged there. Git takes the files of a nested repository once the index has any path inside it. `git add` gives 1 if
/// it has left something out. It gives up if a file vanishes under it, which is worth a second try.
const STAGE: &str = r#"
set -e
export GIT_DIR=.git GIT_WORK_TREE=. GIT_INDEX_FILE="$1/index"
export GIT_OBJECT_DIRECTORY="$1/objects" GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects
[ -d "$1/objects" ] || { mkdir "$1/objects"; cp -p .git/index "$1/index"; }
for depth in 1 2 3 4 5; do
  nested=$(git ls-files --others --exclude-standard | grep -E '/"?$') || break
  entry=$(printf '100644 %s\t' "$(git hash-object -w --stdin </dev/null)")
  printf '%s\n' "$nested" | sed -E "s|/(\"?)\$|/.latigo-placeholder\\1|; s|^|$entry|" | git update-index --index-info
done
add() { git add --all --ignore-errors || [ $? = 1 ]; }
add || add
"#;
const SAVE: &str = r#"git diff-index --cached --patch --binary "$2" -- > "$1/patch""#;
/// It goes through an index, so that files are written by the attributes that the patch gives them.
const RESTORE: &str = r#"
tree=$(export GIT_INDEX_FILE="$1/wanted"; git read-tree "$2" && git apply --cached --whitespace=nowarn "$1/patch" && git write-tree)
git read-tree --reset -u "$tree"
"#;

pub(super) struct Scripts {
    harness: Harness,
    checkpoints: PathBuf,
    base: String,
    /// The launcher confines everything, and Latigo's sandbox may not work inside it.
    is_unconfined: bool,
    sandbox: Sandbox,
}

impl Scripts {
    pub(super) fn new(harness: Harness, folder: &Path, base: &str, is_unconfined: bool) -> Self {
        let checkpoints = folder.join(layout::CHECKPOINTS);
        Self { harness, checkpoints, base: base.into(), is_unconfined, sandbox: Sandbox::default() }
    }

    /// The script has the network, which the agent may lack. What it leaves running ends with it.
    pub(super) async fn set_up(&self, script: &str) -> Result<(), Error> {
        let rights = WorkspaceWrite { network_access: true, ..WorkspaceWrite::default() };
        self.run("the set-up script", &["sh", "-ec", script], rights, &Sandbox::default()).await
    }

    /// Brings the workspace to the checkpoint that the worker has left, if it has left one. This comes after the set-up
    /// script, so that nothing that an agent has written runs with the network.
    pub(super) async fn restore(&self) -> Result<(), Error> {
        if self.checkpoints.join(layout::PATCH).exists() {
            self.git("restoring a checkpoint", RESTORE).await
        } else {
            Ok(())
        }
    }

    /// How the workspace differs from the base, less what git ignores.
    pub(super) async fn patch(&self) -> Result<Vec<u8>, Error> {
        self.git("a checkpoint", SAVE).await?;
        // Code that a repository has had git run could have put a link there, and this process is not confined.
        match files::read(&self.checkpoints.join(layout::PATCH), MAX_PATCH_BYTES) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                Err(Error::Usage("the changes are over 64 MiB; have git ignore what is not part of the result"))
            }
            patch => Ok(patch?),
        }
    }

    async fn git(&self, what: &str, after_staging: &str) -> Result<(), Error> {
        let rights = WorkspaceWrite { writable_roots: vec![self.checkpoints.clone()], ..WorkspaceWrite::default() };
        let (script, folder) = ([STAGE, after_staging].concat(), self.checkpoints.to_string_lossy());
        self.run(what, &["sh", "-c", &script, "sh", &folder, &self.base], rights, &self.sandbox).await
    }

    async fn run(&self, what: &str, argv: &[&str], rights: WorkspaceWrite, sandbox: &Sandbox) -> Result<(), Error> {
        let failed = |why: String| Error::Refused(format!("{what} failed: {why}"));
        let policy = match self.is_unconfined {
            true => SandboxPolicy::DangerFullAccess,
            false => SandboxPolicy::WorkspaceWrite(WorkspaceWrite { exclude_slash_tmp: true, ..rights }),
        };
        let workspace = self.harness.workspace(&ThreadOptions::default(), Some(policy))?;
        let spawned = workspace.spawn(sandbox, workspace.command(argv, Stdio::Merged)).await;
        let child = spawned.map_err(|error: SandboxError| failed(error.to_string()))?;
        let mut said = Vec::with_capacity(2 * LAST_WORDS_BYTES);
        let listen = async {
            while let Some(output) = &child.output
                && output.read(&mut said).await.is_ok_and(|count| count > 0)
            {
                said.drain(..said.len().saturating_sub(LAST_WORDS_BYTES));
            }
            pending().await
        };
        let wait = async {
            let code = child.process.wait().await;
            if code != 0 {
                // Its last words may still be in the pipe, which something in the background can hold open.
                sleep(Duration::from_millis(100)).await;
            }
            code
        };
        let code = tokio::select! {
            biased;
            never = listen => never,
            code = timeout(PATIENCE, wait) => code,
        };
        match code {
            Ok(0) => Ok(()),
            Ok(code) => Err(failed(format!("exit code {code}: {}", String::from_utf8_lossy(&said).trim()))),
            Err(_) => Err(failed("it took over 30 minutes".into())),
        }
    }
}
