//! Copying Codex's settings, instructions, rules, skills and API key.

use std::{
    error::Error,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use latigo_core::{
    Harness,
    config::{Config, Overrides, read_text},
};
use serde_json::Value;

use super::{Report, rollout::files_under};

const FILES: [&str; 4] = ["config.toml", "AGENTS.md", "AGENTS.override.md", "hooks.json"];
const FOLDERS: [&str; 2] = ["rules", "skills"];
/// The skills that come with Codex are its own, not the user's.
const BUNDLED_SKILLS: &str = "skills/.system";
const WITHOUT_COUNTERPART: [&str; 6] =
    [".credentials.json", "agents", "history.jsonl", "memories", "plugins", "prompts"];

enum Copied {
    Now,
    Before,
    /// Another file of that name is in the way.
    Never,
}

pub(super) async fn import(source: &Path, harness: &Harness, report: &mut Report) {
    let host = harness.host();
    if host.home.canonicalize().is_ok_and(|home| home == source) {
        report.note("Latigo shares this home, so it already reads the settings; it writes only under latigo/");
    } else {
        copy_files(source, &host.home, report);
    }
    for name in WITHOUT_COUNTERPART.into_iter().filter(|name| source.join(name).exists()) {
        report.skipped(name, "Latigo has no use for it");
    }
    if let Err(error) = copy_api_key(source, harness, report).await {
        report.failed("auth.json", error);
    }
    match Config::load(host, &host.home, &Overrides::default()) {
        Ok(config) => {
            let unused: Vec<&str> = config.codex_only_keys().collect();
            if !unused.is_empty() {
                report.note(format_args!("these keys have no effect in Latigo: {}", unused.join(", ")));
            }
            config.unknown_keys().iter().for_each(|warning| report.note(warning));
        }
        Err(error) => report.failed("the settings need a change before Latigo can run", error),
    }
}

fn copy_files(source: &Path, home: &Path, report: &mut Report) {
    let entries = source.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let profiles = entries.filter(|path| path.to_string_lossy().ends_with(".config.toml"));
    let mut files: Vec<PathBuf> = FILES.iter().map(|name| source.join(name)).chain(profiles).collect();
    files.retain(|path| path.exists());
    files.extend(FOLDERS.iter().flat_map(|name| files_under(&source.join(name), report)));

    for from in &files {
        let Some(name) = from.strip_prefix(source).ok().filter(|name| !name.starts_with(BUNDLED_SKILLS)) else {
            continue;
        };
        // A settings file is copied even from behind a link, or else a later edit would reach Codex's.
        let keeps_link = from.is_symlink() && from.parent() != Some(source);
        match copy(from, &home.join(name), keeps_link) {
            Ok(Copied::Now) => report.copied(name.display()),
            Ok(Copied::Before) => {}
            Ok(Copied::Never) => report.skipped(name.display(), "Latigo has a different one, which is kept"),
            Err(error) => report.failed(name.display(), error),
        }
    }
}

fn copy(from: &Path, to: &Path, keeps_link: bool) -> io::Result<Copied> {
    let real = from.canonicalize()?;
    let metadata = real.metadata()?;
    if !keeps_link && !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if to.symlink_metadata().is_ok() {
        let is_same = to.canonicalize().is_ok_and(|to| to == real)
            || metadata.is_file() && to.is_file() && fs::read(from)? == fs::read(to)?;
        return Ok(if is_same { Copied::Before } else { Copied::Never });
    }
    let folder = to.parent().ok_or(ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if keeps_link {
        return symlink(real, to).map(|()| Copied::Now);
    }
    // Half a file would count as the user's own on the next run.
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    copy.as_file().set_permissions(Permissions::from_mode(0o600 | metadata.permissions().mode() & 0o100))?;
    copy.persist_noclobber(to)?;
    Ok(Copied::Now)
}

async fn copy_api_key(source: &Path, harness: &Harness, report: &Report) -> Result<(), Box<dyn Error>> {
    let Some(file) = read_text(&source.join("auth.json"))? else { return Ok(()) };
    let auth: Value = serde_json::from_str(&file.text).map_err(|_| "it is not JSON")?;
    let uses_key = auth["auth_mode"].as_str().map_or(auth["tokens"].is_null(), |mode| mode == "apikey");
    match auth["OPENAI_API_KEY"].as_str().filter(|_| uses_key) {
        _ if harness.accounts().account()?.is_some() => report.skipped("Codex's login", "Latigo already has one"),
        Some(key) => {
            harness.log_in_with_key(key).await?;
            report.copied("the API key");
        }
        // A refresh token works once, so using a copy would sign the user out of Codex.
        None => report.skipped("Codex's login", "its tokens cannot be shared; run `latigo login`"),
    }
    Ok(())
}
