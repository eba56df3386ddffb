//! What the client does to each turn.

use std::time::Duration;

use fastrand::Rng;

const KILL_EVERY: usize = 25;
const STORM_EVERY: usize = 1000;
/// So many turns in a row print a lot while the client does not read, which is more than the server will queue.
const STORM_TURNS: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum Mischief {
    Interrupt,
    Steer,
    /// Unsubscribes, and comes back after this long.
    Leave(Duration),
    StopReading(Duration),
    KillServer,
}

pub(super) struct Plan {
    pub(super) number: usize,
    pub(super) mischief: Option<Mischief>,
    /// How many of the thread's events come before the mischief.
    pub(super) fuse: usize,
    /// How the client comes back after it has left or the server has died. Otherwise it resumes.
    pub(super) catches_up: bool,
    pub(super) unsubscribes_afterwards: bool,
}

impl Plan {
    pub(super) fn new(seed: u64, number: usize, may_kill: bool) -> Self {
        let mut random = dice(seed, ("plan", number));
        let mut fuse = random.usize(..16);
        let mischief = match random.u32(..100) {
            _ if number % STORM_EVERY == STORM_EVERY - 1 => {
                fuse = 0;
                Some(Mischief::StopReading(Duration::from_secs(2)))
            }
            _ if may_kill && number.is_multiple_of(KILL_EVERY) => Some(Mischief::KillServer),
            0..10 => Some(Mischief::Interrupt),
            10..20 => Some(Mischief::Steer),
            20..30 => Some(Mischief::Leave(Duration::from_millis(random.u64(..40)))),
            30 => Some(Mischief::StopReading(Duration::from_millis(random.u64(..300)))),
            _ => None,
        };
        Self { number, mischief, fuse, catches_up: random.bool(), unsubscribes_afterwards: random.u32(..10) == 0 }
    }
}

pub(super) fn is_in_storm(number: usize) -> bool {
    number % STORM_EVERY >= STORM_EVERY - STORM_TURNS
}

/// The same numbers for the same seed and subject, whatever has been drawn elsewhere.
pub(super) fn dice(seed: u64, subject: impl std::hash::Hash) -> Rng {
    Rng::with_seed(super::witness::digest(&(seed, subject)))
}
