//! Styled text, and how it is fitted to a width.
//!
//! The only colours are the terminal's own cyan, green, red and magenta, on its own background. Those can be read in
//! light and dark themes alike, and nothing is told by colour alone.

pub(crate) mod amounts;
pub(crate) mod diff;
mod highlight;
pub(crate) mod markdown;
mod para;
mod table;
mod view;
mod wrap;

pub(crate) use ratatui_core::{
    style::{Style, Stylize},
    text::{Line, Span},
};

pub(crate) use self::{
    highlight::Highlighter,
    para::{Fit, Para, columns, indented},
    view::{Size, View},
    wrap::{TAB, width_of, wrap},
};
