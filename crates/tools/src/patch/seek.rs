//! Finding a hunk's lines in a file, and explaining a miss.

use std::{borrow::Cow, collections::HashMap, fmt::Write};

const MAX_SHOWN_LINES: usize = 12;

type Comparison = fn(&str, &str) -> bool;

/// From strict to lenient. A stricter match anywhere beats an earlier, looser one.
const COMPARISONS: [Comparison; 4] =
    [|a, b| a == b, |a, b| a.trim_end() == b.trim_end(), |a, b| a.trim() == b.trim(), |a, b| folded(a).eq(folded(b))];

/// Models retype punctuation in ASCII.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.trim().chars().filter(|&c| c != '\u{feff}').map(|c| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    })
}

/// The first place at or after `from` where `wanted` stands in `file`.
pub(super) fn find(file: &[Cow<'_, str>], wanted: &[&str], from: usize) -> Option<usize> {
    let rest = file.get(from..)?;
    COMPARISONS.into_iter().find_map(|same| find_by(same, rest, wanted)).map(|at| from + at)
}

/// Knuth, Morris and Pratt's search. Trying each place in turn takes minutes in a long file whose lines repeat.
fn find_by(same: Comparison, file: &[Cow<'_, str>], wanted: &[&str]) -> Option<usize> {
    // `overlaps[n]` is how many lines still match when a match of `n + 1` lines cannot go on.
    let mut overlaps = vec![0];
    let extend = |overlaps: &[usize], mut matched: usize, line: &str| {
        while !same(wanted[matched], line) {
            if matched == 0 {
                return 0;
            }
            matched = overlaps[matched - 1];
        }
        matched + 1
    };
    for (index, line) in wanted.get(1..)?.iter().enumerate() {
        overlaps.push(extend(&overlaps, overlaps[index], line));
    }
    let mut matched = 0;
    for (index, line) in file.iter().enumerate() {
        matched = extend(&overlaps, matched, line);
        if matched == wanted.len() {
            return Some(index + 1 - matched);
        }
    }
    None
}

/// Says what was wanted, and shows the part of the file that comes nearest.
pub(super) fn explain_miss(file: &[Cow<'_, str>], wanted: &[&str], from: usize) -> String {
    let mut text = String::from("these lines were not found:\n");
    for line in wanted.iter().take(MAX_SHOWN_LINES) {
        writeln!(text, "  {line:.300}").ok();
    }
    if let Some(at) = find(file, wanted, 0) {
        let rule =
            if at < from { "hunks and anchors must go from top to bottom" } else { "it is not the end of the file" };
        write!(text, "They are at line {}, but {rule}.", at + 1).ok();
    } else if let Some(at) = nearest(file, wanted) {
        writeln!(text, "The nearest match is at line {}:", at + 1).ok();
        let pairs = || wanted.iter().zip(&file[at..]).map(|(wanted, found)| (wanted.trim() == found.trim(), found));
        let first_difference = pairs().position(|(same, _)| !same).unwrap_or(0);
        for (index, (same, found)) in pairs().enumerate().skip(first_difference.saturating_sub(3)).take(MAX_SHOWN_LINES)
        {
            writeln!(text, "{} {}: {found:.300}", if same { ' ' } else { '!' }, at + index + 1).ok();
        }
    }
    text.trim_end().into()
}

/// Each line of the file that the hunk also has votes for where the hunk would start. With no votes, the line that
/// is most like the hunk's first decides.
fn nearest(file: &[Cow<'_, str>], wanted: &[&str]) -> Option<usize> {
    let offsets: HashMap<&str, usize> = wanted.iter().enumerate().map(|(offset, line)| (line.trim(), offset)).collect();
    let mut votes = vec![0; file.len()];
    for (index, line) in file.iter().enumerate() {
        if let Some(start) = offsets.get(line.trim()).and_then(|offset| index.checked_sub(*offset)) {
            votes[start] += line.trim().len();
        }
    }
    let elected = votes.iter().enumerate().rev().max_by_key(|(_, votes)| **votes).filter(|(_, votes)| **votes > 0);
    elected.map(|(start, _)| start).or_else(|| {
        let short = |line: &str| format!("{:.200}", line.trim());
        let (offset, first) = wanted.iter().map(|line| short(line)).enumerate().find(|(_, line)| !line.is_empty())?;
        let likeness = file.iter().take(100_000).map(|line| strsim::sorensen_dice(&first, &short(line))).enumerate();
        likeness.rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index.saturating_sub(offset))
    })
}
