//! From a target to what the reviewer is told. The change is worked out here, so that no model has to guess at it.

use std::fmt::Write;

use latigo_protocol::ReviewTarget;

use super::{
    ReviewError,
    git::{Git, MAX_OUTPUT_BYTES},
};

const DIFF: [&str; 4] = ["diff", "--no-color", "--no-ext-diff", "--no-textconv"];
const UNTRACKED: [&str; 3] = ["ls-files", "--others", "--exclude-standard"];
/// Each takes a run of git. With more, the reviewer is given their names alone.
const MAX_UNTRACKED_SHOWN: usize = 40;
const MAX_LIST_BYTES: usize = 8 << 10;

/// What is under review, in words that follow "Review".
pub(super) fn subject(target: &ReviewTarget) -> String {
    match target {
        ReviewTarget::UncommittedChanges => "the uncommitted changes".into(),
        ReviewTarget::BaseBranch { branch } => format!("the changes against {branch:?}"),
        ReviewTarget::Commit { sha, title: None } => format!("commit {sha:?}"),
        ReviewTarget::Commit { sha, title: Some(title) } => format!("commit {sha:?}, {title:?}"),
        ReviewTarget::Custom { instructions } => format!("as follows: {}", instructions.trim()),
    }
}

/// `None` if nothing has changed.
pub(super) async fn describe(target: &ReviewTarget, git: &Git<'_>) -> Result<Option<String>, ReviewError> {
    let mut task = format!("Review {}\n\n", subject(target));
    let sides = match target {
        ReviewTarget::Custom { instructions } if instructions.trim().is_empty() => {
            return Err(ReviewError::NoInstructions);
        }
        ReviewTarget::Custom { .. } => return Ok(Some(task)),
        _ if !git.root.join(".git").exists() => return Err(ReviewError::NotARepository(git.root.into())),
        ReviewTarget::UncommittedChanges => vec![commit_or_nothing(git, "HEAD").await?],
        ReviewTarget::BaseBranch { branch } => vec![fork_point(git, branch).await?],
        ReviewTarget::Commit { sha, .. } => {
            let commit = git.commit(sha).await?.ok_or_else(|| ReviewError::NoSuchCommit(sha.clone()))?;
            writeln!(task, "The files may have changed since: `git show {commit}:PATH` gives one as it was.").ok();
            vec![parent(git, &commit).await?, commit]
        }
    };
    let sides: Vec<&str> = sides.iter().map(String::as_str).chain(["--"]).collect();
    let mut diff = git.ask(&[&DIFF[..], &sides].concat()).await?;
    let untracked = match target {
        ReviewTarget::UncommittedChanges => git.ask(&[&UNTRACKED[..], &["-z"]].concat()).await?,
        _ => String::new(),
    };
    if *target == ReviewTarget::UncommittedChanges && has_hidden_staging(git).await? {
        writeln!(
            task,
            "Some files were changed again after they were staged. What `git diff --cached` shows is part of it too."
        )
        .ok();
        diff += &git.ask(&[&DIFF[..], &["--cached"], &sides].concat()).await?;
    }
    if diff.is_empty() && untracked.is_empty() {
        return Ok(None);
    }
    writeln!(task, "The repository is {}. There, `git diff {}` shows the change.", git.root.display(), sides.join(" "))
        .ok();
    if !untracked.is_empty() {
        let names: String = untracked.split_terminator('\0').map(|name| format!("{name:?}\n")).collect();
        let command = UNTRACKED.join(" ");
        writeln!(task, "The untracked files that `git {command}` lists are part of it too:\n{}", start_of(&names)).ok();
    }
    if add_untracked(&mut diff, &untracked, git).await {
        write!(task, "\nThis is all of it:\n<change>\n{diff}</change>").ok();
    } else {
        let files = git.ask(&[&DIFF[..], &["--numstat"], &sides].concat()).await?;
        write!(task, "\nIt is not shown here, so read it file by file. Lines added and removed:\n{}", start_of(&files))
            .ok();
    }
    Ok(Some(task))
}

/// Whether a commit would hold something that the working tree does not.
async fn has_hidden_staging(git: &Git<'_>) -> Result<bool, ReviewError> {
    let status = git.ask(&["status", "--porcelain", "--untracked-files=no"]).await?;
    Ok(status.len() > MAX_OUTPUT_BYTES || status.lines().any(|line| line.bytes().take(2).all(|mark| mark != b' ')))
}

/// Returns whether `diff` is now the whole change, and short enough to show.
async fn add_untracked(diff: &mut String, names: &str, git: &Git<'_>) -> bool {
    if names.matches('\0').count() > MAX_UNTRACKED_SHOWN {
        return false;
    }
    for name in names.split_terminator('\0') {
        let arguments = [&DIFF[..], &["--no-index", "--", "/dev/null", name]].concat();
        match git.probe(&arguments).await {
            Ok(added) if !added.is_empty() && diff.len() + added.len() <= MAX_OUTPUT_BYTES => diff.push_str(&added),
            // One that git cannot show, such as a nested repository, is left for the reviewer to look into.
            _ => return false,
        }
    }
    diff.len() <= MAX_OUTPUT_BYTES
}

async fn commit_or_nothing(git: &Git<'_>, name: &str) -> Result<String, ReviewError> {
    match git.commit(name).await? {
        Some(commit) => Ok(commit),
        None => git.empty_tree().await,
    }
}

/// In a shallow clone, a commit that has parents can look like the first one.
async fn parent(git: &Git<'_>, commit: &str) -> Result<String, ReviewError> {
    let object = git.ask(&["cat-file", "commit", commit]).await?;
    match object.lines().nth(1).and_then(|line| line.strip_prefix("parent ")) {
        Some(parent) => git.commit(parent).await?.ok_or_else(|| ReviewError::Shallow("the commit's parent".into())),
        None => git.empty_tree().await,
    }
}

async fn fork_point(git: &Git<'_>, branch: &str) -> Result<String, ReviewError> {
    let base = git.commit(branch).await?.ok_or_else(|| ReviewError::NoSuchCommit(branch.into()))?;
    let common = git.probe(&["merge-base", "HEAD", &base]).await?.trim().to_owned();
    if common.is_empty() {
        Err(ReviewError::Shallow(format!("a commit that HEAD shares with {branch:?}")))
    } else {
        Ok(common)
    }
}

fn start_of(list: &str) -> String {
    let kept = &list[..list.floor_char_boundary(MAX_LIST_BYTES)];
    if kept.len() < list.len() { format!("{kept}… and more") } else { kept.into() }
}
