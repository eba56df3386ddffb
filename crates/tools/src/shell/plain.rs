//! Telling whether a script does nothing but run its commands.

use std::ops::Range;

use tree_sitter::Node;

use super::word::{Expansion, expansion};

/// Checks that a script is made of plain tokens with only blanks between. Where bash and the parser might disagree,
/// as they do about comments, carriage returns and escaped blanks, the script is not plain.
pub(super) struct Plainness<'a> {
    text: &'a str,
    checked: usize,
    holds: bool,
}

impl<'a> Plainness<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        Self { text, checked: 0, holds: true }
    }

    /// The verdict, once every node has been visited.
    pub(super) fn holds(mut self) -> bool {
        self.token(self.text.len()..self.text.len(), true);
        self.holds
    }

    /// Returns whether the node's children need checking too.
    pub(super) fn visit(&mut self, node: Node<'_>, parent_kind: &str) -> bool {
        let source = &self.text[node.byte_range()];
        match node.kind() {
            "program" | "list" | "pipeline" | "command" | "redirected_statement" => return true,
            "&&" | "||" | ";" | "|" => {}
            "file_redirect" => self.holds &= is_harmless_redirect(source),
            // To bash this is syntax, and an assignment or a pipeline may follow it.
            "command_name" if source == "time" => self.holds = false,
            kind if parent_kind == "command" => {
                let stands_apart = kind == "command_name" || node.start_byte() > self.checked;
                self.holds &= stands_apart && is_inert_word(node, self.text);
            }
            _ => self.holds = false,
        }
        let starts_command = node.kind() == "command_name";
        self.token(node.byte_range(), starts_command);
        false
    }

    fn token(&mut self, range: Range<usize>, may_start_line: bool) {
        let gap = self.text.get(self.checked..range.start).unwrap_or("?").replace(" \\\n", " ");
        self.holds &= gap.chars().all(|c| c == ' ' || c == '\t' || c == '\n' && may_start_line);
        self.checked = range.end;
    }
}

fn is_harmless_redirect(source: &str) -> bool {
    matches!(
        source.replace(' ', "").as_str(),
        "2>&1" | ">&2" | "1>&2" | ">/dev/null" | "1>/dev/null" | "2>/dev/null" | "&>/dev/null" | "</dev/null"
    )
}

/// Whether a word is one word to the shell too, and expanding it runs nothing.
fn is_inert_word(node: Node<'_>, text: &str) -> bool {
    let is_word = matches!(
        node.kind(),
        "command_name" | "word" | "number" | "string" | "raw_string" | "concatenation" | "simple_expansion"
    );
    is_word && expansion(&text[node.byte_range()]) != Expansion::Active
}
