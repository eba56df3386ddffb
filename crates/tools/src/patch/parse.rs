//! Reading a patch. Models get small things wrong, and whatever has one clear meaning is accepted.

use std::{iter::Peekable, path::Path};

use super::PatchError;

pub(super) const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
pub(super) const ADD: &str = "*** Add File:";
pub(super) const DELETE: &str = "*** Delete File:";
pub(super) const UPDATE: &str = "*** Update File:";
pub(super) const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

pub(super) enum Operation<'a> {
    Add { path: &'a Path, content: String },
    Delete { path: &'a Path },
    Update { path: &'a Path, move_to: Option<&'a Path>, hunks: Vec<Hunk<'a>> },
}

#[derive(Default)]
pub(super) struct Hunk<'a> {
    /// Lines to find first, each after the one before.
    pub(super) anchors: Vec<&'a str>,
    pub(super) lines: Vec<Line<'a>>,
    pub(super) at_end_of_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line<'a> {
    Keep(&'a str),
    Remove(&'a str),
    Add(&'a str),
}

/// A line of the patch and its number.
type Numbered<'a> = (usize, &'a str);

fn syntax(line: usize, problem: impl Into<String>) -> PatchError {
    PatchError::Syntax { line, problem: problem.into() }
}

pub(super) fn parse(patch: &str) -> Result<Vec<Operation<'_>>, PatchError> {
    let all: Vec<Numbered<'_>> = (1..).zip(patch.trim().lines()).collect();
    let unwrapped = match all.as_slice() {
        [(_, first), inner @ .., (_, last)] if first.starts_with("<<") && first.contains(last.trim()) => inner,
        all => all,
    };
    let body = match unwrapped {
        [(_, first), body @ .., (_, last)] if first.trim() == BEGIN && last.trim() == END => body,
        [(_, first), ..] if first.trim() == BEGIN => {
            return Err(syntax(all.len(), format!("the last line must be `{END}`")));
        }
        _ => return Err(syntax(1, format!("the first line must be `{BEGIN}`"))),
    };

    let mut lines = body.iter().copied().peekable();
    let mut operations = Vec::new();
    while let Some((number, line)) = lines.next() {
        let path_after = |marker| named_path((number, line.trim()), marker);
        if let Some(path) = path_after(ADD)? {
            operations.push(Operation::Add { path, content: added_content(&mut lines)? });
        } else if let Some(path) = path_after(DELETE)? {
            operations.push(Operation::Delete { path });
        } else if let Some(path) = path_after(UPDATE)? {
            let move_to = lines
                .next_if(|(_, line)| line.starts_with(MOVE))
                .map(|line| named_path(line, MOVE))
                .transpose()?
                .flatten();
            let hunks = hunks(&mut lines)?;
            if hunks.is_empty() && move_to.is_none() {
                return Err(syntax(number, format!("the update of {} changes nothing", path.display())));
            }
            operations.push(Operation::Update { path, move_to, hunks });
        } else if !line.trim().is_empty() {
            return Err(syntax(number, format!("expected `{ADD}`, `{UPDATE}` or `{DELETE}`, but found: {line:.200}")));
        }
    }
    if operations.is_empty() { Err(syntax(1, "the patch is empty")) } else { Ok(operations) }
}

fn named_path<'a>((number, line): Numbered<'a>, marker: &str) -> Result<Option<&'a Path>, PatchError> {
    match line.strip_prefix(marker).map(str::trim) {
        Some("") => Err(syntax(number, format!("`{marker}` needs a path"))),
        path => Ok(path.map(Path::new)),
    }
}

fn starts_operation(line: &str) -> bool {
    [ADD, DELETE, UPDATE].iter().any(|marker| line.starts_with(marker))
}

fn added_content<'a>(lines: &mut Peekable<impl Iterator<Item = Numbered<'a>>>) -> Result<String, PatchError> {
    let (mut content, mut blank_lines) = (String::new(), 0);
    while let Some((number, line)) = lines.next_if(|(_, line)| !starts_operation(line.trim_start())) {
        match line.strip_prefix('+') {
            Some(text) => content.extend([&"\n".repeat(std::mem::take(&mut blank_lines)), text, "\n"]),
            // A blank line is part of the file only if more of the file follows.
            None if line.trim().is_empty() || line.trim() == END_OF_FILE => blank_lines += 1,
            None => return Err(syntax(number, format!("each line of an added file must start with `+`: {line:.200}"))),
        }
    }
    Ok(content)
}

fn hunks<'a>(lines: &mut Peekable<impl Iterator<Item = Numbered<'a>>>) -> Result<Vec<Hunk<'a>>, PatchError> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    while let Some((number, line)) = lines.next_if(|(_, line)| !starts_operation(line)) {
        if let Some(anchor) = line.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            // The line numbers of a unified diff are not to be trusted, and are no anchor.
            let is_numbered = anchor.starts_with(" -") && anchor.contains(" @@");
            let anchor = anchor.strip_prefix(' ').unwrap_or(anchor);
            hunk.anchors.extend((!is_numbered && !matches!(anchor.trim(), "" | "@@")).then_some(anchor));
        } else if line.trim_end() == END_OF_FILE {
            hunks.push(Hunk { at_end_of_file: true, ..std::mem::take(&mut hunk) });
        } else {
            hunk.lines.push(match line.split_at_checked(1) {
                Some((" ", text)) => Line::Keep(text),
                Some(("-", text)) => Line::Remove(text),
                Some(("+", text)) => Line::Add(text),
                _ if line.is_empty() => Line::Keep(""),
                _ if line == r"\ No newline at end of file" => continue,
                _ => {
                    return Err(syntax(
                        number,
                        format!("each line of a hunk must start with a space, `-` or `+`: {line:.200}"),
                    ));
                }
            });
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.anchors.is_empty() || hunk.lines.iter().any(|line| *line != Line::Keep("")));
    Ok(hunks)
}
