//! Whether a folder on the server is in a git repository.

use std::path::{Path, PathBuf};

use futures::future::try_join_all;
use latigo_protocol::FsGetMetadataParams;

use crate::{Client, Error};

impl Client {
    /// Whether `folder`, on the server's machine, is in a git repository. An empty `.git` folder makes none.
    pub async fn is_in_repository(&self, folder: &Path) -> Result<bool, Error> {
        let signs = folder.ancestors().flat_map(|root| [root.join(".git/HEAD"), root.join(".git")]);
        Ok(try_join_all(signs.map(|path| self.has_file(path))).await?.contains(&true))
    }

    async fn has_file(&self, path: PathBuf) -> Result<bool, Error> {
        let Ok(path) = path.try_into() else { return Ok(false) };
        match self.request(FsGetMetadataParams { path }).await {
            Err(Error::Refused { .. }) => Ok(false),
            found => Ok(found?.is_file),
        }
    }
}
