//! An old file that can still be put back after an output has taken its name.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// A job that learns of its inputs as it goes may find that it has already replaced one. So the old
/// file is unlinked while it is held open, which keeps its contents until the job is over.
#[derive(Debug)]
pub(super) struct Replaced {
    path: PathBuf,
    contents: File,
}

impl Replaced {
    /// Leaves an empty file with the same permissions under the name. `None` if there is nothing
    /// to keep, or if the folder does not allow it.
    pub(super) fn set_aside(path: &Path) -> Option<Self> {
        let old = path.metadata().ok().filter(|old| old.is_file() && old.len() > 0)?;
        if super::is_dash(path) || super::is_inherited(path) {
            return None;
        }
        let path = path.canonicalize().ok()?;
        // A file that may not be written must not be unlinked either.
        let contents = File::options().read(true).write(true).open(&path).ok()?;
        fs::remove_file(&path).ok()?;
        // The writer reports a name that cannot be created.
        let _ = File::create(&path).and_then(|new| new.set_permissions(old.permissions()));
        Some(Self { path, contents })
    }

    pub(super) fn put_back(mut self) -> io::Result<()> {
        io::copy(&mut self.contents, &mut File::create(&self.path)?).map(drop)
    }
}
