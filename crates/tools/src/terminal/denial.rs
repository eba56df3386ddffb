//! Telling from a command's output that it ran into the sandbox.

/// What programs say when they run into the sandbox, in lower case.
const FILE_DENIALS: [&str; 7] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "device or resource busy",
    "erofs",
    "eacces",
    "eperm",
];
const NETWORK_DENIALS: [&str; 9] = [
    "network is unreachable",
    "could not resolve",
    "name resolution",
    "name or service not known",
    "failed to lookup address",
    "connection refused",
    "couldn't connect",
    "eai_again",
    "enetunreach",
];

/// What a command was probably kept from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Denial {
    Files,
    Network,
}

impl Denial {
    pub fn shown_by(output: &str, exit_code: Option<i32>, has_network: bool) -> Option<Self> {
        // A pipeline hides the failure of all but its last command, so the surest sign counts even after success.
        if exit_code.unwrap_or(0) == 0 {
            return output.contains(": Read-only file system").then_some(Self::Files);
        }
        let output = output.to_lowercase();
        let shows = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
        if !has_network && shows(&NETWORK_DENIALS) {
            Some(Self::Network)
        } else {
            shows(&FILE_DENIALS).then_some(Self::Files)
        }
    }
}
