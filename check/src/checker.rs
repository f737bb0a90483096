//! Takes frames in, and hands each to the rules that apply.

use ibraw_packets::headers::Bth;
use ibraw_packets::{Batch, Kind, Packet, Record, Timestamp};

use crate::address::Hosts;
use crate::congestion::Congestion;
use crate::frame::{self, Soundness};
use crate::management::Management;
use crate::obstacle::Diagnosis;
use crate::recorder::{Coverage, Entry, Handling, Recorder};
use crate::reporter::{Reporter, Stamp};
use crate::screen::Screened;
use crate::transport::{Arrival, Connections, MAX_QPS};
use crate::upper::Upper;
use crate::{Observer, Passage, Rule, Screening, Severity, Summary, UpperLayer};

/// How often, in nanoseconds of the capture's time, waiting findings are looked at.
const SWEEP_INTERVAL: u64 = 250_000_000;

/// Checks a stream of frames, in memory that depends on the number of QPs alone.
///
/// ```
/// use ibraw_check::{Checker, Finding, Rule};
/// use ibraw_packets::{Packet, language};
///
/// let mut checker = Checker::new();
/// let mut findings: Vec<Finding> = Vec::new();
/// for (number, record) in (1..).zip(language::build("rc-send-only bth.psn=1,2,4")?.iter()) {
///     checker.check(number, &Packet::new(record), &mut findings);
/// }
/// let summary = checker.finish(&mut findings);
/// assert_eq!((findings[0].frame, findings[0].rule), (3, Rule::PsnGap));
/// assert_eq!((summary.errors, summary.warnings), (0, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Checker {
    rules: Rules,
    recorder: Recorder,
    coverage: Coverage,
    diagnosis: Diagnosis,
    summary: Summary,
    now: Timestamp,
    last_sweep: Timestamp,
}

/// The rules that remember earlier frames.
#[derive(Debug)]
struct Rules {
    connections: Connections,
    management: Management,
    congestion: Congestion,
    icrc: frame::IcrcMistakes,
    upper: Upper,
}

impl Default for Checker {
    fn default() -> Self {
        Self::new()
    }
}

impl Checker {
    /// A checker with every rule but those of an [upper layer](Self::with_upper_layer).
    pub fn new() -> Self {
        Self {
            rules: Rules {
                connections: Connections::new(MAX_QPS),
                management: Management::default(),
                congestion: Congestion::default(),
                icrc: frame::IcrcMistakes::default(),
                upper: Upper::default(),
            },
            recorder: Recorder::default(),
            coverage: Coverage::default(),
            diagnosis: Diagnosis::default(),
            summary: Summary::default(),
            now: Timestamp(0),
            last_sweep: Timestamp(0),
        }
    }

    /// Neither reports nor counts the findings of these rules. A frame that breaks only such rules
    /// is followed like a sound one.
    #[must_use]
    pub fn ignoring(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        rules.into_iter().for_each(|rule| self.summary.options.ignored |= 1 << rule as u32);
        self
    }

    /// Takes the capture to be whole and exact, as a simulation's is. Nothing is then blamed on
    /// the recorder, and a request with no response, or a response with no request, is an error.
    #[must_use]
    pub fn strict(mut self) -> Self {
        (self.summary.options.strict, self.recorder.is_exact) = (true, true);
        self
    }

    /// Takes frames that end early to have been cut to `bytes` on their way to the recorder, where
    /// the capture cannot show that itself. It has no effect on a [strict](Self::strict) check.
    #[must_use]
    pub fn truncated_to(mut self, bytes: u32) -> Self {
        self.recorder.cuts.stated = Some(bytes);
        self
    }

    /// Also calls [`Observer::point`] for each packet of a connection.
    #[must_use]
    pub fn with_points(mut self) -> Self {
        self.summary.options.points = true;
        self
    }

    /// Also applies [`Rule::IoError`] and [`Rule::StaleRkey`], through `ibraw_storage::StorageRules`.
    #[must_use]
    pub fn with_upper_layer(mut self, layer: impl UpperLayer + 'static) -> Self {
        self.summary.options.has_upper_layer = true;
        self.rules.upper = Upper::new(Box::new(layer));
        self
    }

    /// Follows this many QPs at once, in place of [`MAX_QPS`].
    #[must_use]
    pub fn with_max_qps(mut self, limit: usize) -> Self {
        self.rules.connections.set_limit(limit);
        self
    }

    /// Checks the next frame. Findings refer to it by `number`.
    #[inline]
    pub fn check(&mut self, number: u64, packet: &Packet<'_>, observer: &mut dyn Observer) {
        self.take(number, packet, true, observer);
    }

    /// As [`Self::check`], or unless `selected` as [`Self::skip`], for a frame that a bridge
    /// recorded as it came, and then treated as `passage` says. A bridge neither cuts a frame nor
    /// records it twice, so its checker looks for neither.
    pub fn check_bridged(
        &mut self,
        frame: u64,
        packet: &Packet<'_>,
        passage: Passage,
        selected: bool,
        observer: &mut dyn Observer,
    ) {
        self.recorder.is_exact = true;
        self.summary.scope.filtered_out += u64::from(!selected);
        if passage != Passage::default() && packet.wire().is_some() {
            let (record, hosts) = (packet.record(), Hosts::of(packet));
            let dest_qp = packet.bth().map(Bth::dest_qp);
            let at = Stamp { frame, time: record.time, selected, hosts, dest_qp };
            let (rules, mut out) = self.reporting(at, observer);
            passage.report(packet, &mut out);
            if passage.hides(packet) {
                out.plot_frame(&record);
                let has_icrc =
                    !frame::check(packet, false, &mut rules.icrc, &mut out).is_crc_unknown;
                self.summary.frames += u64::from(selected);
                self.summary.rdma_frames += u64::from(selected);
                return self.summary.note_judged(selected, has_icrc, Handling::default(), &record);
            }
        }
        self.take(frame, packet, selected, observer);
    }

    /// As [`Self::check`], for a frame that is not dissected yet, which most then need not be.
    pub fn check_record(&mut self, number: u64, record: Record<'_>, observer: &mut dyn Observer) {
        match Screened::plain(record) {
            Some(screened) => self.take_rdma(number, &record, &screened, true, observer),
            None => Packet::with(record, |packet| self.check(number, packet, observer)),
        }
    }

    /// Does what [`Self::check`] would for each of `frames`, numbered from `first`.
    ///
    /// # Panics
    ///
    /// If `screening` is of fewer or more frames.
    pub fn check_screened(
        &mut self,
        first: u64,
        frames: &Batch,
        screening: &Screening,
        observer: &mut dyn Observer,
    ) {
        assert_eq!(frames.len(), screening.frames.len(), "the screening is of other frames");
        for ((number, record), screened) in (first..).zip(frames.iter()).zip(&screening.frames) {
            match screened {
                Some(screened) => self.take_rdma(number, &record, screened, true, observer),
                None => Packet::with(record, |it| self.take_other(number, it, true, observer)),
            }
        }
    }

    /// Follows a frame that a filter leaves out: nothing is reported about it, and its absence
    /// makes no gap.
    #[inline]
    pub fn skip(&mut self, number: u64, packet: &Packet<'_>, observer: &mut dyn Observer) {
        self.summary.scope.filtered_out += 1;
        self.take(number, packet, false, observer);
    }

    /// Says that the recorder dropped this many frames, so that a stall is not blamed on the link.
    pub fn note_drops(&mut self, frames: u64) {
        self.coverage.has_drops |= frames > 0;
        self.summary.scope.dropped += frames;
    }

    /// Says that the input broke off, so that the verdict speaks only of what came before.
    pub fn note_broken_input(&mut self) {
        self.summary.scope.is_broken_off = true;
    }

    /// Tells a live check the time while no frames come, so that waiting findings come out.
    pub fn advance_to(&mut self, now: Timestamp, observer: &mut dyn Observer) {
        if self.recorder.is_overdue(now) {
            self.release(true, observer);
        }
        if !self.recorder.is_holding() {
            self.tick(now, observer);
        }
    }

    /// Reports the findings that were waiting and every connection, and gives the totals.
    pub fn finish(mut self, observer: &mut dyn Observer) -> Summary {
        self.release(true, observer);
        let (obstacle, first) = self.diagnosis.conclude(&self.summary);
        self.summary.scope.obstacle = obstacle;
        // An input that breaks off before its first frame is not known to be empty.
        let is_unread = self.summary.scope.is_broken_off && self.summary.frames == 0;
        let is_blind = self.summary.scope.judged == 0 && !is_unread;
        let (rules, mut out) = self.reporting(Stamp::idle(self.now), observer);
        rules.upper.finish(&mut out);
        rules.management.finish(&mut out);
        rules.connections.finish(&mut out);
        if let Some(obstacle) = obstacle.filter(|_| is_blind) {
            let severity = if out.options().strict { Severity::Error } else { Severity::Warning };
            let message = format_args!("no frame could be judged as RDMA: {obstacle}");
            out.back_at(first).report_as(severity, Rule::NothingChecked, message);
        }
        self.summary.options.points = false;
        self.summary
    }

    #[inline]
    fn tick(&mut self, now: Timestamp, observer: &mut dyn Observer) {
        self.now = now;
        if now.0.saturating_sub(self.last_sweep.0) >= SWEEP_INTERVAL {
            self.sweep(observer);
        }
    }

    #[cold]
    fn sweep(&mut self, observer: &mut dyn Observer) {
        self.last_sweep = self.now;
        let (rules, mut out) = self.reporting(Stamp::idle(self.now), observer);
        rules.connections.expire(&mut out);
        rules.management.expire(&mut out);
    }

    #[inline]
    fn reporting<'a>(
        &'a mut self,
        at: Stamp,
        observer: &'a mut dyn Observer,
    ) -> (&'a mut Rules, Reporter<'a>) {
        let Self { rules, summary, coverage, .. } = self;
        (rules, Reporter { observer, summary, coverage, at, recall: None })
    }

    fn take(
        &mut self,
        number: u64,
        packet: &Packet<'_>,
        selected: bool,
        observer: &mut dyn Observer,
    ) {
        match Screened::of(packet) {
            Some(screened) => {
                self.take_rdma(number, &packet.record(), &screened, selected, observer)
            }
            None => self.take_other(number, packet, selected, observer),
        }
    }

    fn take_other(
        &mut self,
        frame: u64,
        packet: &Packet<'_>,
        selected: bool,
        observer: &mut dyn Observer,
    ) {
        let at = Stamp { frame, selected, ..Stamp::idle(packet.record().time) };
        self.summary.frames += u64::from(selected);
        if matches!(packet.kind(), Kind::Pfc | Kind::Pause) {
            self.summary.scope.judged += u64::from(selected);
            self.summary.scope.flow_control += u64::from(selected);
            let (rules, mut out) = self.reporting(at, observer);
            out.plot_frame(&packet.record());
            rules.congestion.flow_control(packet, &mut out);
        } else {
            self.diagnosis.examine(packet, at);
            Hosts::of(packet).into_iter().for_each(|hosts| self.coverage.note_direction(hosts));
        }
        if !self.recorder.is_holding() {
            self.tick(at.time, observer);
        }
    }

    #[inline(always)]
    fn take_rdma(
        &mut self,
        number: u64,
        record: &Record<'_>,
        screened: &Screened,
        selected: bool,
        observer: &mut dyn Observer,
    ) {
        let Screened { length, sighting, arrival } = screened;
        self.summary.frames += u64::from(selected);
        self.summary.rdma_frames += u64::from(selected);
        self.recorder.cuts.note(*length);
        let mut entry = Entry { number, selected, length: *length, recall: None };
        let has_icrc = sighting.is_some_and(|sighting| sighting.content.icrc.is_some());

        // Nearly every frame is simply the next of its stream, and needs no search of the history.
        if let (Some(arrival), Some(sighting), false) =
            (arrival, sighting, self.recorder.is_holding())
            && let Some(handling) = self.recorder.handling(&entry)
            && handling.is_cut == length.ends_early()
            && let Some(slot) = self.rules.connections.continued_by(arrival)
        {
            self.recorder.history.push(sighting);
            self.summary.note_judged(selected, has_icrc, handling, record);
            let (rules, mut out) =
                self.reporting(arrival.stamp(number, record, selected), observer);
            rules.congestion.plain_data();
            out.plot_frame(record);
            rules.connections.follow_next(slot, arrival, &mut out);
            rules.follow_above(record, arrival, &mut out);
            return self.tick(record.time, observer);
        }

        entry.recall = sighting.as_ref().map(|sighting| self.recorder.history.recall(sighting));
        match (self.recorder.handling(&entry).filter(|_| !self.recorder.is_holding()), arrival) {
            (Some(handling), Some(arrival)) if handling.is_cut == length.ends_early() => {
                self.summary.note_judged(selected, has_icrc, handling, record);
                let at = arrival.stamp(number, record, selected);
                let (rules, mut out) = self.reporting(at, observer);
                out.recall = entry.recall.as_ref().map(|recall| (record, recall));
                rules.congestion.plain_data();
                if !handling.is_copy {
                    out.plot_frame(record);
                    rules.connections.follow(arrival, &mut out);
                    rules.follow_above(record, arrival, &mut out);
                }
                self.tick(record.time, observer);
            }
            (Some(handling), _) => self.judge(&entry, record, handling, observer),
            (None, _) => {
                self.recorder.hold(entry, *record);
                self.release(false, observer);
            }
        }
    }

    /// Judges the held frames that can be, or with `must` all of them.
    fn release(&mut self, must: bool, observer: &mut dyn Observer) {
        while let Some((entry, frame, handling)) = self.recorder.release(must) {
            frame.iter().for_each(|record| self.judge(&entry, &record, handling, observer));
        }
    }

    /// Takes an RDMA frame through all the rules.
    #[inline(never)]
    fn judge(
        &mut self,
        entry: &Entry,
        record: &Record<'_>,
        handling: Handling,
        observer: &mut dyn Observer,
    ) {
        let (packet, &Entry { number: frame, selected, .. }) = (&Packet::new(*record), entry);
        let (hosts, bth) = (Hosts::of(packet), packet.bth());
        let at =
            Stamp { frame, time: record.time, selected, hosts, dest_qp: bth.map(Bth::dest_qp) };
        let (rules, mut out) = self.reporting(at, observer);
        out.recall = entry.recall.as_ref().map(|recall| (record, recall));
        let inspected = frame::check(packet, handling.is_cut, &mut rules.icrc, &mut out);
        if let (Some(hosts), Some(bth)) = (hosts, bth) {
            match handling.is_copy {
                true => rules.congestion.copy(packet, bth, &mut out),
                false => rules.follow(packet, hosts, bth, inspected.soundness, &mut out),
            }
        }
        if bth.is_none() && packet.stop().is_some() && !inspected.has_remarks {
            self.summary.unverified += u64::from(selected);
            self.summary.scope.headless += u64::from(selected);
            self.diagnosis.examine(packet, at);
        } else {
            self.summary.note_judged(selected, !inspected.is_crc_unknown, handling, record);
        }
        self.tick(record.time, observer);
    }
}

impl Rules {
    #[inline(always)]
    fn follow_above(&mut self, record: &Record<'_>, arrival: &Arrival, out: &mut Reporter<'_>) {
        if self.upper.wants(arrival.opcode()) {
            self.upper.follow_record(record, out);
        }
    }

    fn follow(
        &mut self,
        packet: &Packet<'_>,
        hosts: Hosts,
        bth: &Bth,
        soundness: Soundness,
        out: &mut Reporter<'_>,
    ) {
        out.plot_frame(&packet.record());
        let is_mad = matches!(packet.kind(), Kind::Mad(_));
        if soundness != Soundness::Sound || packet.operation().is_none() {
            out.coverage.note_unplaced();
        }
        if soundness != Soundness::Sound {
            let has_only_bad_crc = soundness == Soundness::BadCrc && !is_mad;
            return self.connections.follow_damaged(packet, hosts, bth, has_only_bad_crc, out);
        }
        self.congestion.transport(packet, bth, out);
        if is_mad {
            out.coverage.note_direction(hosts);
            if let Some(handshake) = self.management.follow(packet, hosts, out) {
                self.connections.establish(&handshake, out);
            }
        } else if packet.operation().is_none() {
            self.connections.follow_opaque(hosts, bth);
        } else {
            self.management.multicast(packet, bth, out);
            if let Some(arrival) = Arrival::of(packet, hosts, bth) {
                self.connections.follow(&arrival, out);
            }
        }
        if is_mad || self.upper.wants(bth.opcode()) {
            self.upper.follow(packet, out);
        }
    }
}
