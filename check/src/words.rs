//! Numbers as a sentence has them.

use std::fmt::{self, Display};
use std::time::Duration;

use ibraw_packets::Psn;

/// `1 packet`, `2 packets`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `once`, `twice`, `3 times`.
pub(crate) fn times(count: u64) -> String {
    match count {
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        _ => format!("{count} times"),
    }
}

/// A duration to three digits or so.
pub(crate) fn lasting(duration: Duration) -> String {
    let digits = match duration.as_nanos().checked_ilog10() {
        Some(magnitude @ 3..) => 2 - magnitude as usize % 3,
        _ => 0,
    };
    format!("{duration:.digits$?}")
}

/// The PSNs from the first up to the second, which is left out. Both may be unwrapped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Psns(pub(crate) i64, pub(crate) i64);

impl Psns {
    pub(crate) fn one(psn: i64) -> Self {
        Self(psn, psn + 1)
    }

    pub(crate) fn count(self) -> u64 {
        self.1.abs_diff(self.0)
    }

    pub(crate) fn is_or_are(self) -> &'static str {
        if self.count() == 1 { "is" } else { "are" }
    }
}

impl Display for Psns {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = (on_wire(self.0), on_wire(self.1 - 1));
        match self.count() {
            1 => write!(out, "PSN {first}"),
            count => write!(out, "{count} PSNs ({first} to {last})"),
        }
    }
}

/// The 24 bits of an unwrapped PSN.
#[inline]
pub(crate) fn on_wire(psn: i64) -> u32 {
    Psn::new(psn as u32).get()
}
