//! Numbers as people say them.

use std::time::{Duration, SystemTime};

use latigo_protocol::unix_millis;

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn tokens(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The server's clock may be ahead of ours.
pub(crate) fn since(unix_seconds: i64) -> Duration {
    Duration::from_secs((unix_millis(SystemTime::now()) / 1000).saturating_sub(unix_seconds).try_into().unwrap_or(0))
}

pub(crate) fn age(unix_seconds: i64) -> String {
    match since(unix_seconds).as_secs() as usize / 60 {
        0 => "just now".into(),
        minutes @ 1..60 => count(minutes, "minute") + " ago",
        minutes @ 60..1440 => count(minutes / 60, "hour") + " ago",
        minutes => count(minutes / 1440, "day") + " ago",
    }
}
