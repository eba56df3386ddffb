//! What a shell script will run, as far as can be told without running it.

mod actions;
mod plain;
mod reads;
mod word;

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use self::plain::Plainness;
pub use self::word::Word;

/// Longer scripts are not looked into, and count as not understood.
const MAX_SCRIPT_BYTES: usize = 64 << 10;
/// So do those whose commands come to more than this, each with all that is nested in it.
const MAX_COMMAND_BYTES: usize = 4 * MAX_SCRIPT_BYTES;
/// A sound script takes milliseconds. The parser's attempts to make sense of a broken one can take minutes.
const MAX_PARSE_TIME: Duration = Duration::from_secs(2);

/// Those of bash that a command can follow, apart from `time`.
const KEYWORDS: [&str; 14] =
    ["!", "{", "case", "coproc", "do", "elif", "else", "for", "function", "if", "select", "then", "until", "while"];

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
        let Some(tree) = syntax_tree(text) else { return script };

        let (mut plainness, mut command_bytes) = (Plainness::of(text), 0);
        let mut is_whole = !tree.root_node().has_error();
        let mut pending = vec![(tree.root_node(), Some(""))];
        while let Some((node, checked_parent)) = pending.pop() {
            is_whole &= !hides_arguments(node);
            if node.kind() == "command" {
                command_bytes += node.byte_range().len();
                if command_bytes > MAX_COMMAND_BYTES {
                    return script;
                }
                let command = simple_command(node, text);
                is_whole &= !hides_syntax(&command);
                script.commands.push(command);
            }
            let as_parent = checked_parent.is_some_and(|parent| plainness.visit(node, parent)).then(|| node.kind());
            let children: Vec<_> = node.children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev().map(|child| (child, as_parent)));
        }
        if is_whole {
            script.shape = if plainness.holds() && !script.commands.is_empty() { Shape::Plain } else { Shape::Complex };
        }
        script
    }
}

fn syntax_tree(text: &str) -> Option<Tree> {
    if text.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let deadline = Instant::now() + MAX_PARSE_TIME;
    let mut keep_time =
        |_: &_| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let mut text_from = |offset, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut text_from, None, Some(ParseOptions::new().progress_callback(&mut keep_time)))
}

fn simple_command(node: Node<'_>, text: &str) -> SimpleCommand {
    let mut cursor = node.walk();
    let parts =
        node.child_by_field_name("name").into_iter().chain(node.children_by_field_name("argument", &mut cursor));
    let sources: Vec<String> = parts.map(|part| text[part.byte_range()].into()).collect();
    let words = sources.iter().map(|source| word::value(source)).collect();
    SimpleCommand { text: text[node.byte_range()].into(), words, sources }
}

/// The parser takes a keyword for a program or its arguments in places where bash does not, as in `time ! make`.
fn hides_syntax(command: &SimpleCommand) -> bool {
    let is_keyword = |source: &String| KEYWORDS.contains(&source.as_str());
    match command.sources.split_first() {
        Some((first, rest)) if first == "time" => rest.iter().any(is_keyword),
        Some((first, _)) => is_keyword(first),
        None => false,
    }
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
