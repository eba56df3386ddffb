//! Mutations of whole lines and JSON values. Changes of single bytes seldom leave a document that parses.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::Target;

impl Target {
    /// `None` leaves this mutation to libFuzzer.
    pub fn mutate(&self, input: &[u8], seed: u32) -> Option<Vec<u8>> {
        let rng = &mut Rng::with_seed(seed.into());
        let mut lines: Vec<String> = str::from_utf8(input).ok()?.lines().map(Into::into).collect();
        let examples: Vec<&str> = self.example.lines().collect();
        let example = *rng.choice(&examples)?;
        if lines.is_empty() || rng.u8(..32) == 0 {
            return Some(if rng.bool() { self.example } else { example }.into());
        }
        let at = rng.usize(..lines.len());
        match rng.u8(..8) {
            0 => lines.insert(at, example.into()),
            1 => drop(lines.remove(at)),
            2..5 => lines[at] = with_other_value(&lines[at], example, rng)?,
            _ => return None,
        }
        Some(lines.join("\n").into())
    }
}

/// The JSON of `line`, with one value replaced by an odd one or by a part of `donor`.
fn with_other_value(line: &str, donor: &str, rng: &mut Rng) -> Option<String> {
    let (mut root, mut donor): (Value, Value) = serde_json::from_str(line).ok().zip(donor.parse().ok())?;
    let odd = [json!(null), json!(""), json!(" "), json!([]), json!({}), json!(true), json!(-1), json!(u64::MAX)];
    *some_part(&mut root, rng) = if rng.bool() { rng.choice(odd)? } else { some_part(&mut donor, rng).take() };
    Some(root.to_string())
}

fn some_part<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|members| members.len())).unwrap_or(0);
    if count == 0 || rng.u8(..8) == 0 {
        return value;
    }
    let index = rng.usize(..count);
    match value {
        Value::Object(members) => some_part(members.values_mut().nth(index).unwrap(), rng),
        list => some_part(&mut list[index], rng),
    }
}
