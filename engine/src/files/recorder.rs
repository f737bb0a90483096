//! The capture file that a job writes.

use std::path::{Path, PathBuf};

use ibraw_captures::{Format, Interface, Loss, Notes, RotatingWriter, Rotation, Writer};
use ibraw_packets::{Batch, Link, Record};
use ibraw_rawqp::PortInfo;

use super::replaced::Replaced;
use super::{Notebook, is_dash, output_name};
use crate::{Event, FileKind, Job, Result};

/// A capture file in the format of its name, or a rotating series of them; `-` is pcap on standard
/// output. The file is created with the first frame, so an earlier failure leaves an old one whole.
///
/// What the format cannot hold is told to the job, once.
#[derive(Debug)]
pub struct Recorder {
    path: PathBuf,
    format: Format,
    rotation: Rotation,
    file: Option<OpenFile>,
    replaced: Option<Replaced>,
    /// The comments and names of the capture that this one is a copy of.
    notebook: Option<Notebook>,
    /// A frame with this tag needs nothing from the notebook.
    plain_tag: u16,
    has_lost_comments: bool,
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
        // Without a limit there is only one file, whatever is to be kept.
        let has_limit =
            rotation.bytes.is_some() || rotation.frames.is_some() || rotation.duration.is_some();
        let rotation = if has_limit { rotation } else { Rotation::default() };
        // A series replaces no file: it takes numbered names that are free.
        if !has_limit {
            job.writes(&path, FileKind::Capture)?;
        }
        Ok(Self {
            path,
            format,
            rotation,
            file: None,
            replaced: None,
            notebook: None,
            plain_tag: 0,
            has_lost_comments: false,
            job: job.clone(),
        })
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

    /// As [`Self::start`], for the frames of a port. A pcapng file also gets the port's name.
    pub fn start_on(&mut self, port: &PortInfo) -> Result<()> {
        if self.format == Format::Pcapng {
            let interface = Interface::new(port.link).named(&port.name);
            on_writer!(self.file()?, writer => writer.describe_interface(0, interface));
        }
        self.start(port.link)
    }

    /// Adds comments to the next frame, or describes interfaces.
    pub fn annotate(&mut self, notes: Notes) -> Result<()> {
        on_writer!(self.file()?, writer => writer.annotate(notes));
        Ok(())
    }

    /// Appends a frame.
    #[inline]
    pub fn write(&mut self, frame: Record<'_>) -> Result<()> {
        if frame.tag != self.plain_tag {
            self.copy_notes(frame.tag)?;
        }
        Ok(on_writer!(self.file()?, writer => writer.write(frame))?)
    }

    /// Appends frames.
    pub fn write_batch(&mut self, frames: &Batch) -> Result<()> {
        if frames.is_empty() || self.notebook.as_ref().is_some_and(Notebook::has_entries) {
            return frames.iter().try_for_each(|frame| self.write(frame));
        }
        Ok(on_writer!(self.file()?, writer => writer.write_batch(frames))?)
    }

    /// Lets a live reader see every frame so far.
    pub fn flush(&mut self) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        on_writer!(file, writer => writer.flush())?;
        for loss in on_writer!(file, writer => writer.take_losses()) {
            // Ports mark directions unasked, so only a copy can be said to lose them.
            if loss != Loss::Directions || self.notebook.is_some() {
                self.job.emit(Event::Warning(&format!("{}: {loss}", output_name(&self.path))));
            }
        }
        Ok(())
    }

    /// Makes this a copy of the capture whose reader fills `notebook`.
    pub(crate) fn copy_notes_from(&mut self, notebook: Notebook) {
        self.notebook = Some(notebook);
    }

    fn copy_notes(&mut self, tag: u16) -> Result<()> {
        self.plain_tag = Notebook::uncommented(tag);
        let Some(notebook) = self.notebook.clone() else { return Ok(()) };
        let file = self.file()?;
        let is_found = notebook.look_up(tag, |notes| on_writer!(file, it => it.annotate(notes)));
        if !is_found && !std::mem::replace(&mut self.has_lost_comments, true) {
            let limit = super::MAX_WAITING_COMMENT_BYTES >> 20;
            let warning =
                format!("some comments were left out: at most {limit} MiB can wait to be written");
            self.job.emit(Event::Warning(&warning));
        }
        Ok(())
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
        self.flush()?;
        let written = self.written();
        self.file.take().map_or(Ok(()), |file| on_writer!(file, writer => writer.finish()))?;
        Ok(written)
    }

    #[inline]
    fn file(&mut self) -> Result<&mut OpenFile> {
        Ok(match &mut self.file {
            Some(file) => file,
            unopened => {
                if self.job.files().has_late_inputs
                    && self.rotation == Rotation::default()
                    && self.replaced.is_none()
                {
                    self.replaced = Replaced::set_aside(&self.path);
                }
                unopened.insert(OpenFile::create(&self.path, self.rotation)?)
            }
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
        self.file = None;
        let is_needed_back = self.job.files().needed_back.remove(&self.path);
        self.job.files().release(&self.path);
        if let Some(Err(error)) =
            self.replaced.take().filter(|_| is_needed_back).map(Replaced::put_back)
        {
            let name = output_name(&self.path);
            self.job.emit(Event::Warning(&format!("cannot put the old {name} back: {error}")));
        }
    }
}
