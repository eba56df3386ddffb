//! `fs/createUniqueDirectory`: a new folder under the name that is asked for, or else under one like it.

use std::{
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use latigo_core::sandbox::real_path;
use latigo_protocol::{FsCreateUniqueDirectoryParams, FsCreateUniqueDirectoryResponse, ItemId};
use latigo_tools::files::locate;
use rustix::{fs::Mode, io::Errno};

use super::{
    Call, Serve, Served,
    files::{bad_input, on},
    invalid,
};

const MAX_SUBDIRECTORIES: usize = 16;
const NUMBERED_NAMES: usize = 100;

impl Serve for FsCreateUniqueDirectoryParams {
    async fn serve(self, _: &mut Call) -> Served<Self> {
        let is_name = |name: &String| Path::new(name).file_name() == Some(name.as_ref());
        if self.subdirectories.len() > MAX_SUBDIRECTORIES || !self.subdirectories.iter().all(is_name) {
            return Err(invalid("subdirectories must be at most 16 plain names"));
        }
        on(self.path, move |wanted| {
            let trusted = self.resolve_symlinks_through.as_deref().unwrap_or(Path::new("/"));
            let rest = wanted
                .strip_prefix(trusted)
                .map_err(|_| bad_input("resolveSymlinksThrough is not one of its ancestors"))?;
            if rest.file_name().is_none() || rest.components().any(|part| part == Component::ParentDir) {
                return Err(bad_input("it must end in a name, and hold no `..`"));
            }
            let path = claim_folder(&real_path(trusted)?.join(rest))?;
            let subdirectories_created =
                self.subdirectories.iter().all(|name| make_folder(&path.join(name)).unwrap_or(false));
            Ok(FsCreateUniqueDirectoryResponse { path, subdirectories_created })
        })
        .await
    }
}

/// Makes a folder without following any symlink. Returns false if the name is taken.
fn make_folder(path: &Path) -> io::Result<bool> {
    let (parent, name) = locate(path)?;
    match rustix::fs::mkdirat(parent, name, Mode::from(0o777)) {
        Err(Errno::EXIST) => Ok(false),
        made => Ok(made.map(|()| true)?),
    }
}

fn claim_folder(wanted: &Path) -> io::Result<PathBuf> {
    let missing: Vec<&Path> =
        wanted.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err()).collect();
    missing.into_iter().rev().try_for_each(|folder| make_folder(folder).map(drop))?;
    let suffixes = (2..=NUMBERED_NAMES).map(|number| format!("-{number}")).chain([format!("-{}", ItemId::generate())]);
    for suffix in [String::new()].into_iter().chain(suffixes) {
        let mut path = wanted.components().collect::<PathBuf>();
        path.as_mut_os_string().push(suffix);
        if make_folder(&path)? {
            return Ok(path);
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}
