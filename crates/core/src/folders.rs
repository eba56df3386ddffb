//! The home, and the folders in it that commands are let into.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use latigo_config::Host;
use latigo_protocol::ThreadId;
use latigo_tools::patch::PROGRAM_NAMES;

use crate::Harness;

const KEEP_UNUSED_CACHE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

impl Harness {
    /// A folder with the patch program under the names that models know. It is made when it is first needed.
    pub(crate) fn helper_folder(&self) -> Option<&Path> {
        let make = || {
            let made = link_helpers(self.host(), self.host().patch_program.as_ref()?);
            made.inspect_err(|error| tracing::warn!(%error, "apply_patch will not be on the PATH")).ok()
        };
        self.0.helper_folder.get_or_init(make).as_deref()
    }
}

fn link_helpers(host: &Host, program: &Path) -> io::Result<PathBuf> {
    let folder = folder_for(host, "bin", program);
    create(&folder)?;
    for name in PROGRAM_NAMES {
        match symlink(program, folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(folder)
}

pub(crate) fn long_outputs(host: &Host, thread: ThreadId) -> PathBuf {
    host.state_dir().join("output").join(thread.to_string())
}

/// A folder for build caches. Each workspace has its own, so that one project cannot poison another's.
pub(crate) fn build_cache(host: &Host, cwd: &Path) -> io::Result<PathBuf> {
    let folder = folder_for(host, "cache", cwd);
    if !folder.exists() {
        drop_unused_caches(&host.state_dir().join("cache"));
        create(&folder)?;
    }
    File::open(&folder)?.set_modified(SystemTime::now())?;
    folder.canonicalize()
}

fn drop_unused_caches(caches: &Path) {
    let is_unused = |path: &PathBuf| {
        let used = path.symlink_metadata().and_then(|metadata| metadata.modified());
        used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEEP_UNUSED_CACHE))
    };
    let all = fs::read_dir(caches).into_iter().flatten().flatten().map(|entry| entry.path());
    let unused: Vec<_> = all.filter(is_unused).collect();
    if unused.is_empty() {
        return;
    }
    // Each is moved away first: the process may end before it is gone, and no build should find half a cache.
    let remove = |cache: &PathBuf| {
        let moved = cache.with_extension("old");
        fs::rename(cache, &moved).and_then(|()| fs::remove_dir_all(moved)).ok();
    };
    std::thread::Builder::new().spawn(move || unused.iter().for_each(remove)).ok();
}

/// A folder of Latigo's own that belongs to one path.
fn folder_for(host: &Host, kind: &str, path: &Path) -> PathBuf {
    host.state_dir().join(kind).join(&blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..16])
}

fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Whether `folder` is the user's home or lies above it.
pub(crate) fn holds_home(folder: &Path, host: &Host) -> bool {
    let home = host.user_home().and_then(|home| home.canonicalize().ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}
