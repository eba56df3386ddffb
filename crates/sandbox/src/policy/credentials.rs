//! Where credentials are usually kept.

use std::path::{Path, PathBuf};

const IN_USER_HOME: [&str; 33] = [
    ".aws",
    ".azure",
    ".bash_history",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/google-chrome",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".latigo",
    ".local/share/keyrings",
    ".mozilla",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".zsh_history",
    "Library/Keychains",
];

const IN_SYSTEM: [&str; 4] = ["/etc/gshadow", "/etc/shadow", "/etc/ssl/private", "/run/secrets"];

pub(super) fn stores(user_home: Option<&Path>) -> Vec<PathBuf> {
    let home = user_home.and_then(|home| home.canonicalize().ok());
    let personal = home.iter().flat_map(|home| IN_USER_HOME.map(|name| home.join(name)));
    personal.chain(IN_SYSTEM.map(PathBuf::from)).collect()
}
