//! A turn's events in words for a person, and text that is safe for a terminal. Servers and clients both use them.

mod activity;
mod live;
mod text;

pub use self::{
    activity::{Activity, change_title, permissions_title, retry_in, script_of, warning_in},
    live::LiveText,
    text::{in_full, on_one_line, printable},
};
