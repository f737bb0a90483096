//! A long recording as a series of files.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use ibraw_packets::{Batch, Link, Record, Timestamp};

use crate::{Interface, Loss, Notes, WriteError, Writer, stdio};

/// When to start a new file. The first limit reached decides; the default never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rotation {
    /// The largest size of a file. Only a file with a single frame can be larger.
    pub bytes: Option<u64>,
    /// The most frames in a file.
    pub frames: Option<NonZeroU64>,
    /// A frame this long after a file's first one, by their own times, starts the next file.
    pub duration: Option<Duration>,
    /// How many files to keep. Older ones are deleted, but never those of an earlier run.
    pub keep: Option<NonZeroU64>,
}

impl Rotation {
    fn has_limit(&self) -> bool {
        self.bytes.is_some() || self.frames.is_some() || self.duration.is_some()
    }
}

/// Writes `NAME.pcap` as `NAME-00001.pcap`, `NAME-00002.pcap` and so on, each a whole capture.
/// If files of the series exist, the numbering continues after the highest, and none is replaced.
///
/// With no limit in its [`Rotation`] it is a plain [`Writer`] on the name as given.
#[derive(Debug)]
pub struct RotatingWriter {
    name: PathBuf,
    rotation: Rotation,
    writer: Writer,
    first_number: u64,
    number: u64,
    files: u64,
    /// The finished files that [`Rotation::keep`] will delete in time, oldest first.
    kept: VecDeque<u64>,
    first_time: Timestamp,
    earlier_frames: u64,
}

impl RotatingWriter {
    /// Creates the first file, in the format of its name.
    pub fn create(path: impl AsRef<Path>, rotation: Rotation) -> Result<Self, WriteError> {
        let name = path.as_ref().to_owned();
        let (number, writer) = match rotation.has_limit() {
            true if stdio::is_dash(&name) => return Err(WriteError::RotatedStream),
            true => create_after(&name, highest_number(&name))?,
            false => (1, Writer::create(&name, &[])?),
        };
        Ok(Self {
            name,
            rotation,
            writer,
            first_number: number,
            number,
            files: 1,
            kept: VecDeque::new(),
            first_time: Timestamp(0),
            earlier_frames: 0,
        })
    }

    /// As [`Writer::declare_link`].
    pub fn declare_link(&mut self, link: Link) -> Result<(), WriteError> {
        self.writer.declare_link(link)
    }

    /// As [`Writer::describe_interface`]. Every later file repeats the description.
    pub fn describe_interface(&mut self, number: u32, interface: Interface) {
        self.writer.describe_interface(number, interface);
    }

    /// As [`Writer::comment`].
    pub fn comment(&mut self, text: impl Into<String>) {
        self.writer.comment(text);
    }

    /// As [`Writer::annotate`].
    pub fn annotate(&mut self, notes: Notes) {
        self.writer.annotate(notes);
    }

    /// As [`Writer::take_losses`]: each loss is given once for the whole series.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        self.writer.take_losses()
    }

    /// Appends a frame, in a new file if the present one is full.
    #[inline]
    pub fn write(&mut self, record: Record<'_>) -> Result<(), WriteError> {
        if self.writer.frames_written() > 0 && self.is_full(&record) {
            self.rotate()?;
        }
        if self.writer.frames_written() == 0 {
            self.first_time = record.time;
        }
        self.writer.write(record)
    }

    /// Appends the frames of `batch`, up to the first that fails.
    pub fn write_batch(&mut self, batch: &Batch) -> Result<(), WriteError> {
        batch.iter().try_for_each(|record| self.write(record))
    }

    /// Hands every frame so far to the system.
    pub fn flush(&mut self) -> Result<(), WriteError> {
        self.writer.flush()
    }

    /// Flushes and closes the last file.
    pub fn finish(self) -> Result<(), WriteError> {
        self.writer.finish()
    }

    /// As [`Writer::frames_written`], over all files, deleted ones included.
    pub fn frames_written(&self) -> u64 {
        self.earlier_frames + self.writer.frames_written()
    }

    /// How many files were started, deleted ones included.
    pub fn files_written(&self) -> u64 {
        self.files
    }

    /// The file that is being written.
    pub fn path(&self) -> PathBuf {
        self.path_of(self.number)
    }

    /// The first file of this run, which may have been deleted since.
    pub fn first_path(&self) -> PathBuf {
        self.path_of(self.first_number)
    }

    fn path_of(&self, number: u64) -> PathBuf {
        if self.rotation.has_limit() { numbered(&self.name, number) } else { self.name.clone() }
    }

    #[inline]
    fn is_full(&self, next: &Record<'_>) -> bool {
        let Rotation { bytes, frames, duration, .. } = self.rotation;
        bytes.is_some_and(|limit| self.writer.size_after(next) > limit)
            || frames.is_some_and(|limit| self.writer.frames_written() >= limit.get())
            || duration.is_some_and(|limit| next.time.since(self.first_time) >= limit)
    }

    #[cold]
    fn rotate(&mut self) -> Result<(), WriteError> {
        self.writer.flush()?;
        let (number, mut next) = create_after(&self.name, self.number)?;
        next.follow(&self.writer);
        let finished = std::mem::replace(&mut self.number, number);
        self.files += 1;
        self.earlier_frames += self.writer.frames_written();
        std::mem::replace(&mut self.writer, next).finish()?;
        let Some(keep) = self.rotation.keep else { return Ok(()) };
        self.kept.push_back(finished);
        let is_over = self.kept.len() as u64 >= keep.get();
        let Some(oldest) = self.kept.pop_front_if(|_| is_over) else { return Ok(()) };
        let path = numbered(&self.name, oldest);
        match fs::remove_file(&path) {
            // Somebody may have moved a finished file away.
            Err(source) if source.kind() != io::ErrorKind::NotFound => {
                Err(WriteError::Io { path, source })
            }
            _ => Ok(()),
        }
    }
}

/// Creates the first file after `number` that does not exist: another run may share the series.
fn create_after(name: &Path, mut number: u64) -> Result<(u64, Writer), WriteError> {
    loop {
        number += 1;
        match Writer::create_new(numbered(name, number)) {
            Err(WriteError::Io { source, .. }) if source.kind() == io::ErrorKind::AlreadyExists => {
            }
            created => return Ok((number, created?)),
        }
    }
}

/// The highest number in the series so far, or 0. Files that were compressed since count too.
fn highest_number(name: &Path) -> u64 {
    let stem = name.file_stem().unwrap_or_default().to_string_lossy();
    let extension = name.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
    let number_of = |file: &str| {
        let rest = file.strip_prefix(&*stem)?.strip_prefix('-')?;
        let (digits, ending) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let number: u32 = digits.parse().ok()?;
        let added = ending.strip_prefix(&extension)?;
        let is_ours =
            digits == format!("{number:05}") && (added.is_empty() || added.starts_with('.'));
        is_ours.then_some(number)
    };
    // If the folder cannot be listed, `create_after` still steps over what exists.
    let entries = fs::read_dir(name.with_file_name(".")).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| number_of(&entry.file_name().to_string_lossy()));
    numbers.max().unwrap_or(0).into()
}

fn numbered(name: &Path, number: u64) -> PathBuf {
    let mut file = name.file_stem().unwrap_or_default().to_owned();
    file.push(format!("-{number:05}"));
    if let Some(extension) = name.extension() {
        file.push(".");
        file.push(extension);
    }
    name.with_file_name(file)
}
