//! A dialog's title, and what the user must read to answer it. None of that is ever cut off.

use crate::text::{Para, Size, Stylize, View, amounts::count};

pub(super) struct Heading {
    pub(super) title: String,
    pub(super) body: Vec<Para>,
}

impl Heading {
    pub(super) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), body: Vec::new() }
    }

    /// Gives up the body if there is no room for it above `reserved` rows, and points to it instead.
    pub(super) fn overflow(&mut self, size: Size, reserved: usize) -> Vec<Para> {
        let rows = self.view(size.width).rows.len();
        if rows + reserved <= size.height || self.body.is_empty() {
            return Vec::new();
        }
        let lines =
            count(self.body.iter().map(|para| para.rows(size.width.saturating_sub(2).max(1)).len()).sum(), "line");
        let whole = [Para::default()].into_iter().chain(self.paras()).collect();
        self.title += &format!(" (Read all {lines} above.)");
        self.body.clear();
        whole
    }

    pub(super) fn view(&self, width: usize) -> View {
        View { rows: self.paras().flat_map(|para| para.rows(width)).collect(), ..View::default() }
    }

    fn paras(&self) -> impl Iterator<Item = Para> {
        let title = Para::of(self.title.clone().bold()).after("? ".cyan().bold());
        let gap = (!self.body.is_empty()).then(Para::default);
        [title].into_iter().chain(self.body.iter().map(|para| para.clone().after("  "))).chain(gap)
    }
}
