//! One source of settings, checked on its own so that a fault can be traced to its file and line.

use std::fmt;

use latigo_protocol::{ConfigLayerMetadata, ConfigLayerSource};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};

use crate::{
    ConfigError, Keys, TextFile,
    fault::{error_at, in_plain_words, line_at},
};

pub(crate) type Tree = Map<String, Value>;
/// The names that lead to a key, outermost first.
pub(crate) type KeyPath = Vec<String>;

#[derive(Debug)]
pub(crate) struct Layer {
    pub(crate) source: ConfigLayerSource,
    pub(crate) tree: Tree,
    /// The keys that no setting reads.
    pub(crate) ignored: Vec<KeyPath>,
    file: Option<TextFile>,
}

impl Layer {
    /// A layer whose values are checked elsewhere.
    pub(crate) fn of_tree(source: ConfigLayerSource, tree: Tree) -> Self {
        Self { source, tree, ignored: Vec::new(), file: None }
    }

    pub(crate) fn of_flags(tree: Tree) -> Result<Self, ConfigError> {
        let ignored = read_keys(&tree)?.1;
        Ok(Self { source: ConfigLayerSource::SessionFlags, tree, ignored, file: None })
    }

    pub(crate) fn of_file(source: ConfigLayerSource, file: Option<TextFile>) -> Result<Self, ConfigError> {
        let Some(file) = file else { return Ok(Self::of_tree(source, Tree::new())) };
        let tree: Tree = toml::from_str(&file.text)
            .map_err(|error| error_at(&file, error.span().map_or(0, |span| span.start), error.message()))?;
        match read_keys(&tree) {
            Ok((_, ignored)) => Ok(Self { source, tree, ignored, file: Some(file) }),
            Err(BadValue { key, problem }) => Err(error_at(&file, offset_of(&file.text, &key), &problem)),
        }
    }

    /// Comments and layout do not count.
    pub(crate) fn version(&self) -> String {
        format!("blake3:{}", blake3::hash(Value::from(self.tree.clone()).to_string().as_bytes()))
    }

    pub(crate) fn metadata(&self) -> ConfigLayerMetadata {
        ConfigLayerMetadata { name: self.source.clone(), version: self.version() }
    }

    /// Where `key` is set, for a message.
    pub(crate) fn place_of(&self, key: &[String]) -> String {
        match &self.file {
            Some(file) => format!("{}:{}", file.path.display(), line_at(&file.text, offset_of(&file.text, key))),
            None => self.to_string(),
        }
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            ConfigLayerSource::User { profile: Some(name), .. } => write!(f, "the profile `{name}`"),
            ConfigLayerSource::User { file, .. } => file.display().fmt(f),
            ConfigLayerSource::Project { dot_codex_folder } => dot_codex_folder.display().fmt(f),
            ConfigLayerSource::SessionFlags => f.write_str("the command line"),
        }
    }
}

/// A value that does not fit its key.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", key.join("."))]
pub struct BadValue {
    pub key: KeyPath,
    pub problem: String,
}

/// The settings in `tree`, and the keys in it that are none.
pub(crate) fn read_keys(tree: &Tree) -> Result<(Keys, Vec<KeyPath>), BadValue> {
    let mut ignored = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| ignored.push(names(&path));
    let keys =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(tree, &mut note)).map_err(|error| {
            let key = error.path().iter().map_while(|segment| match segment {
                Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Unknown => None,
            });
            BadValue { key: key.collect(), problem: in_plain_words(&error.inner().to_string()) }
        })?;
    Ok((keys, ignored))
}

pub(crate) fn names(path: &serde_ignored::Path<'_>) -> KeyPath {
    use serde_ignored::Path;
    match path {
        Path::Root => Vec::new(),
        Path::Map { parent, key } => [names(parent), vec![key.clone()]].concat(),
        Path::Seq { parent, index } => [names(parent), vec![index.to_string()]].concat(),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => names(parent),
    }
}

pub(crate) fn lookup<'a>(tree: &'a Tree, key: &[String]) -> Option<&'a Value> {
    let (first, rest) = key.split_first()?;
    rest.iter().try_fold(tree.get(first)?, |value, name| value.get(name))
}

/// Where the value of `key` starts, or that of the nearest table around it.
fn offset_of(text: &str, key: &[String]) -> usize {
    let Ok(root) = DeTable::parse(text) else { return 0 };
    let root = DeValue::Table(root.into_inner());
    let (mut value, mut offset) = (&root, 0);
    for name in key {
        let Some(inner) = value.get(name.as_str()).or_else(|| value.get(name.parse::<usize>().ok()?)) else { break };
        (value, offset) = (inner.get_ref(), inner.span().start);
    }
    offset
}
