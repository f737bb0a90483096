//! Frames as text, in the formats of `ibraw decode`.

mod explain;
pub mod reference;
mod tree;

use std::io::Write;

use anstyle::{AnsiColor, Style};
use ibraw_captures::{AxisBus, push_mem};
use ibraw_captures::{Loss, Writer};
use ibraw_packets::language::{self, Selector, Word};
use ibraw_packets::layout::Layout;
use ibraw_packets::mad::Transfer;
use ibraw_packets::{Diagnostic, Packet, Timestamp, render};

use crate::{Error, Event, Job, Result};

/// Text is written once this much has gathered.
const BUFFER: usize = 64 * 1024;

/// How a [`Printer`] shows a frame.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Format {
    /// One line.
    Summary,
    /// Every field, by header.
    Tree,
    /// One JSON object on a line.
    Json,
    /// A line of the frame language that builds the same bytes.
    Frames,
    /// The bytes, on a line.
    Hex,
    /// A beat of this bus a line, as `TDATA TKEEP TLAST`.
    Axis(AxisBus),
    /// A byte a line, for Verilog's `$readmemh`.
    Mem,
    /// These values, with tabs between.
    Fields(Vec<Selector>),
}

impl Format {
    /// The fields of a list such as `bth.dest_qp,bth.psn`.
    pub fn fields(list: &str) -> Result<Self, Diagnostic> {
        let trimmed = |word: Word<'_>| {
            let start = word.span().end - word.text().trim_start().len();
            Selector::parse(Word::at(start, word.text().trim()))
        };
        Word::new(list).split(',').map(trimmed).collect::<Result<_, _>>().map(Self::Fields)
    }

    /// Whether it is for reading, and not for programs.
    pub fn is_for_people(&self) -> bool {
        matches!(self, Self::Summary | Self::Tree)
    }
}

/// The styles of the tree; all plain without colour.
#[derive(Clone, Copy, Default)]
struct Palette {
    heading: Style,
    header: Style,
    name: Style,
    good: Style,
    bad: Style,
    faint: Style,
}

impl Palette {
    fn coloured() -> Self {
        Self {
            heading: Style::new().bold(),
            header: AnsiColor::Cyan.on_default().bold(),
            name: AnsiColor::Yellow.on_default(),
            good: AnsiColor::Green.on_default(),
            bad: AnsiColor::Red.on_default().bold(),
            faint: Style::new().dimmed(),
        }
    }
}

enum Stream {
    Text(Box<dyn Write + Send>),
    Hex(Box<Writer>),
}

/// Writes frames as text to a stream, which needs no buffering.
pub struct Printer {
    format: Format,
    stream: Stream,
    palette: Palette,
    explains_icrc: bool,
    text: String,
    /// The last frame's time, since a line of the language without one follows the line before.
    last_time: Timestamp,
}

impl Printer {
    /// A printer without colour.
    pub fn new(format: Format, stream: impl Write + Send + 'static) -> Self {
        let stream = match format {
            Format::Hex => Stream::Hex(Box::new(Writer::new(stream, ibraw_captures::Format::Hex))),
            _ => Stream::Text(Box::new(stream)),
        };
        let (palette, text) = (Palette::default(), String::with_capacity(2 * BUFFER));
        Self { format, stream, palette, explains_icrc: false, text, last_time: Timestamp(0) }
    }

    /// Colours the tree with ANSI codes.
    #[must_use]
    pub fn with_colour(mut self, wanted: bool) -> Self {
        self.palette = if wanted { Palette::coloured() } else { Palette::default() };
        self
    }

    /// Follows each frame with [`icrc_explanation`], if the format is one for people.
    #[must_use]
    pub fn explaining_icrc(mut self, wanted: bool) -> Self {
        self.explains_icrc = wanted && self.format.is_for_people();
        self
    }

    /// Its format.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// Prints an RMPP transfer whose last segment was frame `number`.
    pub fn print_transfer(&mut self, number: u64, transfer: &Transfer) -> Result<()> {
        if self.format.is_for_people() {
            self.text.push_str(&format!("Reassembled from {} segments: ", transfer.segments()));
        }
        self.print(number, &transfer.packet())
    }

    /// Prints a frame. `number` counts the input's frames from 1.
    #[inline]
    pub fn print(&mut self, number: u64, packet: &Packet<'_>) -> Result<()> {
        let text = &mut self.text;
        match &self.format {
            Format::Fields(selectors) => {
                for (column, selector) in selectors.iter().enumerate() {
                    if column > 0 {
                        text.push('\t');
                    }
                    selector.write(number, packet, text);
                }
            }
            Format::Summary => {
                render::push_decimal(text, number);
                text.push(' ');
                render::push_summary(text, packet, true);
            }
            Format::Tree => _ = tree::write(text, number, packet, &self.palette),
            Format::Json => render::push_json(text, number, packet),
            Format::Frames => {
                text.push_str(&language::describe(packet));
                let time = packet.record().time;
                if std::mem::replace(&mut self.last_time, time) != time && time == Timestamp(0) {
                    text.push_str(" time=0");
                }
            }
            Format::Axis(bus) => bus.push_beats(text, packet.record().bytes),
            Format::Mem => push_mem(text, packet.record().bytes),
            Format::Hex => {
                if let Stream::Hex(writer) = &mut self.stream {
                    writer.write(packet.record())?;
                }
                return Ok(());
            }
        }
        if !matches!(self.format, Format::Axis(_) | Format::Mem) {
            text.push('\n');
        }
        if self.explains_icrc {
            _ = explain::write(text, packet, &self.palette);
        }
        if text.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    /// Writes all that has gathered.
    pub fn flush(&mut self) -> Result<()> {
        let stream = match &mut self.stream {
            Stream::Hex(writer) => return Ok(writer.flush()?),
            Stream::Text(stream) => stream,
        };
        let written = stream.write_all(self.text.as_bytes()).and_then(|()| stream.flush());
        self.text.clear();
        written.map_err(|error| Error::io("cannot write to the output stream", error))
    }

    /// Flushes, and tells `job` if hex has made snapped frames look whole.
    pub fn finish(mut self, job: &Job) -> Result<()> {
        self.flush()?;
        if let Stream::Hex(writer) = &mut self.stream
            && writer.take_losses().contains(&Loss::OriginalLengths)
        {
            job.emit(Event::Warning(&format!("hex: {}", Loss::OriginalLengths)));
        }
        Ok(())
    }
}

/// Frames that came before an error are still shown.
impl Drop for Printer {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

/// Every field of a frame, by header, without colour. `number` counts frames from 1.
pub fn tree(number: u64, packet: &Packet<'_>) -> String {
    let mut text = String::new();
    _ = tree::write(&mut text, number, packet, &Palette::default());
    text
}

/// The exact input of a frame's ICRC, the result, and the likely mistake behind a bad one.
pub fn icrc_explanation(packet: &Packet<'_>) -> String {
    let mut text = String::new();
    _ = explain::write(&mut text, packet, &Palette::default());
    text
}

/// `1 frame`, `2 frames`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What a header is: the first clause of its description.
pub fn title(layout: &Layout) -> &'static str {
    let end = [". ", ", ", "; ", ": "].iter().filter_map(|stop| layout.doc.find(stop)).min();
    layout.doc[..end.unwrap_or(layout.doc.len())].trim_end_matches('.')
}
