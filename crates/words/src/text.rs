//! Showing a model's or a command's text on a terminal.

/// As [`printable`], for text that someone is to judge. Left out as a colour code, an escape sequence would hide a part.
pub fn in_full(text: &str) -> String {
    printable(&with_visible_escapes(text))
}

/// As [`printable`], for a row of a list, which a line break in a name must not be able to fake.
pub fn on_one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

/// A shell takes a carriage return for part of a word, and not for the end of a line.
pub(crate) fn with_visible_escapes(text: &str) -> String {
    let is_invisible = |c| {
        matches!(c, '\u{ad}' | '\u{200b}' | '\u{200c}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}')
    };
    text.replace('\x1b', "\u{241b}").replace('\r', "\u{240d}").replace(is_invisible, "\u{fffd}")
}

/// `text` without the control characters that a terminal would obey, and with no colour codes left behind.
pub fn printable(text: &str) -> String {
    let is_bidi_override = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\u{1b}' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| matches!(c, ' '..='?')).is_some() {}
                chars.next_if(|c| matches!(c, '@'..='~'));
            }
            '\r' if chars.peek() == Some(&'\n') => {}
            '\r' | '\n' => shown.push('\n'),
            _ if c != '\t' && c.is_control() || is_bidi_override(c) => shown.push('\u{fffd}'),
            _ => shown.push(c),
        }
    }
    shown
}
