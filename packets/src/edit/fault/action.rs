//! What a fault does: the WHAT of `WHAT@WHICH if FILTER`.

use core::time::Duration;

use crate::language::{Word, parse_duration, parse_number};
use crate::{Diagnostic, Edits};

/// What a fault does to a frame that it hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultAction {
    /// The frame is lost: by `drop`, in a `burst`, or while the link is `down`.
    Drop,
    /// It is sent once more.
    Duplicate,
    /// It trades places with the next frame.
    Swap,
    /// It waits, and so do the frames behind it.
    Delay,
    /// It waits while others pass.
    Hold,
    /// Its bytes change.
    Edit,
}

#[derive(Clone, Debug)]
pub(super) enum Effect {
    /// Drops `length` frames, of which `left` are still to come. `drop` is a burst of one.
    Burst {
        length: u64,
        left: u64,
    },
    /// Drops every frame for so long.
    Down(Duration),
    Duplicate,
    Delay(Duration),
    Wait(Wait),
    Edit(Edits),
}

/// What a frame that was taken out of the stream waits for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Wait {
    /// The next frame, to trade places and times with it.
    Swap,
    /// So many other frames.
    Frames(u64),
    Time(Duration),
}

const FORMS: [&str; 7] = ["drop", "dup", "swap", "delay:5ms", "burst:5", "hold:3", "down:100ms"];
const HELP: &str = "use drop, dup, swap, delay:TIME, burst:FRAMES, hold:FRAMES, hold:TIME, down:TIME or FIELD=VALUE";

impl Effect {
    pub(super) fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        if word.text().contains('=') {
            let mut edits = Edits::new();
            edits.set_word(word)?;
            return Ok(Self::Edit(edits));
        }
        let (name, amount) =
            word.split_once(":").map_or((word, None), |(name, amount)| (name, Some(amount)));
        Ok(match amount {
            None if name.is("drop") => Self::Burst { length: 1, left: 0 },
            None if name.is("dup") => Self::Duplicate,
            None if name.is("swap") => Self::Wait(Wait::Swap),
            Some(time) if name.is("delay") => Self::Delay(parse_duration(time)?),
            Some(count) if name.is("burst") => Self::Burst { length: frames(count)?, left: 0 },
            Some(count) if name.is("hold") && is_count(count) => {
                Self::Wait(Wait::Frames(frames(count)?))
            }
            Some(time) if name.is("hold") => Self::Wait(Wait::Time(some_time(time)?)),
            Some(time) if name.is("down") => Self::Down(some_time(time)?),
            _ => return Err(unknown(word, name)),
        })
    }

    pub(super) fn action(&self) -> FaultAction {
        match self {
            Self::Burst { .. } | Self::Down(_) => FaultAction::Drop,
            Self::Duplicate => FaultAction::Duplicate,
            Self::Delay(_) => FaultAction::Delay,
            Self::Wait(Wait::Swap) => FaultAction::Swap,
            Self::Wait(_) => FaultAction::Hold,
            Self::Edit(_) => FaultAction::Edit,
        }
    }
}

/// Whether it is digits alone. A time has a unit.
fn is_count(word: Word<'_>) -> bool {
    word.text().bytes().all(|digit| digit.is_ascii_digit())
}

fn frames(word: Word<'_>) -> Result<u64, Diagnostic> {
    match parse_number(word)? {
        0 => Err(word.error("this is a number of frames, from 1")),
        count => Ok(count),
    }
}

fn some_time(word: Word<'_>) -> Result<Duration, Diagnostic> {
    Some(parse_duration(word)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| word.error("a time of 0 has no effect"))
}

fn unknown(word: Word<'_>, name: Word<'_>) -> Diagnostic {
    let error = word.error(format!("{word} is not a fault"));
    match FORMS.iter().find(|form| form.split(':').next().is_some_and(|own| name.is(own))) {
        Some(&"drop") => error.with_help("to drop several frames in a row, write burst:FRAMES"),
        Some(form) => error.with_help(format!("write it as `{form}`")),
        None => error.with_nearest(word.text(), FORMS, HELP),
    }
}
