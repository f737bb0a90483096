//! Hex text as people paste it.
//!
//! `lines` cuts the text up, `line` says what each line is, `dump` and `source` read its bytes,
//! and `frame` gathers them. The [`Parser`] here decides where each frame ends.

mod dump;
mod frame;
mod line;
mod lines;
mod shape;
mod source;
mod words;
mod write;

use ibraw_packets::{Link, Record};

use crate::buffer::Buffer;
use crate::error::Fault;
use crate::{MAX_FRAME_BYTES, MAX_PROSE_LINES};
use dump::{Offset, Position};
use frame::Frame;
use line::Line;
use source::Marks;
use words::Words;

pub(crate) use line::link_type;
pub(crate) use lines::{Lines, recognise, recognise_utf16};
pub(crate) use shape::guess_link;
pub(crate) use write::{digits, line_len, link_comment, put_line};

/// Lines of up to this many bytes are taken to be rows of a frame. Every RoCE frame is longer.
const NARROW: usize = 32;

/// How the frame that is being gathered is laid out.
#[derive(Clone, Copy)]
enum Open {
    Nothing,
    Rows(Rows),
    Dump(Dump),
}

/// Lines with no offsets.
#[derive(Clone, Copy)]
struct Rows {
    /// The bytes in the first line, and in the latest.
    width: usize,
    last_len: usize,
    /// The first line is one long run of digits, which is most often a whole frame.
    is_long_run: bool,
}

#[derive(Clone, Copy)]
struct Dump {
    position: Position,
    last_len: usize,
    /// A `*` follows the latest row.
    repeats: bool,
    /// Other text follows it, such as a debugger's prompt.
    is_paused: bool,
}

/// What a line did to the open frame.
enum Step {
    Continued,
    Finished,
    /// The frame ended before this line, which must be read again.
    Interrupted,
}

pub(crate) struct Parser {
    lines: Lines,
    frame: Frame,
    row: Words,
    open: Open,
    in_brackets: bool,
    /// The link type of the last `# linktype:` comment.
    declared: Option<Link>,
    /// The link type that the caller knows the frames to have.
    pub(crate) forced: Option<Link>,
    seen_dump: bool,
    /// The first line of prose since the last frame. Only a dump excuses it, as its heading.
    prose: Option<(u64, String)>,
    /// The dump is one of Wireshark's extra buffers, such as reassembled data, and no frame.
    is_extra: bool,
}

impl Parser {
    pub(crate) fn new() -> Self {
        Self {
            lines: Lines::default(),
            frame: Frame::default(),
            row: Words::default(),
            open: Open::Nothing,
            in_brackets: false,
            declared: None,
            forced: None,
            seen_dump: false,
            prose: None,
            is_extra: false,
        }
    }

    /// The frame that [`Self::advance`] found.
    pub(crate) fn record(&self) -> Record<'_> {
        let bytes = self.frame.current();
        Record::new(self.link().unwrap_or_else(|| guess_link(bytes)), bytes)
    }

    fn link(&self) -> Option<Link> {
        self.forced.or(self.declared)
    }

    /// Gathers the next frame. False at the end of the input.
    pub(crate) fn advance(&mut self, buffer: &mut Buffer) -> Result<bool, Fault> {
        if self.frame.next_part() {
            return Ok(true);
        }
        while self.gather(buffer)? {
            if !std::mem::take(&mut self.is_extra) {
                return self.finish().map(|()| true);
            }
        }
        Ok(false)
    }

    fn gather(&mut self, buffer: &mut Buffer) -> Result<bool, Fault> {
        self.open = Open::Nothing;
        while let Some(len) = self.lines.fill(buffer)? {
            let step = self.take_line(&buffer.pending()[..len])?;
            if matches!(step, Step::Interrupted) {
                return Ok(true);
            }
            self.check_frame_len(self.frame.len() as u64)?;
            self.lines.consume(buffer, len);
            if matches!(step, Step::Finished) {
                return Ok(true);
            }
        }
        if !self.seen_dump {
            self.refuse_prose()?;
        }
        Ok(!matches!(self.open, Open::Nothing))
    }

    fn finish(&mut self) -> Result<(), Fault> {
        let may_hold_several = matches!(self.open, Open::Rows(_));
        let finished = match self.open {
            Open::Dump(Dump { repeats: true, .. }) => {
                Err("no offset follows the `*`; the end of the dump is missing".to_owned())
            }
            _ => self.frame.finish(may_hold_several),
        };
        finished.map_err(|problem| lines::fault(self.lines.number() - 1, problem))
    }

    fn take_line(&mut self, text: &[u8]) -> Result<Step, Fault> {
        let text = &*line::without_colours(lines::without_mark(text));
        self.row.clear();
        let in_dump = matches!(self.open, Open::Dump(_));
        let line =
            line::parse(text, in_dump, &mut self.row).map_err(|why| self.lines.fault(why))?;
        match (line, self.open) {
            (Line::Address, _) => {}
            (Line::Repeat, Open::Dump(dump)) => {
                self.open = Open::Dump(Dump { repeats: true, ..dump })
            }
            (Line::Repeat, Open::Rows(rows)) => self.frame.mark_repeat(rows.last_len),
            (Line::Row(offset), Open::Dump(dump)) if !offset.is_zero() => {
                return self.add_dump_row(offset, dump);
            }
            (Line::Plain(marks), Open::Rows(rows)) => return Ok(self.add_plain(marks, rows)),
            (Line::Gap, Open::Rows(_)) if self.in_brackets => {}
            (Line::Prose(_) | Line::Gap, Open::Dump(dump)) if dump.position.shows_memory() => {
                self.open = Open::Dump(Dump { is_paused: true, ..dump });
            }
            // A frame that a bad line cuts short is not delivered as if it were whole.
            (Line::Prose(problem), Open::Rows(_))
                if self.in_brackets || self.frame.lacks_bytes() =>
            {
                return Err(self.lines.fault(problem));
            }
            (_, Open::Dump(_) | Open::Rows(_)) => return Ok(Step::Interrupted),
            (Line::Row(offset), Open::Nothing) => {
                (self.seen_dump, self.prose, self.in_brackets) = (true, None, false);
                self.frame.start(self.link(), self.row.word_len(), offset.has_host_words);
                let position = Position::starting_at(offset);
                return self.add_dump_row(
                    offset,
                    Dump { position, last_len: 0, repeats: false, is_paused: false },
                );
            }
            (Line::Plain(marks), Open::Nothing) => return self.start_plain(marks),
            (Line::LinkType(link), _) => self.declared = Some(link),
            (Line::Prose(problem), _) => self.note_prose(text.trim_ascii(), problem)?,
            (Line::Gap | Line::Repeat, _) => {}
        }
        Ok(Step::Continued)
    }

    fn add_dump_row(&mut self, offset: Offset, mut dump: Dump) -> Result<Step, Fault> {
        let due = self.frame.len() as u64;
        // A closing offset may fall inside the last word, which `hexdump` and `od` fill up.
        let padding = if self.row.bytes.is_empty() { self.frame.word_len() as u64 - 1 } else { 0 };
        let fits = |place: u64| match place.checked_sub(due) {
            Some(left_out) => left_out == 0 || dump.repeats,
            None => due - place <= padding,
        };
        let Some(place) = dump.position.locate(offset, fits) else {
            let is_next_dump =
                dump.is_paused || (dump.position.shows_memory() && self.frame.is_whole());
            return match is_next_dump {
                true => Ok(Step::Interrupted),
                false => Err(self.lines.fault(dump.position.mismatch(offset, self.frame.len()))),
            };
        };
        self.check_frame_len(place)?;
        if place > due && !(place - due).is_multiple_of(dump.last_len as u64) {
            return Err(self.lines.fault(dump.position.mismatch(offset, self.frame.len())));
        }
        self.frame.resize(place as usize, dump.last_len);
        self.frame.push(&self.row.bytes);
        let last_len = self.row.bytes.len();
        self.open = Open::Dump(Dump { last_len, repeats: false, is_paused: false, ..dump });
        Ok(Step::Continued)
    }

    fn start_plain(&mut self, marks: Marks) -> Result<Step, Fault> {
        self.note_brackets(marks);
        let (width, is_solid) = (self.row.bytes.len(), self.row.is_solid());
        if width == 0 && (marks.opens || marks.closes) {
            return Ok(Step::Continued);
        }
        self.refuse_prose()?;
        if is_solid && self.declared.is_some() && !self.in_brackets {
            self.frame.set_exactly(self.link(), &self.row.bytes);
            return Ok(Step::Finished);
        }
        self.frame.start(self.link(), self.row.word_len(), false);
        self.frame.push(&self.row.bytes);
        self.open =
            Open::Rows(Rows { width, last_len: width, is_long_run: is_solid && width > NARROW });
        let is_whole =
            if width > NARROW { !self.frame.lacks_bytes() } else { self.frame.is_whole() };
        let is_finished = marks.closes || width == 0 || (is_whole && !self.in_brackets);
        Ok(if is_finished { Step::Finished } else { Step::Continued })
    }

    fn add_plain(&mut self, marks: Marks, rows: Rows) -> Step {
        let len = self.row.bytes.len();
        let is_next_array = marks.opens && !marks.closes && !self.in_brackets;
        if is_next_array || (len > 0 && !self.continues(rows)) {
            return Step::Interrupted;
        }
        self.note_brackets(marks);
        self.frame.push(&self.row.bytes);
        self.open = Open::Rows(Rows { last_len: len, ..rows });
        let is_last = len < rows.width && !self.in_brackets && !self.frame.lacks_bytes();
        if marks.closes || is_last { Step::Finished } else { Step::Continued }
    }

    /// Whether the line that was just read belongs to the open frame.
    fn continues(&self, rows: Rows) -> bool {
        let len = self.row.bytes.len();
        // Among even, narrow rows of an unfinished frame, what looks like a header is payload.
        let is_even = len <= rows.width.min(NARROW) && rows.last_len == rows.width;
        let is_inside = (is_even || self.in_brackets && len <= NARROW) && !self.frame.is_whole();
        if !is_inside && self.frame.is_followed_by(&self.row.bytes) {
            false
        } else if self.in_brackets {
            true
        } else if rows.is_long_run && self.frame.lacks_bytes() {
            len == rows.width || (len < rows.width && self.frame.is_completed_by(len))
        } else {
            self.frame.lacks_bytes() || (len <= rows.width && rows.last_len == rows.width)
        }
    }

    fn note_brackets(&mut self, marks: Marks) {
        self.in_brackets = marks.opens || (self.in_brackets && !marks.closes);
    }

    fn note_prose(&mut self, text: &[u8], problem: String) -> Result<(), Fault> {
        let is_frame = text.starts_with(b"Frame") || text.starts_with(b"Packet");
        self.is_extra = text.ends_with(b" bytes):") && !is_frame;
        let (first, _) = self.prose.get_or_insert((self.lines.number(), problem));
        if self.lines.number() - *first >= MAX_PROSE_LINES {
            return Err(self
                .lines
                .fault(format!("no hex within the limit of {MAX_PROSE_LINES} lines")));
        }
        Ok(())
    }

    fn refuse_prose(&mut self) -> Result<(), Fault> {
        self.prose.take().map_or(Ok(()), |(line, problem)| Err(lines::fault(line, problem)))
    }

    fn check_frame_len(&self, len: u64) -> Result<(), Fault> {
        if len > MAX_FRAME_BYTES as u64 {
            return Err(self
                .lines
                .fault(format!("a frame passes the limit of {MAX_FRAME_BYTES} bytes")));
        }
        Ok(())
    }
}
