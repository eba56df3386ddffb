//! Reading YAML that comes with a repository, in bounded time and memory.

use serde::de::DeserializeOwned;

/// The parser's time grows with the square of the depth, which cannot be more than this count.
const MAX_BRACKETS: usize = 256;

/// `T` must hold no free-form value: aliases can make one of any size from a few lines.
pub(super) fn read<T: DeserializeOwned>(text: &str) -> Option<T> {
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return None;
    }
    yaml_serde::from_str(text).ok()
}
