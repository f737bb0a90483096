//! Text for testbenches: beats of an AXI4-Stream bus, and bytes for `$readmemh`.

use std::fmt;
use std::str::FromStr;

use ibraw_packets::{Link, Record};

use crate::buffer::Buffer;
use crate::error::Fault;
use crate::hex::{self, Lines};
use crate::{MAX_BUS_BITS, MAX_FRAME_BYTES};

const PREAMBLE: [u8; 8] = 0x5555_5555_5555_55d5_u64.to_be_bytes();

/// An AXI4-Stream bus. As text, a beat is a line of `TDATA TKEEP TLAST` in hex, with a frame's
/// first byte in the lowest lane.
///
/// ```
/// let bus: ibraw_captures::AxisBus = "axis:32".parse()?;
/// let mut text = String::new();
/// bus.push_beats(&mut text, &[1, 2, 3, 4, 5]);
/// assert_eq!(text, "04030201 f 0\n00000005 1 1\n");
/// # Ok::<(), ibraw_captures::BusError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisBus {
    lanes: usize,
}

/// A bus cannot have this width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a bus is written axis:BITS, where BITS is a multiple of 8 up to {MAX_BUS_BITS}")]
#[non_exhaustive]
pub struct BusError;

impl AxisBus {
    /// A bus whose TDATA is `bits` wide.
    pub fn new(bits: usize) -> Result<Self, BusError> {
        let is_valid = (8..=MAX_BUS_BITS).contains(&bits) && bits.is_multiple_of(8);
        is_valid.then_some(Self { lanes: bits / 8 }).ok_or(BusError)
    }

    /// The width of TDATA.
    pub fn bits(self) -> usize {
        8 * self.lanes
    }

    /// Appends the beats of `frame`. An empty frame is one beat that keeps no lane.
    pub fn push_beats(self, out: &mut String, frame: &[u8]) {
        let beats = frame.len().div_ceil(self.lanes).max(1);
        for beat in 0..beats {
            let rest = &frame[beat * self.lanes..];
            let kept = rest.len().min(self.lanes);
            out.extend(std::iter::repeat_n("00", self.lanes - kept));
            out.extend(
                rest[..kept].iter().rev().flat_map(|&byte| hex::digits(byte).map(char::from)),
            );
            out.push(' ');
            let nibbles = (0..self.lanes.div_ceil(4)).rev();
            out.extend(
                nibbles.map(|nibble| {
                    ['0', '1', '3', '7', 'f'][kept.saturating_sub(4 * nibble).min(4)]
                }),
            );
            out.push_str(if beat + 1 == beats { " 1\n" } else { " 0\n" });
        }
    }
}

/// Reads `axis:BITS`.
impl FromStr for AxisBus {
    type Err = BusError;

    fn from_str(text: &str) -> Result<Self, BusError> {
        Self::new(text.strip_prefix("axis:").and_then(|bits| bits.parse().ok()).ok_or(BusError)?)
    }
}

impl fmt::Display for AxisBus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "axis:{}", self.bits())
    }
}

/// Appends `frame` as a byte a line, for Verilog's `$readmemh`.
pub fn push_mem(out: &mut String, frame: &[u8]) {
    for &byte in frame {
        out.extend(hex::digits(byte).map(char::from));
        out.push('\n');
    }
}

/// Gathers beats into frames.
pub(crate) struct Parser {
    bus: AxisBus,
    lines: Lines,
    frame: Vec<u8>,
    declared: Option<Link>,
}

impl Parser {
    pub(crate) fn new(bus: AxisBus) -> Self {
        Self { bus, lines: Lines::default(), frame: Vec::new(), declared: None }
    }

    /// The frame that [`Self::advance`] found.
    pub(crate) fn record(&self) -> Record<'_> {
        Record::new(self.declared.unwrap_or_else(|| hex::guess_link(&self.frame)), &self.frame)
    }

    /// Gathers the next frame. False at the end of the input.
    pub(crate) fn advance(&mut self, buffer: &mut Buffer) -> Result<bool, Fault> {
        self.frame.clear();
        while let Some(len) = self.lines.fill(buffer)? {
            let line = String::from_utf8_lossy(&buffer.pending()[..len]);
            let is_last = self.take_line(&line).map_err(|problem| self.lines.fault(problem))?;
            self.lines.consume(buffer, len);
            if is_last {
                // A bus such as GMII carries it, but it is no part of the frame.
                if self.frame.starts_with(&PREAMBLE) {
                    self.frame.drain(..PREAMBLE.len());
                }
                return Ok(true);
            }
        }
        match self.frame.len() {
            0 => Ok(false),
            len => Err(self
                .lines
                .fault(format!("the input ends {len} bytes into a frame, with no TLAST"))),
        }
    }

    /// Appends the kept lanes of a beat, and returns its TLAST.
    fn take_line(&mut self, line: &str) -> Result<bool, String> {
        let line = line.trim_start_matches('\u{feff}');
        let (beat, comment) = line.split_once('#').unwrap_or((line, ""));
        self.declared = hex::link_type(comment)?.or(self.declared);
        let beat = beat.split_once("//").map_or(beat, |(beat, _)| beat).replace('_', "");
        let words = beat.split(|letter: char| letter.is_whitespace() || letter == ',');
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).map(without_radix).collect();
        let (data, keep, last) = match words[..] {
            [] => return Ok(false),
            [data, keep, last @ ("0" | "1")] => (data.as_bytes(), keep.as_bytes(), last),
            _ => return Err("a beat is TDATA TKEEP TLAST in hex, where TLAST is 0 or 1".into()),
        };
        let too_wide = |name| format!("{name} is wider than on a bus of {} bits", self.bus.bits());
        if data.len() > 2 * self.bus.lanes {
            return Err(too_wide("TDATA"));
        }
        for lane in 0..4 * keep.len() {
            if nibble(keep, lane / 4).ok_or("TKEEP is not hex")? >> (lane % 4) & 1 == 0 {
                continue;
            }
            if lane >= self.bus.lanes {
                return Err(too_wide("TKEEP"));
            }
            // A simulator prints `x` for what was never driven, which only matters in a kept lane.
            let byte = nibble(data, 2 * lane + 1).zip(nibble(data, 2 * lane));
            let (high, low) = byte.ok_or_else(|| format!("lane {lane} is kept, but is not hex"))?;
            self.frame.push(high << 4 | low);
        }
        if self.frame.len() > MAX_FRAME_BYTES {
            return Err(format!("a frame passes the limit of {MAX_FRAME_BYTES} bytes"));
        }
        Ok(last == "1")
    }
}

/// `word` without `0x` or `64'h`.
fn without_radix(word: &str) -> &str {
    let digits = word
        .strip_prefix("0x")
        .filter(|it| it.starts_with(|digit: char| digit.is_ascii_hexdigit()));
    digits.or(word.split_once("'h").map(|(_, digits)| digits)).unwrap_or(word)
}

/// The digit `index` places from the right. Leading zeros may be left out.
fn nibble(digits: &[u8], index: usize) -> Option<u8> {
    digits
        .iter()
        .nth_back(index)
        .map_or(Some(0), |&digit| Some(char::from(digit).to_digit(16)? as u8))
}
