//! A small run of `cargo xtask soak`.

use std::time::Duration;

use latigo_testkit::Soak;

#[test]
fn a_short_soak_breaks_no_promise() {
    let report =
        Soak { turns: 150, threads: 12, seed: 1, rest: Duration::ZERO }.run(env!("CARGO_BIN_EXE_latigo").as_ref());
    assert!(report.breaches.is_empty(), "{:#?}\n{report}", report.breaches);
    for what in ["Servers killed", "Approvals", "Turns with a model fault", "Items: commandExecution"] {
        assert!(report.counts.get(what).is_some_and(|count| *count > 0), "{what} is missing:\n{report}");
    }
}
