//! Undo: noticing what a turn changes in a workspace, and putting it back.
//!
//! A [`Tree`] takes snapshots of a workspace. A turn's [`Ledger`] compares them, and writes the changes to the
//! [`Vault`]. [`Reversal`] plays such changes backwards. Everything here blocks.

mod compare;
mod entry;
mod ignores;
mod ledger;
mod reversal;
mod scan;
mod tree;

pub use latigo_store::checkpoints::{Change, Set, SetId, Vault};

pub use self::{
    ledger::{Author, Ledger},
    reversal::Reversal,
    tree::{Limits, Tree},
};
