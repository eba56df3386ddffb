//! Paged lists of threads, turns and items.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::{ItemId, ItemsView, ThreadId, ThreadItem, TurnId, scalar::or_default};

#[apply(wire!)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Continues after the last entry. Null on the last page.
    pub next_cursor: Option<String>,
    /// With the opposite direction, starts again at the first entry of this page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backwards_cursor: Option<String>,
}

impl<T> Page<T> {
    /// A list that fits on one page.
    pub fn whole(data: Vec<T>) -> Self {
        Self { data, next_cursor: None, backwards_cursor: None }
    }
}

#[apply(wire!)]
#[derive(Copy, Eq, Default)]
pub enum SortDirection {
    Asc,
    #[default]
    Desc,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadSortKey {
    #[default]
    CreatedAt,
    UpdatedAt,
    RecencyAt,
    SectionPosition,
}

#[apply(wire!)]
#[serde(untagged, expecting = "a folder or a list of folders")]
pub enum CwdFilter {
    One(PathBuf),
    Any(Vec<PathBuf>),
}

#[apply(wire!)]
#[derive(Default)]
#[serde(default)]
pub struct ThreadListParams {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub sort_key: Option<ThreadSortKey>,
    pub sort_direction: Option<SortDirection>,
    #[serde(deserialize_with = "or_default")]
    pub archived: bool,
    pub cwd: Option<CwdFilter>,
    /// Matches part of the name or preview, in any case.
    pub search_term: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub model_providers: Vec<String>,
    /// When empty, the interactive sources.
    #[serde(deserialize_with = "or_default")]
    pub source_kinds: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub originators: Vec<String>,
    pub included_thread_ids: Option<Vec<ThreadId>>,
    #[serde(deserialize_with = "or_default")]
    pub excluded_thread_ids: Vec<ThreadId>,
    pub section_id: Option<String>,
    pub project_id: Option<String>,
    pub parent_thread_id: Option<ThreadId>,
    pub ancestor_thread_id: Option<ThreadId>,
    pub attached_to_thread_id: Option<String>,
}

#[apply(wire!)]
pub struct ThreadLoadedListParams {
    pub cursor: Option<ThreadId>,
    pub limit: Option<u32>,
}

#[apply(wire!)]
pub struct ThreadTurnsListParams {
    pub thread_id: ThreadId,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
    pub sort_direction: Option<SortDirection>,
    pub items_view: Option<ItemsView>,
}

#[apply(wire!)]
pub struct ThreadItemsListParams {
    pub thread_id: ThreadId,
    pub turn_id: Option<TurnId>,
    pub cursor: Option<ItemsCursor>,
    pub limit: Option<u32>,
    pub sort_direction: Option<SortDirection>,
}

#[apply(wire!)]
#[serde(untagged, rename_all_fields = "camelCase", expecting = "a cursor or an item anchor")]
pub enum ItemsCursor {
    Opaque(String),
    /// Continues past this item.
    Anchor {
        item_id: ItemId,
    },
}

#[apply(wire!)]
pub struct ThreadItemEntry {
    pub turn_id: TurnId,
    pub item: ThreadItem,
}
