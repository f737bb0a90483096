//! Lists the storage commands of a capture, and saves their data.

use std::cmp::Reverse;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use ibraw_packets::Packet;
use ibraw_packets::crc::Verdict;
use ibraw_packets::storage::Protocol;
use ibraw_storage::{Io, Observer, Place, Problem, Summary, Tracker};

use crate::input::Chunk;
use crate::print::counted;
use crate::{Error, Event, Input, Job, Result};

/// The most problems that are each given as a warning. The rest are counted.
pub const MAX_LISTED_PROBLEMS: u64 = 100;
/// The most queues whose summaries are held for the end. Those with the fewest commands go first.
pub const MAX_HELD_SUMMARIES: usize = 1024;
/// Text is written once this much has gathered.
const BUFFER: usize = 64 * 1024;

/// Writes a line for each command of a capture.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lister {
    /// The protocol of the connections whose CM REQ is missing or names none.
    pub assumed: Option<Protocol>,
    /// The folder that gets a file for each command's data. No file in it is replaced.
    pub extract: Option<PathBuf>,
    /// Lines are JSON objects.
    pub json: bool,
    /// Each queue's summary is written, in place of its commands.
    pub summaries_only: bool,
}

/// What a [`Lister`] found in all. It prints as the closing report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// The queues that were not written, by falling mean latency.
    pub summaries: Vec<Summary>,
    /// How many queues there were.
    pub queues: u64,
    /// How many of them had a known protocol.
    pub known_queues: u64,
    /// The frames read.
    pub frames: u64,
    /// The packets that were left out for a wrong ICRC.
    pub damaged_packets: u64,
    /// The messages that were malformed or unreadable, and the uses of stale keys.
    pub problems: u64,
    /// The files written.
    pub files: u64,
    /// The queue of a known protocol with the highest mean latency.
    pub slowest: Option<Summary>,
}

struct Listing<'a> {
    settings: &'a Lister,
    job: &'a Job,
    out: &'a mut dyn Write,
    text: String,
    totals: Totals,
    error: Option<Error>,
}

impl Lister {
    /// The totals stand even if the result is an error: they cover all before the damage.
    pub fn run(&self, mut input: Input, out: &mut dyn Write, job: &Job) -> (Totals, Result<()>) {
        let tracker = Tracker::new().trusting_crcs();
        let mut tracker = self.assumed.into_iter().fold(tracker, Tracker::assuming);
        let (text, totals) = Default::default();
        let mut listing = Listing { settings: self, job, out, text, totals, error: None };
        if let Some(folder) = &self.extract {
            tracker = tracker.keeping_data();
            listing.error =
                fs::create_dir_all(folder).err().map(|why| Error::cannot_write(folder, why));
        }
        let verify = |chunk: &Chunk, damaged: &mut Vec<bool>| {
            damaged.clear();
            damaged.extend(chunk.frames().iter().map(|record| Packet::with(record, is_damaged)));
        };
        if listing.goes_on() {
            input.work_ahead(Vec::new, verify, |chunk, damaged| {
                for ((number, record), damaged) in
                    (chunk.first..).zip(chunk.frames().iter()).zip(damaged)
                {
                    Packet::with(record, |it| listing.take(&mut tracker, number, it, *damaged));
                }
                listing.goes_on()
            });
        }
        while listing.goes_on()
            && let Some((number, record)) = input.next_frame()
        {
            Packet::with(record, |it| listing.take(&mut tracker, number, it, is_damaged(it)));
            if input.may_block() {
                listing.flush();
            }
        }
        tracker.finish(&mut listing);
        listing.flush();
        listing.totals.summaries.sort_by_key(|own| (Reverse(mean_latency(own)), own.queue));
        (listing.totals, listing.error.map_or_else(|| input.finish(), Err))
    }
}

fn mean_latency(summary: &Summary) -> Option<std::time::Duration> {
    summary.mean().map(|mean| mean.latency())
}

fn is_damaged(packet: &Packet<'_>) -> bool {
    packet.icrc() == Some(Verdict::Bad)
}

impl Listing<'_> {
    fn goes_on(&self) -> bool {
        self.error.is_none() && !self.job.is_stopped()
    }

    fn take(&mut self, tracker: &mut Tracker, number: u64, packet: &Packet<'_>, is_damaged: bool) {
        self.totals.frames = number;
        if is_damaged {
            self.totals.damaged_packets += 1;
        } else {
            tracker.push(number, packet, self);
        }
    }

    fn flush(&mut self) {
        if let Err(why) = self.out.write_all(self.text.as_bytes()).and_then(|()| self.out.flush()) {
            self.error.get_or_insert(Error::io("cannot write to the output stream", why));
        }
        self.text.clear();
    }

    fn end_line(&mut self) {
        self.text.push('\n');
        if self.text.len() >= BUFFER {
            self.flush();
        }
    }

    fn extract(&mut self, io: &Io) -> Option<String> {
        let folder = self.settings.extract.as_ref().filter(|_| self.error.is_none())?;
        io.data.kept().next()?;
        let path =
            save(folder, io).map_err(|why| self.error = Some(Error::cannot_write(folder, why)));
        self.totals.files += u64::from(path.is_ok());
        Some(path.ok()?.display().to_string())
    }
}

impl Observer for Listing<'_> {
    fn io(&mut self, io: Io) {
        let file = self.extract(&io);
        if self.settings.summaries_only {
            return;
        }
        if self.settings.json {
            io.push_json(&mut self.text, file.as_deref());
        } else {
            io.push_text(&mut self.text);
            self.text.extend(file.iter().flat_map(|file| [" > ", file]));
        }
        self.end_line();
    }

    fn problem(&mut self, problem: Problem) {
        self.totals.problems += 1;
        if self.totals.problems <= MAX_LISTED_PROBLEMS {
            self.job.emit(Event::Warning(&problem.to_string()));
        }
    }

    fn summary(&mut self, summary: Summary) {
        let totals = &mut self.totals;
        totals.queues += 1;
        totals.known_queues += u64::from(summary.service.is_some());
        if summary.service.is_some()
            && mean_latency(&summary) > totals.slowest.as_ref().and_then(mean_latency)
        {
            totals.slowest = Some(summary.clone());
        }
        if !self.settings.summaries_only {
            if totals.summaries.len() >= MAX_HELD_SUMMARIES {
                totals.summaries.sort_by_key(|own| Reverse(own.commands));
                totals.summaries.truncate(MAX_HELD_SUMMARIES / 2);
            }
            return totals.summaries.push(summary);
        }
        if self.settings.json {
            summary.push_json(&mut self.text);
        } else {
            _ = write!(self.text, "{summary}");
        }
        self.end_line();
    }
}

/// Writes a command's data to a new file. Its name holds nothing from a packet but numbers.
fn save(folder: &Path, io: &Io) -> io::Result<PathBuf> {
    let place = match io.place {
        Some(Place::Lba(lba)) => format!("-lba{lba}"),
        Some(Place::Offset(offset)) => format!("-at{offset}"),
        _ => String::new(),
    };
    let stem = format!("{:08}-{}-{}{place}", io.frame, io.protocol_name(), io.op);
    let ending =
        if io.holes.is_empty() && io.data.end() == io.bytes { "bin" } else { "partial.bin" };
    let mut path = folder.join(format!("{stem}.{ending}"));
    let mut copy = 1;
    let mut file = loop {
        match File::create_new(&path) {
            Err(why) if why.kind() == ErrorKind::AlreadyExists => copy += 1,
            created => break created?,
        }
        path = folder.join(format!("{stem}-{copy}.{ending}"));
    };
    for (offset, bytes) in io.data.kept() {
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)?;
    }
    file.set_len(io.holes.last().map_or(0, |hole| hole.end).max(io.data.end()))?;
    Ok(path)
}

impl std::fmt::Display for Totals {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.summaries.iter().try_for_each(|summary| writeln!(out, "{summary}"))?;
        write!(out, "{} in {}", counted(self.queues, "queue"), counted(self.frames, "frame"))?;
        let unshown =
            if self.summaries.is_empty() { 0 } else { self.queues - self.summaries.len() as u64 };
        let counts = [
            (unshown, "small queue", "not shown"),
            (self.damaged_packets, "packet", "left out for a wrong ICRC"),
            (self.problems.saturating_sub(MAX_LISTED_PROBLEMS), "more problem", "not shown"),
            (self.files, "file", "written"),
        ];
        for (count, noun, what) in counts.into_iter().filter(|(count, ..)| *count > 0) {
            write!(out, "; {} {what}", counted(count, noun))?;
        }
        out.write_str(".")?;
        match self.slowest.as_ref().and_then(|queue| Some((queue.title(), queue.latencies()?))) {
            Some((title, latencies)) if self.known_queues > 1 => {
                write!(out, "\nThe slowest on average is {title}: {latencies}.")
            }
            _ => Ok(()),
        }
    }
}
