//! `/diff` and `/review`. Git runs on the server, in its read-only sandbox: a repository can make git run programs.

use latigo_protocol::*;

use super::{Outcome, Ui};
use crate::{
    Error,
    dialog::{Arrival, Choice, Field, Picker},
    text::{diff::FileDiff, indented},
};

const MAX_OUTPUT_BYTES: usize = 1 << 20;
const GIT: &str = "git --no-optional-locks -c core.fsmonitor=false -c core.quotepath=false";
/// Staged, unstaged and untracked changes, even before the first commit.
const DIFF: &str = r#"
$git rev-parse --git-dir >/dev/null || exit
diff="$git diff --no-color --no-ext-diff --no-textconv --src-prefix=a/ --dst-prefix=b/"
$diff "$($git rev-parse --quiet --verify HEAD || $git hash-object -t tree /dev/null)" -- || exit
$git ls-files -z --others --exclude-standard | xargs -0 -r -n 1 $diff --no-index -- /dev/null
exit 0"#;
const BRANCHES: &str = "$git for-each-ref --sort=-committerdate --format='%(refname:short)' refs/heads refs/remotes";
const COMMITS: &str = "$git log --no-show-signature -n 200 --format='%h %s'";

#[derive(Clone, Copy)]
enum Subject {
    Uncommitted,
    Branch,
    Commit,
    Custom,
}

pub(super) async fn diff(ui: &Ui, _: String) -> Outcome {
    let diff = run(ui, DIFF).await?;
    if diff.is_empty() {
        ui.note("Nothing has changed since the last commit.");
    }
    for file in FileDiff::all_in(&diff) {
        ui.print(indented("• ", file.whole()));
    }
    if diff.len() >= MAX_OUTPUT_BYTES {
        ui.note("The diff is cut off after 1 MiB.");
    }
    Ok(())
}

pub(super) async fn review(ui: &Ui, instructions: String) -> Outcome {
    let target =
        if instructions.is_empty() { pick_target(ui).await? } else { Some(ReviewTarget::Custom { instructions }) };
    let Some(target) = target else { return Ok(()) };
    ui.start_turn(ReviewStartParams { thread_id: ui.thread()?, target, delivery: None, budget: None }).await
}

async fn pick_target(ui: &Ui) -> Result<Option<ReviewTarget>, Error> {
    let subjects = [
        Choice::new(Subject::Uncommitted, "The changes that are not committed"),
        Choice::new(Subject::Branch, "This branch, against another"),
        Choice::new(Subject::Commit, "One commit"),
        Choice::new(Subject::Custom, "Something else"),
    ];
    let picker = match ui.pick(Picker::new("What should be reviewed?", subjects), Arrival::Expected).await {
        None => return Ok(None),
        Some(Subject::Uncommitted) => return Ok(Some(ReviewTarget::UncommittedChanges)),
        Some(Subject::Custom) => {
            let text = ui.fill(Field::new("What should the reviewer look at?"), Arrival::Expected).await;
            return Ok(text.map(|instructions| ReviewTarget::Custom { instructions }));
        }
        Some(Subject::Branch) => {
            let choice = |name: &str| Choice::new(ReviewTarget::BaseBranch { branch: name.into() }, name);
            Picker::new("Against which branch?", run(ui, BRANCHES).await?.lines().map(choice))
        }
        Some(Subject::Commit) => {
            let choice = |line: &str| {
                let (sha, title) = line.split_once(' ').unwrap_or((line, ""));
                Choice::new(ReviewTarget::Commit { sha: sha.into(), title: Some(title.into()) }, line)
            };
            Picker::new("Which commit?", run(ui, COMMITS).await?.lines().map(choice))
        }
    };
    Ok(ui.pick(picker.searchable(), Arrival::Expected).await)
}

async fn run(ui: &Ui, script: &str) -> Result<String, Error> {
    let params = CommandExecParams {
        command: vec!["sh".into(), "-c".into(), format!("git='{GIT}'\n{script}")],
        cwd: Some(ui.session(|session| session.cwd.clone())?),
        sandbox_policy: Some(SandboxPolicy::READ_ONLY),
        output_bytes_cap: Some(MAX_OUTPUT_BYTES),
        timeout_ms: Some(60_000),
        ..CommandExecParams::default()
    };
    match ui.request(params).await? {
        CommandExecResponse { exit_code: 0, stdout, .. } => Ok(stdout),
        CommandExecResponse { exit_code, stderr, .. } => {
            Err(Error::Git(format!("{:.500} (exit code {exit_code})", stderr.trim())))
        }
    }
}
