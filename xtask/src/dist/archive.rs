//! A `.tar.gz` of one folder, and its checksum. It records no owner and no time, so the same files give the same bytes.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use ring::digest::{SHA256, digest};

use super::{Fallible, output_of};

/// Some versions of tar warn about a time of zero.
const SOME_TIME: u64 = 1_700_000_000;

pub(super) struct Archive {
    /// That of the file, and of the folder that it unpacks to.
    name: String,
    tar: tar::Builder<Vec<u8>>,
}

impl Archive {
    pub(super) fn new(name: String) -> Self {
        Self { name, tar: tar::Builder::new(Vec::new()) }
    }

    pub(super) fn add_program(&mut self, path: &str, content: &[u8]) -> io::Result<()> {
        self.add(path, 0o755, content)
    }

    pub(super) fn add_text(&mut self, path: &str, text: &str) -> io::Result<()> {
        self.add(path, 0o644, text.as_bytes())
    }

    /// Adds a file, or a folder with all that is in it.
    pub(super) fn copy(&mut self, source: &Path, path: &str) -> io::Result<()> {
        if !source.is_dir() {
            let named = |error| io::Error::other(format!("cannot read {}: {error}", source.display()));
            return self.add(path, 0o644, &fs::read(source).map_err(named)?);
        }
        let mut names = fs::read_dir(source)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        names.iter().try_for_each(|name| self.copy(&source.join(name), &format!("{path}/{}", name.display())))
    }

    /// Writes the archive, and beside it a file for `sha256sum -c`. Returns the archive's path.
    pub(super) fn save(self, folder: &Path) -> Fallible<PathBuf> {
        fs::create_dir_all(folder)?;
        let plain = folder.canonicalize()?.join(format!("{}.tar", self.name));
        fs::write(&plain, self.tar.into_inner()?)?;
        output_of(Command::new("gzip").args(["--best", "--force", "--no-name"]).arg(plain))?;

        let file = format!("{}.tar.gz", self.name);
        let checksum = digest(&SHA256, &fs::read(folder.join(&file))?);
        let checksum: String = checksum.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        fs::write(folder.join(format!("{file}.sha256")), format!("{checksum}  {file}\n"))?;
        Ok(folder.join(file))
    }

    fn add(&mut self, path: &str, mode: u32, content: &[u8]) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_mtime(SOME_TIME);
        header.set_uid(0);
        header.set_gid(0);
        self.tar.append_data(&mut header, format!("{}/{path}", self.name), content)
    }
}
