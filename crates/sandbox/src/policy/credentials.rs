//! Where credentials are usually kept.

use std::path::{Path, PathBuf};

const IN_USER_HOME: &[&str] = &[
    ".aws",
    ".azure",
    ".bash_history",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/containers/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/github-copilot",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/microsoft-edge",
    ".config/rclone",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".latigo",
    ".local/share/fish/fish_history",
    ".local/share/keyrings",
    ".mozilla",
    ".my.cnf",
    ".mysql_history",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".psql_history",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".zsh_history",
    "Library/Application Support/BraveSoftware",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Microsoft Edge",
    "Library/Cookies",
    "Library/Keychains",
];

const IN_SYSTEM: [&str; 4] = ["/etc/gshadow", "/etc/shadow", "/etc/ssl/private", "/run/secrets"];

pub(super) fn stores(user_home: Option<&Path>) -> Vec<PathBuf> {
    let home = user_home.and_then(|home| home.canonicalize().ok());
    let personal = home.iter().flat_map(|home| IN_USER_HOME.iter().map(|name| home.join(name)));
    personal.chain(IN_SYSTEM.map(PathBuf::from)).collect()
}
