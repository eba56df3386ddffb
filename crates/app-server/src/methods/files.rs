//! The client's own access to files. It acts for the user, so no sandbox applies.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
    sync::Arc,
};

use latigo_core::sandbox::real_path;
use latigo_protocol::*;

use super::{Call, Failure, Serve, Served, invalid};

/// As base64 this is the longest message that the server itself would take.
const MAX_READ_BYTES: u64 = 48 << 20;

/// Runs `work` where it may block, and names `path` in its error.
pub(super) async fn on<T: Send + 'static>(
    path: AbsolutePath,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let named =
        move || work(&path).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())));
    Ok(tokio::task::spawn_blocking(named).await.map_err(io::Error::from)??)
}

pub(super) fn bad_input(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, why)
}

impl Call {
    /// Closing any descriptor of a file drops this process's locks on it, and SQLite depends on those.
    fn keep_out_of_store(&self, path: &Path) -> Result<(), Failure> {
        let Ok(path) = real_path(path) else { return Ok(()) };
        let mut folders = self.harness().database_folders().filter_map(|folder| folder.canonicalize().ok());
        if folders.any(|folder| path.starts_with(&folder) || folder.starts_with(&path)) {
            return Err(invalid(format_args!("{} overlaps a database that is in use", path.display())));
        }
        Ok(())
    }
}

impl Serve for FuzzyFileSearchParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let search = Arc::clone(&call.connection.file_search);
        let files = tokio::task::spawn_blocking(move || search.search(&self.query, &self.roots))
            .await
            .map_err(io::Error::from)??;
        Ok(FuzzyFileSearchResponse { files })
    }
}

impl Serve for FsReadFileParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.keep_out_of_store(&self.path)?;
        on(self.path, |path| {
            let (entry, mut bytes) = (fs::metadata(path)?, Vec::new());
            if !entry.is_file() || entry.len() > MAX_READ_BYTES {
                return Err(bad_input("only a regular file of at most 48 MiB can be read"));
            }
            File::open(path)?.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
            Ok(FsReadFileResponse { data_base64: Base64(bytes) })
        })
        .await
    }
}

impl Serve for FsWriteFileParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.keep_out_of_store(&self.path)?;
        on(self.path, move |path| latigo_tools::files::write(&real_path(path)?, &self.data_base64.0).map(|()| Empty {}))
            .await
    }
}

impl Serve for FsCreateDirectoryParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        on(self.path, move |path| {
            fs::DirBuilder::new().recursive(self.recursive.unwrap_or(true)).create(path).map(|()| Empty {})
        })
        .await
    }
}

impl Serve for FsGetMetadataParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        on(self.path, |path| {
            let link = fs::symlink_metadata(path)?;
            let entry = fs::metadata(path).unwrap_or_else(|_| link.clone());
            Ok(FsGetMetadataResponse {
                is_directory: entry.is_dir(),
                is_file: entry.is_file(),
                is_symlink: link.is_symlink(),
                size_bytes: entry.len(),
                created_at_ms: entry.created().map_or(0, unix_millis),
                modified_at_ms: entry.modified().map_or(0, unix_millis),
            })
        })
        .await
    }
}

impl Serve for FsReadDirectoryParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        on(self.path, |path| {
            let describe = |entry: fs::DirEntry| {
                let kind = fs::metadata(entry.path()).ok();
                let (is_directory, is_file) = kind.map_or((false, false), |kind| (kind.is_dir(), kind.is_file()));
                DirectoryEntry { file_name: entry.file_name().to_string_lossy().into(), is_directory, is_file }
            };
            let mut entries = fs::read_dir(path)?.map(|entry| entry.map(describe)).collect::<io::Result<Vec<_>>>()?;
            entries.sort_by(|a, b| a.file_name.cmp(&b.file_name));
            Ok(FsReadDirectoryResponse { entries })
        })
        .await
    }
}

impl Serve for FsRemoveParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        if !self.path.is_symlink() {
            call.keep_out_of_store(&self.path)?;
        }
        on(self.path, move |path| {
            let removed = fs::symlink_metadata(path).and_then(|entry| match entry.is_dir() {
                true if self.recursive.unwrap_or(true) => fs::remove_dir_all(path),
                true => fs::remove_dir(path),
                false => fs::remove_file(path),
            });
            match removed {
                Err(error) if error.kind() == ErrorKind::NotFound && self.force.unwrap_or(true) => Ok(Empty {}),
                removed => removed.map(|()| Empty {}),
            }
        })
        .await
    }
}

impl Serve for FsCopyParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.keep_out_of_store(&self.source_path)?;
        call.keep_out_of_store(&self.destination_path)?;
        on(self.source_path, move |source| {
            let entry = fs::symlink_metadata(source)?;
            if entry.is_dir() && !self.recursive {
                return Err(bad_input("it is a folder, so recursive must be true"));
            }
            if entry.is_dir() && real_path(&self.destination_path)?.starts_with(source.canonicalize()?) {
                return Err(bad_input("a folder cannot be copied into itself"));
            }
            copy(source, &self.destination_path).map(|()| Empty {})
        })
        .await
    }
}

fn copy(source: &Path, destination: &Path) -> io::Result<()> {
    let entry = fs::symlink_metadata(source)?;
    if entry.is_symlink() {
        symlink(fs::read_link(source)?, destination)
    } else if entry.is_dir() {
        fs::create_dir_all(destination)?;
        fs::read_dir(source)?
            .try_for_each(|child| child.and_then(|child| copy(&child.path(), &destination.join(child.file_name()))))
    } else if !entry.is_file() {
        Err(bad_input("only files, folders and symlinks can be copied"))
    } else if fs::metadata(destination).is_ok_and(|other| (other.dev(), other.ino()) == (entry.dev(), entry.ino())) {
        Err(bad_input("a file cannot be copied onto itself"))
    } else {
        fs::copy(source, destination).map(drop)
    }
}
