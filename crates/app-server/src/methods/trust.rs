//! `latigo trust`, for a client that shows the files and asks.

use latigo_core::config::{ProjectFolder, project_folders};
use latigo_protocol::*;

use super::{Call, Serve, Served, invalid};

impl Serve for TrustListParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let host = call.harness().host();
        // Trust is recorded by real path. A folder that is not there has no project settings.
        let cwd = host.expand(&self.cwd.unwrap_or_default(), &host.cwd).canonicalize();
        let folders = cwd.map(|cwd| project_folders(host, &cwd)).unwrap_or_default();
        // One with no files could not be read, and so cannot be trusted.
        let is_open = |folder: &&ProjectFolder| !folder.is_trusted(host) && folder.files().next().is_some();
        Ok(TrustListResponse { untrusted: folders.iter().filter(is_open).map(describe).collect() })
    }
}

impl Serve for TrustGrantParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let host = call.harness().host();
        let mut folders = project_folders(host, self.path.parent().unwrap_or(&self.path)).into_iter();
        let unchanged = folders.find(|folder| folder.path == self.path && folder.digest() == self.digest);
        let changed = || invalid(format_args!("{} has changed since it was listed", self.path.display()));
        unchanged.ok_or_else(changed)?.trust(host)?;
        Ok(Empty {})
    }
}

fn describe(folder: &ProjectFolder) -> UntrustedFolder {
    let files = folder.files().map(|file| UntrustedFile { path: file.path.clone(), text: file.text.clone() });
    UntrustedFolder { path: folder.path.clone(), files: files.collect(), digest: folder.digest() }
}
