//! Changing keys in the text of a TOML file, and leaving the rest as its author wrote it.

use latigo_protocol::{ConfigEdit, MergeStrategy};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use crate::{BadValue, ConfigError, TextFile, fault::error_at, overrides::key_path, report::REDACTED};

/// A key owns the comments above it, and they would go with it. So a removed key first gets this value, and then
/// its line is cut from the text.
const REMOVED: &str = "\0removed";

pub(crate) fn edited(file: &TextFile, edits: &[ConfigEdit]) -> Result<String, ConfigError> {
    let mut document = file
        .text
        .parse::<DocumentMut>()
        .map_err(|error| error_at(file, error.span().map_or(0, |span| span.start), error.message()))?;
    for edit in edits {
        let key = key_path(&edit.key_path);
        let outcome = match key.iter().any(String::is_empty) {
            true => Err("a part of its name is empty"),
            false => apply(document.as_item_mut(), &key, &edit.value, edit.merge_strategy),
        };
        outcome.map_err(|problem| ConfigError::BadEdit(BadValue { key, problem: problem.into() }))?;
    }
    let removed = toml_edit::Value::from(REMOVED).to_string();
    Ok(document.to_string().split_inclusive('\n').filter(|line| !line.trim_end().ends_with(&removed)).collect())
}

fn apply(parent: &mut Item, key: &[String], value: &Value, strategy: MergeStrategy) -> Result<(), &'static str> {
    let has_lines = parent.is_table();
    let (Some(table), Some((name, rest))) = (parent.as_table_like_mut(), key.split_first()) else { return Ok(()) };
    if value.is_null() {
        match table.get_mut(name) {
            Some(inner) if !rest.is_empty() => apply(inner, rest, value, strategy)?,
            Some(Item::Value(old)) if has_lines => *old = REMOVED.into(),
            _ => drop(table.remove(name)),
        }
        return Ok(());
    }
    if rest.is_empty() && !value.is_object() {
        let mut new = toml_value(value)?;
        match table.get_mut(name) {
            Some(Item::Value(old)) => {
                *new.decor_mut() = old.decor().clone();
                *old = new;
            }
            _ => drop(table.insert(name, Item::Value(new))),
        }
        return Ok(());
    }

    match table.get_mut(name) {
        Some(inner) if inner.is_table_like() => {}
        // A table that takes the place of a value stays on its line, under its comments.
        Some(Item::Value(old)) => *old = toml_edit::InlineTable::new().into(),
        _ => {
            let mut inner = Table::new();
            inner.set_implicit(value.as_object().is_none_or(|fields| !fields.is_empty()) || !rest.is_empty());
            table.insert(name, Item::Table(inner));
        }
    }
    let Some(inner) = table.get_mut(name) else { return Ok(()) };
    let Some(fields) = value.as_object().filter(|_| rest.is_empty()) else {
        return apply(inner, rest, value, strategy);
    };
    // This table is one value, whose keys say which policy it is.
    let strategy = if name == "approval_policy" { MergeStrategy::Replace } else { strategy };
    if strategy == MergeStrategy::Replace {
        let old = inner.as_table_like().into_iter().flat_map(|table| table.iter()).map(|(name, _)| name.to_owned());
        for dropped in old.filter(|name| !fields.contains_key(name)).collect::<Vec<_>>() {
            apply(inner, &[dropped], &Value::Null, strategy)?;
        }
    }
    fields.iter().try_for_each(|(name, value)| apply(inner, std::slice::from_ref(name), value, strategy))
}

fn toml_value(value: &Value) -> Result<toml_edit::Value, &'static str> {
    Ok(match value {
        Value::Null => return Err("TOML has no null"),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => integer.into(),
            (_, Some(float)) if number.is_f64() => float.into(),
            _ => return Err("the number is too large for TOML"),
        },
        // A client that writes back what it read would replace a credential with its mask.
        Value::String(text) if text.contains(REDACTED) => return Err("the value is a mask from config/read"),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(toml_value).collect::<Result<_, _>>()?,
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| toml_value(value).map(|value| (name, value))).collect::<Result<_, _>>()?
        }
    })
}
