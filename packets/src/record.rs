//! A frame as a port or a capture file holds it.

use core::fmt;
use core::time::Duration;

use crate::headers::RdOrDc;

/// What a frame's first byte belongs to: a pcap `LINKTYPE_` number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link(pub u16);

impl Link {
    /// Ethernet, with or without padding and FCS.
    pub const ETHERNET: Self = Self(1);
    /// IPv4 or IPv6 with no link header.
    pub const RAW_IP: Self = Self(101);
    /// Linux cooked capture, as `tcpdump -i any` writes it.
    pub const SLL: Self = Self(113);
    /// A whole ERF record, of a type other than Ethernet or InfiniBand.
    pub const ERF: Self = Self(197);
    /// IPv4 with no link header.
    pub const IPV4: Self = Self(228);
    /// IPv6 with no link header.
    pub const IPV6: Self = Self(229);
    /// Native InfiniBand, from the LRH through the VCRC.
    pub const INFINIBAND: Self = Self(247);
    /// Linux cooked capture, version 2.
    pub const SLL2: Self = Self(276);
}

/// Nanoseconds since the Unix epoch. It prints as seconds with nine decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The time from `earlier` to this one; zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// This time moved forward, stopping at the last one that can be held.
    #[must_use]
    pub fn after(self, wait: Duration) -> Self {
        let nanos = u64::try_from(wait.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }
}

#[cfg(feature = "std")]
impl From<std::time::SystemTime> for Timestamp {
    fn from(time: std::time::SystemTime) -> Self {
        Self(0).after(time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:09}", self.0 / 1_000_000_000, self.0 % 1_000_000_000)
    }
}

/// Which way a frame crossed the interface that recorded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// It arrived.
    Inbound,
    /// It left.
    Outbound,
}

/// A frame's bytes, and what a recording knows about them.
///
/// A frame equals its copy in any file format, so `==` leaves out what some formats cannot hold:
/// `interface`, `direction`, `tag` and `rd_or_dc`.
#[derive(Clone, Copy, Debug, Eq)]
#[non_exhaustive]
pub struct Record<'a> {
    /// The bytes that were kept.
    pub bytes: &'a [u8],
    /// The first header in `bytes`.
    pub link: Link,
    /// When the frame was seen, or is to be sent.
    pub time: Timestamp,
    /// The frame's length before snapping.
    pub orig_len: u32,
    /// The port delivered only a payload and addresses, and the headers were rebuilt from those.
    pub reconstructed: bool,
    /// Which of a recording's interfaces saw the frame, from 0.
    pub interface: u32,
    /// Which way it crossed that interface, if the recording says.
    pub direction: Option<Direction>,
    /// A number for the caller's own use, which batches, edits and faults carry along.
    pub tag: u16,
    /// How to read an opcode that RD and DC share, whatever the packet's lengths suggest. The
    /// builder sets it on a frame that would otherwise be misread. Files do not keep it.
    pub rd_or_dc: Option<RdOrDc>,
}

impl PartialEq for Record<'_> {
    fn eq(&self, other: &Self) -> bool {
        let content = |it: &Self| (it.link, it.time, it.orig_len, it.reconstructed, it.bytes);
        content(self) == content(other)
    }
}

impl<'a> Record<'a> {
    /// A whole frame at time zero.
    #[inline]
    pub fn new(link: Link, bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            link,
            time: Timestamp(0),
            orig_len: u32::try_from(bytes.len()).unwrap_or(u32::MAX),
            reconstructed: false,
            interface: 0,
            direction: None,
            tag: 0,
            rd_or_dc: None,
        }
    }

    /// The same frame at another time.
    #[inline]
    #[must_use]
    pub fn at(self, time: Timestamp) -> Self {
        Self { time, ..self }
    }

    /// All that is known of this frame, its original length included, with other bytes.
    #[inline]
    #[must_use]
    pub fn with_bytes<'b>(self, bytes: &'b [u8]) -> Record<'b> {
        Record { bytes, ..self }
    }

    /// Whether the recording lacks the frame's end.
    #[inline]
    pub fn is_snapped(&self) -> bool {
        self.orig_len as usize > self.bytes.len()
    }
}
