//! The manual's tables of methods. They are the one list of Codex's methods, and this sorts each into its column.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::compatibility::by_method;

const TABLES: [(&str, &str); 3] = [
    ("### Client requests\n\n", "ClientRequest"),
    ("### Server requests\n\n", "ServerRequest"),
    ("### Notifications\n\n", "ServerNotification"),
];
/// Follows a method that Latigo has and Codex does not.
const EXTRA: &str = "†";

pub(super) fn refreshed(manual: &str, schema: &Value) -> Result<String, String> {
    let mut manual = manual.to_owned();
    for (heading, kind) in TABLES {
        let start = manual.find(heading).ok_or(format!("the manual has no {}", heading.trim()))? + heading.len();
        let end = manual[start..].find("\n#").map_or(manual.len(), |length| start + length);
        let table = table(&codex_methods(&manual[start..end]), &by_method(schema, kind).into_keys().collect());
        manual.replace_range(start..end, &table);
    }
    Ok(manual)
}

fn codex_methods(table: &str) -> BTreeSet<&str> {
    let pieces: Vec<&str> = table.split('`').skip(1).collect();
    pieces.chunks_exact(2).filter(|pair| !pair[1].starts_with(EXTRA)).map(|pair| pair[0]).collect()
}

fn table(codex: &BTreeSet<&str>, served: &BTreeSet<&str>) -> String {
    let all = codex | served;
    let mut rows = BTreeMap::<_, [Vec<String>; 2]>::new();
    for method in &all {
        let family = method.split('/').next();
        let is_shared = all.iter().filter(|other| other.split('/').next() == family).count() > 2;
        let mark = if codex.contains(method) { "" } else { EXTRA };
        let row = rows.entry((!is_shared, family.filter(|_| is_shared).unwrap_or("others"))).or_default();
        row[usize::from(!served.contains(method))].push(format!("`{method}`{mark}"));
    }
    let row = |((_, family), [yes, no]): (&(bool, &str), &[Vec<String>; 2])| {
        format!("| {family} | {} | {} |\n", yes.join(", "), no.join(", "))
    };
    let (rows, count) = (rows.iter().map(row).collect::<String>(), codex.intersection(served).count());
    format!("| | Served: {count} of {} | Not served |\n|---|---|---|\n{rows}", codex.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_moves_to_the_column_that_is_true_and_our_own_never_count_as_codexs() {
        let before = "| a | `a/old`, `a/ours`† | `a/new`, `a/never` |\n| others | | `b` |\n";
        let after = table(&codex_methods(before), &["a/new", "latigo/x"].into());
        let rows = ["| a | `a/new` | `a/never`, `a/old` |", "| others | `latigo/x`† | `b` |"];
        assert!(after.starts_with("| | Served: 1 of 4 |"));
        assert_eq!(after.lines().skip(2).collect::<Vec<_>>(), rows);
    }
}
