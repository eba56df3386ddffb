//! The secret that opens a listener, and the file that it is kept in.

use std::{
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    str::FromStr,
};

use ring::{
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};
use secrecy::{ExposeSecret, SecretString};

const MIN_LENGTH: usize = 16;

#[derive(Debug, Clone)]
pub struct Token(SecretString);

/// The SHA-256 of a token, which is all that a listener has to know.
#[derive(Debug, Clone, PartialEq)]
pub struct TokenDigest(String);

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("cannot use the token file {path}: {source}")]
    File { path: PathBuf, source: io::Error },
    #[error("a token must be one word of at least {MIN_LENGTH} ASCII characters; `openssl rand -hex 32` makes one")]
    Malformed,
    #[error("other users can read the token in {0}; delete the file to get a new one")]
    Exposed(PathBuf),
    #[error("a token's SHA-256 is 64 hexadecimal digits")]
    Digest,
    #[error("the system gave no random numbers")]
    NoRandomness,
}

impl Token {
    pub fn random() -> Result<Self, TokenError> {
        let bytes: [u8; 32] = generate(&SystemRandom::new()).map_err(|_| TokenError::NoRandomness)?.expose();
        Ok(Self(hex(&bytes).into()))
    }

    pub fn read(path: &Path) -> Result<Self, TokenError> {
        let unusable = |source| TokenError::File { path: path.into(), source };
        let text = fs::read_to_string(path).map_err(unusable)?;
        text.parse().map_err(|error| unusable(io::Error::other(error)))
    }

    /// The token in `path`. If there is none yet, one is made that only this user can read.
    pub fn stored(path: &Path) -> Result<Self, TokenError> {
        let unusable = |source| TokenError::File { path: path.into(), source };
        if !path.exists() {
            Self::random()?.write_unless_there(path).map_err(unusable)?;
        }
        match fs::metadata(path).map_err(unusable)?.permissions().mode() & 0o077 {
            0 => Self::read(path),
            _ => Err(TokenError::Exposed(path.into())),
        }
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Of two servers that start at once, both end up with the first one's.
    fn write_unless_there(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", self.expose())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => Ok(()),
        }
    }
}

impl FromStr for Token {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let word = text.trim_start_matches('\u{feff}').trim();
        let is_usable = word.len() >= MIN_LENGTH && word.bytes().all(|byte| byte.is_ascii_graphic());
        if is_usable { Ok(Self(word.into())) } else { Err(TokenError::Malformed) }
    }
}

impl TokenDigest {
    pub(super) fn of(token: &str) -> Self {
        Self(hex(digest(&SHA256, token.as_bytes()).as_ref()))
    }
}

impl From<Token> for TokenDigest {
    fn from(token: Token) -> Self {
        Self::of(token.expose())
    }
}

impl FromStr for TokenDigest {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let digits = text.trim().to_ascii_lowercase();
        let is_digest = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_digest { Ok(Self(digits)) } else { Err(TokenError::Digest) }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
