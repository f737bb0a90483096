//! The capture that a job reads: opening it, progress through it, and how it ended.

mod ahead;

use std::path::{Path, PathBuf};

use ibraw_captures::{AxisBus, Notes, Part, ReadError, Reader};
use ibraw_packets::{Link, Record};

pub(crate) use self::ahead::Chunk;
use crate::files::{Notebook, input_name, is_dash};
use crate::{Error, Event, Job, Result};

const FRAMES_PER_PROGRESS_EVENT: u64 = 4096;

/// A capture being read. Damage in it ends the frames, and is reported by [`Input::finish`], so
/// that the caller deals with every whole frame first.
#[derive(Debug)]
pub struct Input {
    reader: Reader,
    name: String,
    /// Where it can be read again from its start.
    path: Option<PathBuf>,
    link: Option<Link>,
    bus: Option<AxisBus>,
    damage: Option<ReadError>,
    job: Job,
    emits_progress: bool,
    /// Where comments go, if the frames are being copied, and the tag of a frame that has none.
    notebook: Option<(Notebook, u16)>,
}

impl Input {
    /// Opens a file, or standard input for `-`. `link` overrides the input's link type.
    pub fn open(path: impl AsRef<Path>, link: Option<Link>, job: &Job) -> Result<Self> {
        let (path, name) = (path.as_ref(), input_name(path.as_ref()));
        job.reads(path)?;
        let reader = Reader::open(path);
        let reader = reader.map_err(|source| Error::Open { name: name.clone(), source })?;
        // Standard input does not start over, even where it is a file.
        let path = (!is_dash(path) && reader.file_len().is_some()).then(|| path.to_owned());
        Ok(Self { path, ..Self::new(reader, name, link, job) })
    }

    /// Takes its frames from `reader`. Messages call it `name`.
    pub fn new(reader: Reader, name: impl Into<String>, link: Option<Link>, job: &Job) -> Self {
        let reader = match link {
            Some(link) => reader.with_link(link),
            None => reader,
        };
        let (name, job) = (name.into(), job.clone());
        Self {
            reader,
            name,
            path: None,
            link,
            bus: None,
            damage: None,
            job,
            emits_progress: true,
            notebook: None,
        }
    }

    /// Takes every frame to be of type `link`, whatever the input says.
    #[must_use]
    pub fn with_link(self, link: Link) -> Self {
        Self { reader: self.reader.with_link(link), link: Some(link), ..self }
    }

    /// Reads the input as beats of `bus`. It fails if the input is a binary capture.
    pub fn with_axis(self, bus: AxisBus) -> Result<Self> {
        let reader = self.reader.with_axis(bus);
        let reader = reader.map_err(|source| Error::Open { name: self.name.clone(), source })?;
        Ok(Self { reader, bus: Some(bus), ..self })
    }

    /// The reader underneath, for what it knows of the file.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// What opens it again from its start, if it is a regular file.
    pub(crate) fn source(&self) -> Option<impl Fn() -> Result<Self> + use<>> {
        let (path, link, bus, job) = (self.path.clone()?, self.link, self.bus, self.job.clone());
        Some(move || bus.into_iter().try_fold(Self::open(&path, link, &job)?, Self::with_axis))
    }

    /// Leaves [`Event::Progress`] to another input.
    pub(crate) fn without_progress(self) -> Self {
        Self { emits_progress: false, ..self }
    }

    /// Leaves [`Event::Progress`] to a caller whose work may be several passes, and keeps comments
    /// in `notebook`.
    pub(crate) fn for_replay(self, notebook: Option<Notebook>) -> Self {
        let notebook = notebook.map(|notebook| (notebook, 0));
        Self { emits_progress: false, notebook, ..self }
    }

    /// The next frame and its number, counted from 1.
    #[inline(always)]
    pub fn next_frame(&mut self) -> Option<(u64, Record<'_>)> {
        let count = self.reader.frames_read();
        if count.is_multiple_of(FRAMES_PER_PROGRESS_EVENT) {
            self.emit_progress();
        }
        let next = match &mut self.notebook {
            None => self.reader.next_record(),
            Some((notebook, plain_tag)) => self.reader.next_with_notes().map(|next| {
                let (mut record, notes) = next?;
                record.tag = tag_for(notes, notebook, plain_tag);
                Some(record)
            }),
        };
        match next {
            Ok(record) => Some((count + 1, record?)),
            Err(damage) => {
                self.damage = Some(damage);
                None
            }
        }
    }

    /// As [`Reader::split`].
    fn split(&mut self, part: &mut Part) -> bool {
        // The notebook holds only so many entries for frames that are read ahead.
        let mut entries = 0;
        let has_more = self.reader.split(part, |tag, notes| {
            if let Some((notebook, plain_tag)) = &mut self.notebook {
                entries += usize::from(notes.is_some());
                *tag = tag_for(notes, notebook, plain_tag);
            }
            entries < ahead::CHUNK_FRAMES
        });
        self.emit_progress();
        has_more.map_err(|damage| self.damage = Some(damage)).unwrap_or(false)
    }

    /// The next frame, with its comments and the descriptions that came before it.
    pub(crate) fn next_with_notes(&mut self) -> Option<(Record<'_>, Option<Notes>)> {
        if self.reader.frames_read().is_multiple_of(FRAMES_PER_PROGRESS_EVENT) {
            self.emit_progress();
        }
        self.reader.next_with_notes().unwrap_or_else(|damage| {
            self.damage = Some(damage);
            None
        })
    }

    /// Whether the next frame may be long in coming, so that output should be flushed now.
    #[inline]
    pub fn may_block(&self) -> bool {
        self.reader.may_block()
    }

    /// How much of the input has been read, from 0 to 1, if it is a regular file.
    pub fn fraction_read(&self) -> Option<f64> {
        self.reader.file_len().map(|len| self.reader.bytes_read() as f64 / len.max(1) as f64)
    }

    /// Fails if the input was cut short or damaged.
    pub fn finish(self) -> Result<()> {
        self.damage.map_or(Ok(()), |source| Err(Error::Read { name: self.name, source }))
    }

    #[cold]
    fn emit_progress(&self) {
        if let Some(fraction) = self.fraction_read().filter(|_| self.emits_progress) {
            self.job.emit(Event::Progress(fraction));
        }
    }
}

/// Keeps a frame's notes, and returns the tag that finds them again.
#[inline(always)]
fn tag_for(notes: Option<Notes>, notebook: &Notebook, plain_tag: &mut u16) -> u16 {
    let tag = notes.map_or(*plain_tag, |notes| notebook.add(notes));
    *plain_tag = Notebook::uncommented(tag);
    tag
}
