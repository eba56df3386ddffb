//! One word, by the shell's own quoting rules and apart from the parser.

/// A word as the program will get it. `None` if that depends on a variable, a glob or another command.
pub type Word = Option<String>;

pub(super) fn value(source: &str) -> Word {
    if expansion(source) == Expansion::None { shlex::split(source)?.pop() } else { None }
}

#[derive(PartialEq)]
pub(super) enum Expansion {
    None,
    /// `$NAME`, a glob, braces or a tilde.
    Passive,
    /// Anything that could run a command, or end the word.
    Active,
}

pub(super) fn expansion(word: &str) -> Expansion {
    let (mut found, mut quote) = (Expansion::None, None);
    let (has_brackets, has_choices) = (word.contains(']'), word.contains(',') || word.contains(".."));
    // Bash also expands a tilde in an argument that looks like an assignment.
    let names_a_home = word.starts_with('~') || word.contains("=~") || word.contains('=') && word.contains(":~");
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
            (None, '[') if has_brackets => found = Expansion::Passive,
            (None, '{') if has_choices => found = Expansion::Passive,
            (None, '~') if names_a_home => found = Expansion::Passive,
            (None, _) if c.is_whitespace() || c.is_control() || ";&|<>()#".contains(c) => return Expansion::Active,
            _ => {}
        }
    }
    if quote.is_some() { Expansion::Active } else { found }
}
