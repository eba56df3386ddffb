//! One task from a command line: the answer on stdout, progress on stderr, and an exit code that tells the truth.

mod answer_file;
mod args;
mod budget;
mod error;
mod follow;
mod input;
mod json;
mod place;
mod progress;
mod refusal;
mod review;
mod run;
mod sarif;
mod scene;
mod schema;
mod screen;

pub use self::{
    args::{Args, ReviewArgs},
    error::ExecError,
    follow::{Running, follow},
    progress::Progress,
    scene::Scene,
};
