//! Frames into a file or a stream.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ibraw_packets::{Batch, Link, Record};

use crate::encoder::Encoder;
use crate::sink::{Sink, Target};
use crate::{Format, Interface, Loss, Notes, WriteError, pcap, protect_inputs, stdio};

/// Writes frames as pcap, pcapng or hex. Native InfiniBand goes inside ERF, which Wireshark opens.
///
/// Output is buffered: call [`Self::finish`] to learn whether all of it arrived. When the disk
/// fills, the file is trimmed to its last whole frame and every later call fails.
pub struct Writer {
    encoder: Encoder,
    sink: Sink,
    path: PathBuf,
}

impl Writer {
    /// Creates or replaces a file in the [format of its name](Format::for_path); `-` is pcap on
    /// standard output. It refuses to touch any of `inputs`, the files that the caller reads.
    pub fn create(path: impl AsRef<Path>, inputs: &[&Path]) -> Result<Self, WriteError> {
        Self::create_as(&path, Format::for_path(&path)?, inputs)
    }

    /// Like [`Self::create`], in `format` whatever the name.
    pub fn create_as(
        path: impl AsRef<Path>,
        format: Format,
        inputs: &[&Path],
    ) -> Result<Self, WriteError> {
        let path = path.as_ref().to_owned();
        protect_inputs(&path, inputs)?;
        let file = if stdio::is_dash(&path) { stdio::output() } else { File::create(&path) };
        Self::on_file(file, format, path)
    }

    /// Creates a file that must not exist yet.
    pub(crate) fn create_new(path: PathBuf) -> Result<Self, WriteError> {
        let format = Format::for_path(&path)?;
        Self::on_file(File::create_new(&path), format, path)
    }

    fn on_file(file: io::Result<File>, format: Format, path: PathBuf) -> Result<Self, WriteError> {
        match file {
            Ok(file) => {
                stdio::widen_pipe(&file);
                Ok(Self {
                    encoder: Encoder::new(format),
                    sink: Sink::new(Target::File(file)),
                    path,
                })
            }
            Err(source) => Err(WriteError::Io { path, source }),
        }
    }

    /// Writes to `stream`, which needs no buffering.
    pub fn new(stream: impl Write + Send + 'static, format: Format) -> Self {
        let sink = Sink::new(Target::Stream(Box::new(stream)));
        Self { encoder: Encoder::new(format), sink, path: "-".into() }
    }

    /// Says that frames of type `link` will follow. The first frame does so too, but after this a
    /// [flush](Self::flush) gives a live reader its header, and an empty file has the right type.
    pub fn declare_link(&mut self, link: Link) -> Result<(), WriteError> {
        self.put_headers(|encoder, out| encoder.announce(0, link, out))
    }

    /// Describes the interface whose frames have this [number](Record::interface). Call it before
    /// the first frame and before [`Self::declare_link`]: a later change starts a new section.
    pub fn describe_interface(&mut self, number: u32, interface: Interface) {
        self.encoder.describe_interface(number, interface);
    }

    /// Adds a comment to the next frame that is written.
    pub fn comment(&mut self, text: impl Into<String>) {
        self.encoder.comment(text.into());
    }

    /// Takes over what a reader found with the frame that is written next.
    pub fn annotate(&mut self, notes: Notes) {
        if !notes.file_comments.is_empty() {
            self.encoder.comment_file(notes.file_comments);
        }
        for (number, interface) in notes.interfaces {
            self.describe_interface(number, interface);
        }
        notes.comments.into_iter().for_each(|text| self.comment(text));
    }

    /// What the format could not hold so far. Each loss is given only once.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        self.encoder.lost.take()
    }

    /// Appends a frame. One that the format cannot hold is refused, and the file stays valid.
    #[inline(always)]
    pub fn write(&mut self, record: Record<'_>) -> Result<(), WriteError> {
        if self.encoder.is_plain(&record) {
            pcap::put_record(&mut self.sink.pending, record.time, record.bytes, record.orig_len);
        } else {
            self.put(&record)?;
        }
        self.sink.end_frame().map_err(|source| self.failed(source))
    }

    /// Appends the frames of `batch`, up to the first that fails.
    pub fn write_batch(&mut self, batch: &Batch) -> Result<(), WriteError> {
        if self.sink.is_faster_uncopied(batch) && batch.iter().all(|it| self.encoder.is_plain(&it))
        {
            let records: Vec<_> = (batch.iter())
                .map(|it| (pcap::record_header(it.time, it.bytes, it.orig_len), it.bytes))
                .collect();
            return self.sink.write_uncopied(&records).map_err(|source| self.failed(source));
        }
        for record in batch.iter() {
            self.write(record)?;
        }
        Ok(())
    }

    /// Hands every frame so far to the system.
    pub fn flush(&mut self) -> Result<(), WriteError> {
        self.sink.flush().map_err(|source| self.failed(source))
    }

    /// Flushes and closes. A file with no frames is still a valid, empty capture.
    pub fn finish(mut self) -> Result<(), WriteError> {
        self.complete()
    }

    /// How many frames were taken; after a failed write, how many the output holds.
    #[inline]
    pub fn frames_written(&self) -> u64 {
        self.sink.frames()
    }

    /// The output's size once it is flushed.
    #[inline]
    pub fn bytes_written(&self) -> u64 {
        self.sink.bytes()
    }

    /// The most that the output's size can be after `record`.
    #[inline]
    pub(crate) fn size_after(&self, record: &Record<'_>) -> u64 {
        self.bytes_written() + self.encoder.cost(record) as u64
    }

    /// Continues `earlier`, the file before this one in a series.
    pub(crate) fn follow(&mut self, earlier: &Self) {
        self.encoder = earlier.encoder.for_next_file();
    }

    #[inline(never)]
    fn put(&mut self, record: &Record<'_>) -> Result<(), WriteError> {
        self.encoder.admit(record).inspect_err(|_| self.encoder.drop_comments())?;
        if !self.encoder.is_ready_for(record) {
            self.put_headers(|encoder, out| encoder.switch_to(record, out))?;
        }
        self.encoder.put(record, &mut self.sink.pending);
        Ok(())
    }

    fn put_headers(
        &mut self,
        put: impl FnOnce(&mut Encoder, &mut Vec<u8>) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        let had_header = self.encoder.has_header();
        put(&mut self.encoder, &mut self.sink.pending)?;
        if !had_header {
            self.sink.end_header();
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<(), WriteError> {
        if !self.encoder.has_header() {
            self.declare_link(Link::ETHERNET)?;
        }
        self.flush()
    }

    #[cold]
    fn failed(&self, source: io::Error) -> WriteError {
        WriteError::Io { path: self.path.clone(), source }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // A caller that leaves on an error of its own still gets a readable file.
        let _ = self.complete();
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Writer").field("path", &self.path).finish_non_exhaustive()
    }
}
