//! The repositories that a repository tracks inside itself. `git status` runs in each of them, with its config.
//!
//! They are read from the index, which the agent cannot change, unlike `.gitmodules`.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::git;

const MAX_DEPTH: usize = 4;
const MAX_INDEX_BYTES: u64 = 512 << 20;
const GITLINK_MODE: [u8; 4] = 0o160000_u32.to_be_bytes();

/// The roots of the submodules and embedded repositories under `root`, at any depth.
pub(super) fn under(root: &Path) -> Vec<PathBuf> {
    let (mut found, mut level) = (Vec::new(), vec![root.to_owned()]);
    for _ in 0..MAX_DEPTH {
        level = level.iter().filter_map(|root| tracked_by(root)).flatten().collect();
        found.extend(level.iter().cloned());
    }
    found
}

fn tracked_by(root: &Path) -> Option<Vec<PathBuf>> {
    let index = git::folders_pointed_to(root).pop().unwrap_or(root.join(".git")).join("index");
    index.metadata().ok().filter(|entry| entry.is_file() && entry.len() <= MAX_INDEX_BYTES)?;
    let bytes = fs::read(index).ok()?;
    // The index does not say whether its hashes are SHA-1 or SHA-256, but only the right length reads through.
    let names = [20, 32].into_iter().find_map(|hash_length| gitlinks(&bytes, hash_length))?;
    Some(names.iter().filter_map(|name| root.join(OsStr::from_bytes(name)).canonicalize().ok()).collect())
}

/// The layout is that of gitformat-index(5), versions 2 to 4.
fn gitlinks(index: &[u8], hash_length: usize) -> Option<Vec<Vec<u8>>> {
    const HAS_MORE_FLAGS: u16 = 0x4000;
    const NAME_LENGTH: u16 = 0x0fff;
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let shares_prefixes = u32::from_be_bytes(*version) >= 4;
    let (mut links, mut name) = (Vec::new(), Vec::new());
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(40 + hash_length..)?.first_chunk()?);
        let mut at = 42 + hash_length + if flags & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
        let dropped = if shares_prefixes { read_offset(rest, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let length = rest.get(at..)?.iter().position(|&byte| byte == 0)?;
        name.extend(&rest[at..at + length]);
        if name.is_empty() || name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        if rest[24..28] == GITLINK_MODE {
            links.push(name.clone());
        }
        let end = at + length + 1;
        rest = rest.get(if shares_prefixes { end } else { end.next_multiple_of(8) }..)?;
    }
    Some(links)
}

fn read_offset(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        (*at, value) = (*at + 1, value | usize::from(byte & 0x7f));
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
