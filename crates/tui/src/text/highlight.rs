//! Colours for code: comments, strings, numbers and keywords. Real grammars would add megabytes to the binary.

use super::{Span, Style};

const COMMENT: Style = Style::new().dim();
const STRING: Style = Style::new().green();
const NUMBER: Style = Style::new().cyan();
const KEYWORD: Style = Style::new().magenta();

struct Language {
    /// As after a fence, or at the end of a file's name.
    names: &'static str,
    line_comment: &'static str,
    /// The start, end and style of what can go on over several lines.
    long: &'static [(&'static str, &'static str, Style)],
    quotes: &'static str,
    keywords: &'static str,
}

const BLOCK_COMMENT: (&str, &str, Style) = ("/*", "*/", COMMENT);
const CURLY: Language = Language { names: "", line_comment: "//", long: &[BLOCK_COMMENT], quotes: "\"'", keywords: "" };
const HASH: Language = Language { line_comment: "#", long: &[], ..CURLY };

static LANGUAGES: [Language; 12] = [
    Language {
        names: "rust rs",
        quotes: "\"",
        keywords: "as async await break const continue crate dyn else enum extern false fn for if impl in let loop \
                   match mod move mut pub ref return self Self static struct super trait true type unsafe use where \
                   while",
        ..CURLY
    },
    Language {
        names: "javascript js jsx mjs cjs typescript ts tsx",
        long: &[BLOCK_COMMENT, ("`", "`", STRING)],
        keywords: "as async await break case catch class const continue default delete do else enum export extends \
                   false finally for from function if implements import in instanceof interface let new null of \
                   return static switch this throw true try type typeof undefined var void while yield",
        ..CURLY
    },
    Language {
        names: "go golang",
        long: &[BLOCK_COMMENT, ("`", "`", STRING)],
        keywords: "break case chan const continue default defer else false for func go if import interface map nil \
                   package range return select struct switch true type var",
        ..CURLY
    },
    Language {
        names: "c h cpp c++ cc hpp java kotlin kt csharp cs swift scala dart php zig proto",
        keywords: "abstract auto bool break case catch char class const continue default define do double else enum \
                   extends extern false final float fn for fun func function if implements import include int \
                   interface let long namespace new null nullptr override package private protected public return \
                   sizeof static struct switch template this throw true try typedef unsigned using val var virtual \
                   void while",
        ..CURLY
    },
    Language { names: "json jsonc json5 jsonl", keywords: "false null true", ..CURLY },
    Language { names: "css scss less", line_comment: "", ..CURLY },
    Language {
        names: "python py python3",
        long: &[("\"\"\"", "\"\"\"", STRING), ("'''", "'''", STRING)],
        keywords: "and as assert async await break class continue def del elif else except False finally for from \
                   global if import in is lambda None not or pass raise return True try while with yield",
        ..HASH
    },
    Language {
        names: "sh bash zsh shell console dockerfile makefile make",
        keywords: "case do done elif else esac export fi for function if in local return then until while",
        ..HASH
    },
    Language {
        names: "ruby rb elixir ex exs perl pl",
        keywords: "begin case class def defmodule do else elsif end ensure false if module my nil require rescue \
                   return self sub true unless use when while yield",
        ..HASH
    },
    Language { names: "toml yaml yml ini conf hcl tf", keywords: "false null true", ..HASH },
    Language {
        names: "sql",
        line_comment: "--",
        keywords: "ALTER AND AS BY CREATE DELETE DROP FROM GROUP HAVING IN INDEX INSERT INTO JOIN KEY LEFT LIMIT NOT \
                   NULL ON OR ORDER PRIMARY SELECT SET TABLE UPDATE VALUES WHERE WITH",
        ..CURLY
    },
    Language { names: "html xml svg vue", line_comment: "", long: &[("<!--", "-->", COMMENT)], quotes: "\"", ..CURLY },
];

/// Takes the lines of one piece of code in order.
pub(crate) struct Highlighter {
    language: Option<&'static Language>,
    is_diff: bool,
    /// What ends the comment or string that an earlier line left open.
    open: Option<(&'static str, Style)>,
}

impl Highlighter {
    /// An unknown language is left plain.
    pub(crate) fn new(name: &str) -> Self {
        let language =
            LANGUAGES.iter().find(|language| language.names.split(' ').any(|known| known.eq_ignore_ascii_case(name)));
        Self { language, is_diff: matches!(name, "diff" | "patch"), open: None }
    }

    pub(crate) fn line(&mut self, line: &str) -> Vec<Span<'static>> {
        let Some(language) = self.language else {
            let style = if self.is_diff { super::diff::style_of(line) } else { Style::new() };
            return vec![Span::styled(line.to_owned(), style)];
        };
        let (mut spans, mut at) = (Vec::<Span>::new(), 0);
        while at < line.len() {
            let (length, style) = self.token(language, &line[..at], &line[at..]);
            let text = &line[at..at + length];
            match spans.last_mut() {
                Some(last) if last.style == style => last.content.to_mut().push_str(text),
                _ => spans.push(Span::styled(text.to_owned(), style)),
            }
            at += length;
        }
        spans
    }

    /// The length and style of the token at the start of `rest`.
    fn token(&mut self, language: &Language, before: &str, rest: &str) -> (usize, Style) {
        if let Some((end, style)) = self.open {
            let length = rest.find(end).map(|at| at + end.len());
            self.open.take_if(|_| length.is_some());
            return (length.unwrap_or(rest.len()), style);
        }
        if let Some(&(start, end, style)) = language.long.iter().find(|(start, ..)| rest.starts_with(start)) {
            self.open = Some((end, style));
            return (start.len(), style);
        }
        // After anything else it is more likely `$#` or `https://`.
        let may_be_comment = !language.line_comment.is_empty() && (before.is_empty() || before.ends_with([' ', '\t']));
        if may_be_comment && rest.starts_with(language.line_comment) {
            return (rest.len(), COMMENT);
        }
        let first = rest.chars().next().unwrap_or_default();
        if let Some(length) = language.quotes.contains(first).then(|| quoted_length(rest, first)).flatten() {
            return (length, STRING);
        }
        match rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default() {
            "" => (first.len_utf8(), Style::new()),
            word if first.is_ascii_digit() => (word.len(), NUMBER),
            word if language.keywords.split(' ').any(|keyword| keyword == word) => (word.len(), KEYWORD),
            word => (word.len(), Style::new()),
        }
    }
}

/// `None` if the string does not end on this line.
fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    let (end, _) = text.char_indices().skip(1).find(|&(_, c)| {
        let is_end = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    })?;
    Some(end + 1)
}
