//! Finding tools by the words in their names and descriptions.

use std::collections::HashSet;

/// A word of a name counts this many times as much as one of a description.
const NAME_WEIGHT: f64 = 3.0;

/// The words of one tool.
pub(super) struct Keywords {
    of_name: HashSet<String>,
    of_description: HashSet<String>,
}

impl Keywords {
    pub(super) fn new(name: &str, description: &str) -> Self {
        Self { of_name: words(name), of_description: words(description) }
    }

    fn weight(&self, word: &str) -> f64 {
        if self.of_name.contains(word) { NAME_WEIGHT } else { f64::from(self.of_description.contains(word)) }
    }
}

/// The places of the tools that match, best first. A word counts for more the fewer tools have it.
pub(super) fn rank(query: &str, tools: &[&Keywords]) -> Vec<usize> {
    let mut scores = vec![0.0; tools.len()];
    for word in words(query) {
        let having = tools.iter().filter(|tool| tool.weight(&word) > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / having.max(1) as f64).ln();
        scores.iter_mut().zip(tools).for_each(|(score, tool)| *score += rarity * tool.weight(&word));
    }
    let mut places: Vec<usize> = (0..tools.len()).filter(|&place| scores[place] > 0.0).collect();
    places.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(tools[a].of_name.len().cmp(&tools[b].of_name.len())));
    places
}

/// In lower case and without a plural's ending, split at punctuation and at the humps of `camelCase`.
fn words(text: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let singular = |word: &str| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word.trim_end_matches('s').trim_end_matches('e').into(),
    };
    spaced.to_lowercase().split(|c: char| !c.is_alphanumeric()).map(singular).filter(|word| !word.is_empty()).collect()
}
