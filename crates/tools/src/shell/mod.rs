//! What a shell script will run, as far as can be told without running it.

mod actions;
mod reads;

use std::ops::Range;

use tree_sitter::{Node, Parser};

/// Longer scripts are not looked into, and count as not understood.
const MAX_SCRIPT_BYTES: usize = 64 << 10;

/// A word as the program will get it. `None` if that depends on a variable, a glob or another command.
pub type Word = Option<String>;

#[derive(Debug, Clone, PartialEq)]
pub struct SimpleCommand {
    pub text: String,
    pub words: Vec<Word>,
    /// Each word as it is written.
    pub(crate) sources: Vec<String>,
}

#[derive(Debug)]
pub struct Script {
    pub text: String,
    /// Every command in the script, however deeply it is nested.
    pub commands: Vec<SimpleCommand>,
    pub shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    /// Commands joined by `&&`, `||`, `;`, `|` and newlines. Running the script runs these and does nothing else.
    Plain,
    /// It also redirects, substitutes, assigns, loops or the like.
    Complex,
    /// It did not parse, so `commands` may be missing some.
    Unknown,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let mut script = Self { text: text.into(), commands: Vec::new(), shape: Shape::Unknown };
        let mut parser = Parser::new();
        let is_ready =
            text.len() <= MAX_SCRIPT_BYTES && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let Some(tree) = is_ready.then(|| parser.parse(text, None)).flatten() else { return script };

        let mut plainness = Plainness { text, checked: 0, holds: true };
        let mut is_whole = !tree.root_node().has_error();
        let mut pending = vec![(tree.root_node(), Some(""))];
        while let Some((node, checked_parent)) = pending.pop() {
            is_whole &= !hides_arguments(node);
            if node.kind() == "command" {
                script.commands.push(simple_command(node, text));
            }
            let as_parent = checked_parent.is_some_and(|parent| plainness.visit(node, parent)).then(|| node.kind());
            let children: Vec<_> = node.children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| (child, as_parent)));
        }
        plainness.token(text.len()..text.len(), true);
        if is_whole {
            script.shape = if plainness.holds && !script.commands.is_empty() { Shape::Plain } else { Shape::Complex };
        }
        script
    }
}

/// Checks that a script is made of plain tokens with only blanks between. Where bash and the parser might disagree,
/// as they do about comments, carriage returns and escaped blanks, the script is not plain.
struct Plainness<'a> {
    text: &'a str,
    checked: usize,
    holds: bool,
}

impl Plainness<'_> {
    /// Returns whether the node's children need checking too.
    fn visit(&mut self, node: Node<'_>, parent_kind: &str) -> bool {
        let source = &self.text[node.byte_range()];
        match node.kind() {
            "program" | "list" | "pipeline" | "command" | "redirected_statement" => return true,
            "&&" | "||" | ";" | "|" => {}
            "file_redirect" => self.holds &= is_harmless_redirect(source),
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
    is_word && scan(&text[node.byte_range()]) != Expansion::Active
}

#[derive(PartialEq)]
enum Expansion {
    None,
    /// `$NAME`, a glob, braces or a tilde.
    Passive,
    /// Anything that could run a command, or end the word.
    Active,
}

/// Reads a word by the shell's quoting rules, apart from the parser.
fn scan(word: &str) -> Expansion {
    let (mut found, mut quote) = (Expansion::None, None);
    let mut chars = word.chars().peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') if chars.next().is_none_or(|escaped| escaped == '\n') => return Expansion::Active,
            (_, '\\') => {}
            (_, '`') => return Expansion::Active,
            (_, '$') => match chars.peek() {
                Some(name) if name.is_ascii_alphanumeric() || *name == '_' => found = Expansion::Passive,
                Some('"') if quote.is_some() => {}
                None => {}
                _ => return Expansion::Active,
            },
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '*' | '?') => found = Expansion::Passive,
            (None, '[') if word.contains(']') => found = Expansion::Passive,
            (None, '{') if word.contains(',') || word.contains("..") => found = Expansion::Passive,
            (None, '~') if word.starts_with('~') => found = Expansion::Passive,
            (None, _) if c.is_whitespace() || c.is_control() || ";&|<>()#".contains(c) => return Expansion::Active,
            _ => {}
        }
    }
    if quote.is_some() { Expansion::Active } else { found }
}

fn simple_command(node: Node<'_>, text: &str) -> SimpleCommand {
    let mut cursor = node.walk();
    let parts =
        node.child_by_field_name("name").into_iter().chain(node.children_by_field_name("argument", &mut cursor));
    let sources: Vec<String> = parts.map(|part| text[part.byte_range()].into()).collect();
    let word = |source: &String| (scan(source) == Expansion::None).then(|| shlex::split(source)?.pop()).flatten();
    SimpleCommand { text: text[node.byte_range()].into(), words: sources.iter().map(word).collect(), sources }
}

/// The parser gives the arguments that follow a redirection to the redirection, so their command lacks them.
fn hides_arguments(node: Node<'_>) -> bool {
    match node.kind() {
        "file_redirect" => node.children_by_field_name("destination", &mut node.walk()).count() > 1,
        "heredoc_redirect" => node.child_by_field_name("argument").is_some(),
        _ => false,
    }
}

impl SimpleCommand {
    pub fn program(&self) -> Option<&str> {
        self.words.first()?.as_deref()
    }

    /// The words, if all of them are known.
    pub fn argv(&self) -> Option<Vec<&str>> {
        self.words.iter().map(Option::as_deref).collect()
    }
}
