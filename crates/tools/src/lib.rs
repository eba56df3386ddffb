//! What the agent works with. Nothing here knows of turns, clients or approvals: the core decides what may run.

pub mod files;
pub mod image;
pub mod patch;
pub mod rules;
pub mod search;
pub mod shell;
pub mod skills;
pub mod terminal;
pub mod undo;
