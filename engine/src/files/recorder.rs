//! The capture file that a job writes.

use std::path::{Path, PathBuf};

use ibraw_captures::{Format, RotatingWriter, Rotation, Writer};
use ibraw_packets::{Batch, Link, Record};

use super::{is_dash, output_name};
use crate::{FileKind, Job, Result};

/// A capture file in the format of its name, or a rotating series of them; `-` is pcap on standard
/// output. The file is created with the first frame, so an earlier failure leaves an old one whole.
#[derive(Debug)]
pub struct Recorder {
    path: PathBuf,
    format: Format,
    rotation: Rotation,
    file: Option<OpenFile>,
    job: Job,
}

/// A single file is kept apart, since a series looks at its limits for every frame.
#[derive(Debug)]
enum OpenFile {
    Single(Writer),
    Series(RotatingWriter),
}

/// Calls the method that both writers have.
macro_rules! on_writer {
    ($file:expr, $writer:ident => $call:expr) => {
        match $file {
            OpenFile::Single($writer) => $call,
            OpenFile::Series($writer) => $call,
        }
    };
}

/// What a [`Recorder`] has written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// The file's name, or the last one's of a series.
    pub name: String,
    /// Its format.
    pub format: Format,
    /// The frames in all files. After a failed write, those that the output holds.
    pub frames: u64,
    /// How many files a series has started, deleted ones included.
    pub files: Option<u64>,
}

impl Recorder {
    /// Refuses a name with no format that can be written, and one that would
    /// [destroy something](Job).
    pub fn new(path: impl AsRef<Path>, job: &Job) -> Result<Self> {
        Self::rotating(path, Rotation::default(), job)
    }

    /// As [`Self::new`], but starts a new file whenever `rotation` says so.
    pub fn rotating(path: impl AsRef<Path>, rotation: Rotation, job: &Job) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let format = Format::for_path(&path)?;
        // A series replaces no file: it takes numbered names that are free.
        if rotation == Rotation::default() {
            job.writes(&path, FileKind::Capture)?;
        }
        Ok(Self { path, format, rotation, file: None, job: job.clone() })
    }

    /// Whether it writes to standard output.
    pub fn is_stdout(&self) -> bool {
        is_dash(&self.path)
    }

    /// Creates the file now, for frames of type `link`. A live reader waits for its header.
    pub fn start(&mut self, link: Link) -> Result<()> {
        on_writer!(self.file()?, writer => writer.declare_link(link))?;
        self.flush()
    }

    /// Appends a frame.
    #[inline]
    pub fn write(&mut self, frame: Record<'_>) -> Result<()> {
        Ok(on_writer!(self.file()?, writer => writer.write(frame))?)
    }

    /// Appends frames.
    pub fn write_batch(&mut self, frames: &Batch) -> Result<()> {
        if frames.is_empty() {
            return Ok(());
        }
        Ok(on_writer!(self.file()?, writer => writer.write_batch(frames))?)
    }

    /// Lets a live reader see every frame so far.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.file.iter_mut().try_for_each(|file| on_writer!(file, writer => writer.flush()))?)
    }

    /// What it has written so far.
    pub fn written(&self) -> Written {
        let (path, frames, files) = match &self.file {
            None => (self.path.clone(), 0, None),
            Some(OpenFile::Single(file)) => (self.path.clone(), file.frames_written(), None),
            Some(OpenFile::Series(series)) => {
                (series.path(), series.frames_written(), Some(series.files_written()))
            }
        };
        Written { name: output_name(&path), format: self.format, frames, files }
    }

    /// Closes the file. With no frames it is a valid, empty capture.
    pub fn finish(mut self) -> Result<Written> {
        self.file()?;
        let written = self.written();
        self.file.take().map_or(Ok(()), |file| on_writer!(file, writer => writer.finish()))?;
        Ok(written)
    }

    #[inline]
    fn file(&mut self) -> Result<&mut OpenFile> {
        Ok(match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(OpenFile::create(&self.path, self.rotation)?),
        })
    }
}

impl OpenFile {
    #[cold]
    fn create(path: &Path, rotation: Rotation) -> Result<Self> {
        Ok(if rotation == Rotation::default() {
            Self::Single(Writer::create(path, &[])?)
        } else {
            Self::Series(RotatingWriter::create(path, rotation)?)
        })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.job.files().release(&self.path);
    }
}
