//! The text of a `.rules` file: calls in Starlark's syntax whose arguments are strings and lists.

use std::collections::BTreeMap;

use super::{Rule, RuleDecision};

const MAX_LIST_DEPTH: usize = 4;

enum Value {
    Text(String),
    List(Vec<Value>),
}

/// The error is a line number and what is wrong there.
pub(super) fn parse(text: &str) -> Result<Vec<Rule>, (usize, String)> {
    let mut reader = Reader { rest: text };
    let line_at = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() + 1;
    let mut rules = Vec::new();
    while !reader.skip_blanks().is_empty() {
        let start = reader.rest;
        let (function, arguments) = reader.call().map_err(|problem| (line_at(reader.rest), problem))?;
        rules.extend(rule(function, arguments).map_err(|problem| (line_at(start), problem))?);
    }
    Ok(rules)
}

pub(super) fn allow_line(prefix: &[String]) -> String {
    let words: Vec<String> = prefix.iter().map(|word| serde_json::Value::from(word.as_str()).to_string()).collect();
    format!(r#"prefix_rule(pattern=[{}], decision="allow")"#, words.join(", "))
}

fn rule(function: &str, mut arguments: BTreeMap<&str, Value>) -> Result<Option<Rule>, String> {
    let decision = arguments.remove("decision").map(Value::into_text).transpose()?;
    let decision = match (function, decision.as_deref()) {
        // These only widen what a feature that Latigo lacks would allow.
        ("host_executable", _) | ("network_rule", Some("allow")) => return Ok(None),
        ("prefix_rule", None | Some("allow")) => RuleDecision::Allow,
        ("prefix_rule", Some("prompt")) => RuleDecision::Prompt,
        ("prefix_rule", Some("forbidden")) => RuleDecision::Forbidden,
        ("prefix_rule", Some(other)) => {
            return Err(format!("`{other}` is not a decision; use allow, prompt or forbidden"));
        }
        _ => return Err(format!("`{function}` is not supported; use prefix_rule")),
    };
    let pattern = arguments.remove("pattern").ok_or("the rule has no pattern")?.into_list()?;
    let pattern = pattern
        .into_iter()
        .map(|choices| choices.into_words(|word| Some(vec![word])))
        .collect::<Result<Vec<_>, _>>()?;
    if pattern.is_empty() || pattern.iter().any(Vec::is_empty) {
        return Err("the pattern is empty".into());
    }
    let rule =
        Rule { pattern, decision, justification: arguments.remove("justification").map(Value::into_text).transpose()? };
    for (name, expected) in [("match", true), ("not_match", false)] {
        for example in arguments.remove(name).map(Value::into_list).transpose()?.unwrap_or_default() {
            let words = example.into_words(|line| shlex::split(&line))?;
            if rule.matches(&words.iter().cloned().map(Some).collect::<Vec<_>>()) != expected {
                return Err(format!("the example `{}` under `{name}` does not hold", words.join(" ")));
            }
        }
    }
    arguments.keys().next().map_or(Ok(Some(rule)), |name| Err(format!("prefix_rule has no argument `{name}`")))
}

impl Value {
    fn into_text(self) -> Result<String, String> {
        if let Self::Text(text) = self { Ok(text) } else { Err("expected a string, but found a list".into()) }
    }

    fn into_list(self) -> Result<Vec<Self>, String> {
        if let Self::List(items) = self { Ok(items) } else { Err("expected a list, but found a string".into()) }
    }

    /// A list of strings, or what `split` makes of one string.
    fn into_words(self, split: impl Fn(String) -> Option<Vec<String>>) -> Result<Vec<String>, String> {
        match self {
            Self::Text(text) => split(text).ok_or_else(|| "an example has a quote that is not closed".into()),
            Self::List(items) => items.into_iter().map(Self::into_text).collect(),
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn call(&mut self) -> Result<(&'a str, BTreeMap<&'a str, Value>), String> {
        let function = self.name()?;
        self.expect("(")?;
        let arguments = self.sequence(")", |reader| {
            if reader.skip_blanks().starts_with('[') {
                return Ok(("pattern", reader.value(0)?));
            }
            let name = reader.name()?;
            reader.expect("=")?;
            Ok((name, reader.value(0)?))
        })?;
        let count = arguments.len();
        let arguments = BTreeMap::from_iter(arguments);
        if arguments.len() == count { Ok((function, arguments)) } else { Err("an argument is given twice".into()) }
    }

    fn value(&mut self, depth: usize) -> Result<Value, String> {
        if depth < MAX_LIST_DEPTH && self.take("[") {
            return self.sequence("]", |reader| reader.value(depth + 1)).map(Value::List);
        }
        let is_raw = self.take("r");
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.take(quote));
        let quote = quote.ok_or_else(|| self.unexpected("a string or a list"))?;
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        while !chars.as_str().starts_with(quote) {
            match chars.next().filter(|&c| c != '\n' || quote.len() > 1).ok_or("a string is not closed")? {
                '\\' if is_raw => text.extend(['\\'].into_iter().chain(chars.next())),
                '\\' => text.push(unescape(&mut chars).ok_or("a string has a backslash that starts no escape")?),
                c => text.push(c),
            }
        }
        self.rest = &chars.as_str()[quote.len()..];
        Ok(Value::Text(text))
    }

    fn sequence<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") {
                return self.expect(close).map(|()| items);
            }
        }
        Ok(items)
    }

    fn name(&mut self) -> Result<&'a str, String> {
        let length =
            self.skip_blanks().find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let name;
        (name, self.rest) = self.rest.split_at(length);
        if name.is_empty() { Err(self.unexpected("a name")) } else { Ok(name) }
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    fn take(&mut self, token: &str) -> bool {
        self.skip_blanks().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest.lines().next() {
            Some(found) => format!("expected {wanted}, but found `{found:.40}`"),
            None => format!("expected {wanted}, but the file ends"),
        }
    }

    fn skip_blanks(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest).trim_start();
        }
        self.rest
    }
}

fn unescape(chars: &mut std::str::Chars<'_>) -> Option<char> {
    Some(match chars.next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'b' => '\u{8}',
        'f' => '\u{c}',
        'u' => char::from_u32(u32::from_str_radix(&chars.take(4).collect::<String>(), 16).ok()?)?,
        c @ ('\\' | '"' | '\'') => c,
        _ => return None,
    })
}
