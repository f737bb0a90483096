//! Why frames could not be read as RDMA.

use std::fmt;

use ibraw_packets::crc::Verdict;
use ibraw_packets::{Link, Packet, Stop, Timestamp};

use crate::Summary;
use crate::reporter::Stamp;

/// The frames that are tried in other ways. Each try costs a few dissections.
const MAX_TRIED: u64 = 64;
/// Ethernet's preamble ends with this, after up to seven bytes of 0x55.
const START_OF_FRAME: u8 = 0xd5;
/// The widths of a data bus, in bytes.
const BUS_WIDTHS: [usize; 7] = [2, 4, 8, 16, 32, 64, 128];

/// The likely reason that frames could not be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// There are no frames.
    Empty,
    /// No frame passes the filter.
    Filtered,
    /// The recording ends, after this many bytes, before the BTH does.
    Snapped(usize),
    /// The frames start with this many bytes of Ethernet's preamble.
    Preamble(usize),
    /// The bytes are reversed within each word of this many.
    ReversedLanes(usize),
    /// The frames are of this link type, and not of the one that they were read as.
    OtherLink(Link),
    /// RoCE v2 goes to this UDP port.
    OtherPort(u16),
    /// The frames are of a link type that cannot be read.
    UnknownLink(Link),
    /// The frames carry other protocols.
    OtherTraffic,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty => out.write_str("the capture is empty"),
            Self::Filtered => out.write_str("the filter matches no frame"),
            Self::Snapped(bytes) => {
                write!(out, "the frames were snapped to {bytes} bytes, before the end of the BTH")
            }
            Self::Preamble(bytes) => {
                write!(out, "the frames start with {bytes} bytes of Ethernet's preamble")
            }
            Self::ReversedLanes(bytes) => {
                write!(out, "the byte lanes are reversed in each word of {} bits", 8 * bytes)
            }
            Self::OtherLink(link) => {
                let start = match link {
                    Link::ETHERNET => "an Ethernet header",
                    Link::INFINIBAND => "InfiniBand's LRH",
                    _ => "the IP header",
                };
                write!(out, "the frames start at {start}")
            }
            Self::OtherPort(port) => {
                write!(out, "frames to UDP port {port} have a right RoCE ICRC")
            }
            Self::UnknownLink(Link(number)) => write!(out, "link type {number} cannot be read"),
            Self::OtherTraffic => out.write_str("the frames carry other protocols"),
        }
    }
}

/// Looks at the frames that could not be judged.
#[derive(Debug, Default)]
pub(crate) struct Diagnosis {
    first: Option<Stamp>,
    examined: u64,
    found: Option<Obstacle>,
    /// What is to blame if nothing better is found.
    suspected: Option<Obstacle>,
}

impl Diagnosis {
    pub(crate) fn examine(&mut self, packet: &Packet<'_>, at: Stamp) {
        if !at.selected || self.found.is_some() {
            return;
        }
        self.first.get_or_insert(Stamp { hosts: None, ..at });
        self.examined += 1;
        let record = packet.record();
        let is_snapped = packet.is_cut() || matches!(packet.stop(), Some(Stop::Snapped(_)));
        if is_snapped {
            self.suspected = Some(Obstacle::Snapped(record.bytes.len()));
        } else if packet.layers().next().is_none() && packet.stop() == Some(Stop::Foreign) {
            self.suspected = Some(Obstacle::UnknownLink(record.link));
        }
        self.found = packet.unlisted_roce_port().map(Obstacle::OtherPort).or_else(|| {
            (self.examined <= MAX_TRIED).then(|| misreading(record.bytes, record.link))?
        });
    }

    /// The obstacle, if anything was plainly in the way or nothing was judged, and the frame to pin
    /// a finding on. With no frame that is number 0.
    pub(crate) fn conclude(&self, summary: &Summary) -> (Option<Obstacle>, Stamp) {
        let fallback = match summary.frames {
            0 if summary.scope.filtered_out > 0 => Obstacle::Filtered,
            0 => Obstacle::Empty,
            _ => self.suspected.unwrap_or(Obstacle::OtherTraffic),
        };
        let no_frame = Stamp { selected: true, ..Stamp::idle(Timestamp(0)) };
        let obstacle = self.found.or((summary.scope.judged == 0).then_some(fallback));
        (obstacle, self.first.unwrap_or(no_frame))
    }
}

/// The way of reading `frame` that makes it RDMA, if there is one.
fn misreading(frame: &[u8], link: Link) -> Option<Obstacle> {
    // Any bytes make a native frame, so only its ICRC tells.
    let is_rdma = |link, bytes: &[u8]| {
        let packet = Packet::from_bytes(link, bytes);
        packet.bth().is_some() && (link != Link::INFINIBAND || packet.icrc() == Some(Verdict::Ok))
    };
    // On XGMII the first byte is the start character.
    let preamble = frame.iter().take(8).position(|byte| *byte == START_OF_FRAME).map(|end| end + 1);
    let preamble = preamble.filter(|len| is_rdma(Link::ETHERNET, &frame[*len..]));
    let other_link = || {
        let mut links = [Link::ETHERNET, Link::RAW_IP, Link::INFINIBAND].into_iter();
        links.find(|other| *other != link && is_rdma(*other, frame))
    };
    let reversed = || {
        BUS_WIDTHS.into_iter().find(|width| {
            let bytes: Vec<u8> =
                frame.chunks(*width).flat_map(|word| word.iter().rev()).copied().collect();
            is_rdma(Link::ETHERNET, &bytes)
        })
    };
    preamble
        .map(Obstacle::Preamble)
        .or_else(|| other_link().map(Obstacle::OtherLink))
        .or_else(|| reversed().map(Obstacle::ReversedLanes))
}
