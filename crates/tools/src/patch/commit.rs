//! Carrying out a plan, and undoing what was done if a step fails.
//!
//! Files are rewritten in place and moved by renaming, which keeps their mode, owner, attributes and hard links.

use std::{
    fs::File,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::fs::{AtFlags, Mode, OFlags};

use super::{
    PatchError,
    plan::{Content, MAX_FILE_BYTES, Plan, Step, on_disk},
};
use crate::files::{self, locate, overwrite};

/// Something that was done, with what it takes to undo it.
enum Done {
    MadeFolder(PathBuf),
    MadeFile(PathBuf),
    Rewrote {
        path: PathBuf,
        old: Arc<Vec<u8>>,
    },
    Renamed {
        from: PathBuf,
        to: PathBuf,
    },
    /// A removed file waits under another name until the whole patch is in.
    SetAside {
        from: PathBuf,
        to: PathBuf,
    },
}

impl Plan {
    pub fn commit(&self) -> Result<(), PatchError> {
        let mut journal = Journal(Vec::new());
        for step in &self.steps {
            let (path, outcome) = match step {
                Step::Write { path, old: Some(old), new } => (path, journal.rewrite(path, old, new)),
                Step::Write { path, old: None, new } => (path, journal.create(path, new).map(drop)),
                Step::Rename { from, to } => (to, journal.rename(from, to)),
                Step::Remove { path, old } => (path, journal.remove(path, old)),
            };
            if let Err(source) = outcome {
                return Err(match journal.roll_back() {
                    None => PatchError::RolledBack { path: path.clone(), source },
                    Some(stuck) => PatchError::HalfApplied { path: path.clone(), source, stuck },
                });
            }
        }
        for done in journal.0 {
            if let Done::SetAside { to, .. } = done {
                unlink(&to, AtFlags::empty()).ok();
            }
        }
        Ok(())
    }
}

struct Journal(Vec<Done>);

impl Journal {
    fn rewrite(&mut self, path: &Path, old: &Arc<Vec<u8>>, new: &[u8]) -> io::Result<()> {
        let mut file = files::open(path, OFlags::RDWR)?;
        expect_unchanged(files::read_open(&mut file, MAX_FILE_BYTES)? == **old)?;
        self.0.push(Done::Rewrote { path: path.into(), old: Arc::clone(old) });
        overwrite(&file, new)
    }

    fn create(&mut self, path: &Path, content: &[u8]) -> io::Result<File> {
        self.make_folders_for(path)?;
        let file = files::open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        self.0.push(Done::MadeFile(path.into()));
        overwrite(&file, content).map(|()| file)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.make_folders_for(to)?;
        if to.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        match rename(from, to) {
            Ok(()) => self.0.push(Done::Renamed { from: from.into(), to: to.into() }),
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let mut source = files::open(from, OFlags::RDONLY)?;
                let copy = self.create(to, &files::read_open(&mut source, MAX_FILE_BYTES)?)?;
                copy.set_permissions(source.metadata()?.permissions())?;
                self.set_aside(from)?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path, old: &Content) -> io::Result<()> {
        expect_unchanged(on_disk(path)? == *old)?;
        self.set_aside(path)
    }

    fn set_aside(&mut self, path: &Path) -> io::Result<()> {
        let aside = path.with_file_name(format!(".latigo-removed-{}", uuid::Uuid::now_v7().simple()));
        rename(path, &aside)?;
        self.0.push(Done::SetAside { from: path.into(), to: aside });
        Ok(())
    }

    fn make_folders_for(&mut self, path: &Path) -> io::Result<()> {
        let missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err()).collect();
        for folder in missing.into_iter().rev() {
            let (parent, name) = locate(folder)?;
            rustix::fs::mkdirat(parent, name, Mode::from(0o777))?;
            self.0.push(Done::MadeFolder(folder.into()));
        }
        Ok(())
    }

    /// Undoes all that it can. Returns a path that it could not put back, if there is one.
    fn roll_back(self) -> Option<PathBuf> {
        let undo = |done| match done {
            Done::MadeFolder(path) => unlink(&path, AtFlags::REMOVEDIR).err().map(|_| path),
            Done::MadeFile(path) => unlink(&path, AtFlags::empty()).err().map(|_| path),
            Done::Rewrote { path, old } => {
                files::open(&path, OFlags::WRONLY).and_then(|file| overwrite(&file, &old)).err().map(|_| path)
            }
            Done::Renamed { from, to } | Done::SetAside { from, to } => rename(&to, &from).err().map(|_| from),
        };
        let stuck: Vec<PathBuf> = self.0.into_iter().rev().filter_map(undo).collect();
        stuck.into_iter().next()
    }
}

/// Approval can take minutes, and an edit that the user made meanwhile must not be lost to it.
fn expect_unchanged(is_unchanged: bool) -> io::Result<()> {
    if is_unchanged { Ok(()) } else { Err(io::Error::other("it has changed since the patch was checked")) }
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let ((from_folder, from_name), (to_folder, to_name)) = (locate(from)?, locate(to)?);
    Ok(rustix::fs::renameat(from_folder, from_name, to_folder, to_name)?)
}

fn unlink(path: &Path, flags: AtFlags) -> io::Result<()> {
    let (folder, name) = locate(path)?;
    Ok(rustix::fs::unlinkat(folder, name, flags)?)
}
