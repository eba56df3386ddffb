//! The `latigo` binary as its users meet it: real processes, a real sandbox and a real database.

mod turn;

use latigo_testkit::World;

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_latigo"))
}
