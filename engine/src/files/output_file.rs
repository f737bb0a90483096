//! A file that is written in one piece when the work is done: a report, a picture or a region.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::guard::is_same;
use super::is_dash;
use crate::{Error, FileKind, Job, Result};

/// A file that is written in one piece when the work is done; `-` is standard output.
///
/// It is opened at the start, so that a wrong name does not cost a whole run. Until it is
/// [saved](Self::save), an old file keeps its contents; if it never is, a new one is removed.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    /// `None` for standard output.
    file: Option<File>,
    /// The file was created here, and holds nothing yet.
    is_placeholder: bool,
    job: Job,
}

impl OutputFile {
    /// Opens the file, unless that would [destroy something](Job).
    pub fn open(path: impl AsRef<Path>, kind: FileKind, job: &Job) -> Result<Self> {
        job.writes(&path, kind)?;
        Self::entered(path.as_ref(), job)
    }

    /// As [`Self::open`], but it may be the input `source`, whose contents it carries forward.
    pub fn open_to_update(path: &Path, source: &Path, kind: FileKind, job: &Job) -> Result<Self> {
        if is_dash(path) || !is_same(path, source) {
            return Self::open(path, kind, job);
        }
        job.files().add_update(path, kind)?;
        Self::entered(path, job)
    }

    fn entered(path: &Path, job: &Job) -> Result<Self> {
        let mut output =
            Self { path: path.to_owned(), file: None, is_placeholder: false, job: job.clone() };
        if !is_dash(path) {
            let is_new = path.symlink_metadata().is_err();
            let file = File::options().write(true).create(true).truncate(false).open(path);
            output.file = Some(file.map_err(|error| Error::cannot_write(path, error))?);
            output.is_placeholder = is_new;
        }
        Ok(output)
    }

    /// Makes `contents` all that the file holds.
    pub fn save(mut self, contents: impl AsRef<[u8]>) -> Result<()> {
        self.is_placeholder = false;
        let contents = contents.as_ref();
        let written = match &mut self.file {
            None => io::stdout().write_all(contents).and_then(|()| io::stdout().flush()),
            Some(file) => overwrite(file, contents),
        };
        written.map_err(|error| Error::cannot_write(&self.path, error))
    }
}

/// Writes over the old contents before cutting them, so that a full disk cannot empty the file.
fn overwrite(file: &mut File, contents: &[u8]) -> io::Result<()> {
    file.write_all(contents)?;
    if file.metadata()?.is_file() { file.set_len(contents.len() as u64) } else { Ok(()) }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        self.file = None;
        if self.is_placeholder {
            // The failure that led here is the one to report.
            let _ = fs::remove_file(&self.path);
        }
        self.job.files().release(&self.path);
    }
}
