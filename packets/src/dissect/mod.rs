//! Splits a frame into its headers, payload and CRCs, without copying and without judging it.

mod cursor;
mod dc;
pub mod decode_as;
mod layers;
mod link;
pub(crate) mod payload;
mod probe;
mod storage;
mod transport;
mod tunnel;

use core::fmt;
use core::net::IpAddr;
use core::ops::Range;

pub(crate) use cursor::Cursor;
pub(crate) use layers::Layers;
pub use layers::{Layer, MAX_HEADERS};
pub use tunnel::MAX_TUNNELS;

use crate::crc::{self, Comparison, Coverage, Framing, ICRC_SIZE, VCRC_SIZE, Verdict};
use crate::headers::{Bth, Grh, Ipv4, Ipv6, Opcode, Operation, Position, Transport};
use crate::layout::{FieldPath, FieldType, Header, Key, Layout};
use crate::{Kind, Link, Record, Wire};

/// A dissected frame. Dissecting never fails: it gives the headers found and why it stopped.
///
/// ```
/// use ibraw_packets::headers::{Aeth, Bth, Syndrome};
/// use ibraw_packets::{Link, Packet, crc::Verdict, language};
///
/// let frames = language::build("rc-ack bth.psn=7 aeth.syndrome=nak-psn-sequence")?;
/// let reply = Packet::from_bytes(Link::ETHERNET, frames.get(0).unwrap().bytes);
/// assert_eq!(reply.get(Bth::PSN), Some(7));
/// assert_eq!(reply.header::<Aeth>().unwrap().syndrome(), Syndrome::NAK_PSN_SEQUENCE);
/// assert_eq!(reply.icrc(), Some(Verdict::Ok));
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct Packet<'a> {
    record: Record<'a>,
    pub(crate) layers: Layers,
    pub(crate) kind: Kind,
    wire: Option<Wire>,
    pub(crate) region: Option<Region>,
    /// As on the wire, so it may reach past a snapped frame's bytes.
    payload: Range<usize>,
    /// Where the bytes that no header explains start.
    data: usize,
    /// Where the packet ends, after its CRCs.
    end: usize,
    /// Where a native frame's VCRC starts, or would if it had been recorded.
    pub(crate) vcrc: Option<usize>,
    stop: Option<Stop>,
    is_cut: bool,
    /// How many tunnels were entered.
    tunnels: u8,
    /// Where a tunnel's packet ends, if bytes such as an FCS follow it.
    pub(crate) tunnel_end: Option<u32>,
}

/// The offsets that the ICRC depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) framing: Framing,
    pub(crate) start: usize,
    pub(crate) bth: usize,
    pub(crate) icrc: usize,
}

impl Region {
    #[inline]
    pub(crate) fn coverage<'a>(&self, frame: &'a [u8]) -> Option<Coverage<'a>> {
        Some(Coverage::new(self.framing, frame.get(self.start..self.icrc)?, self.bth - self.start))
    }

    #[inline(always)]
    fn compare(&self, frame: &[u8]) -> Option<Comparison<u32>> {
        let found = u32::from_le_bytes(*frame.get(self.icrc..)?.first_chunk()?);
        Some(Comparison { found, expected: self.coverage(frame)?.icrc() })
    }
}

/// Why a frame was not split to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The frame is too short for a header that it announces, or for its ICRC.
    #[non_exhaustive]
    Short {
        /// The header's name, or `icrc`.
        part: &'static str,
        /// Where it starts.
        offset: usize,
        /// The bytes that it lacks.
        missing: usize,
    },
    /// The frame was long enough, but the recording ends inside this header.
    Snapped(&'static str),
    /// The opcode is not defined, so all after the BTH counts as payload.
    UnknownOpcode(Opcode),
    /// The frame carries something other than RDMA.
    Foreign,
    /// It has more than [`MAX_HEADERS`] headers or [`MAX_TUNNELS`] tunnels.
    TooDeep,
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Short { part, offset, missing } => {
                write!(out, "{part} at byte {offset} needs {missing} more bytes")
            }
            Self::Snapped(header) => write!(out, "snapped inside {header}"),
            Self::UnknownOpcode(opcode) => write!(out, "unknown opcode {opcode}"),
            Self::Foreign => out.write_str("not RDMA"),
            Self::TooDeep => {
                write!(out, "past the limit of {MAX_HEADERS} headers or {MAX_TUNNELS} tunnels")
            }
        }
    }
}

impl<'a> Packet<'a> {
    /// Dissects a frame from a port or a file.
    #[inline(always)]
    pub fn new(record: Record<'a>) -> Self {
        let mut packet = Self::unread(record);
        Cursor::run(&mut packet);
        packet
    }

    /// Dissects a frame for `visit`. Unlike [`Self::new`], this does not move the large result.
    #[inline(always)]
    pub fn with<T>(record: Record<'a>, visit: impl FnOnce(&Self) -> T) -> T {
        let mut packet = Self::unread(record);
        Cursor::run(&mut packet);
        visit(&packet)
    }

    #[inline(always)]
    fn unread(record: Record<'a>) -> Self {
        let end = record.bytes.len().max(record.orig_len as usize);
        Self {
            record,
            layers: Layers::new(),
            kind: Kind::Raw,
            wire: None,
            region: None,
            payload: 0..end,
            data: 0,
            end,
            vcrc: None,
            stop: None,
            is_cut: false,
            tunnels: 0,
            tunnel_end: None,
        }
    }

    /// Dissects a whole frame.
    #[inline]
    pub fn from_bytes(link: Link, bytes: &'a [u8]) -> Self {
        Self::new(Record::new(link, bytes))
    }

    /// The frame that was dissected.
    #[inline]
    pub fn record(&self) -> Record<'a> {
        self.record
    }

    /// What the frame is: a one-opcode or a management kind, flow control, or else [`Kind::Raw`].
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The transport. Unlike [`Opcode::transport`], it tells DC from RD.
    #[inline]
    pub fn transport(&self) -> Option<Transport> {
        self.kind.transport()
    }

    /// The operation; `None` for an unknown opcode and a frame with no BTH.
    #[inline]
    pub fn operation(&self) -> Option<Operation> {
        self.kind.operation()
    }

    /// The packet's place in its message; `None` for an unknown opcode and a frame with no BTH.
    #[inline]
    pub fn position(&self) -> Option<Position> {
        self.bth()?.opcode().position()
    }

    /// The wire, if this is InfiniBand or RoCE at all.
    #[inline]
    pub fn wire(&self) -> Option<Wire> {
        self.wire
    }

    /// Why the frame was not split to its end.
    #[inline]
    pub fn stop(&self) -> Option<Stop> {
        self.stop
    }

    /// Whether the frame ends before its RDMA packet does, with no mark of it, as when a switch
    /// cuts what it mirrors. That is: its length fields agree with each other and reach past its
    /// end, and no right ICRC stands there. One frame cannot show whether a mirror or a faulty
    /// sender did this.
    ///
    /// It is then read like a snapped frame: its ICRC is unknown, and [`Self::payload_len`] is
    /// what its length fields say. [`Self::end`] is where it really ends.
    #[inline]
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// The headers in wire order. A header that overlays a field of another comes after it.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = Layer<'a>> + Clone {
        let frame = self.record.bytes;
        self.layers.iter().map(move |(layout, index, offset)| Layer {
            layout,
            index,
            offset,
            bytes: &frame[offset..offset + layout.size()],
        })
    }

    /// The header of this layout with this index.
    #[inline(always)]
    pub fn layer(&self, layout: &'static Layout, index: usize) -> Option<Layer<'a>> {
        let offset = self.layers.find(layout, index)?;
        let bytes = self.record.bytes.get(offset..offset + layout.size())?;
        Some(Layer { layout, index, offset, bytes })
    }

    /// The first header of a type.
    #[inline(always)]
    pub fn header<H: Header>(&self) -> Option<&'a H> {
        self.header_at().map(|(header, _)| header)
    }

    /// The first header of a type, and its offset in the frame.
    #[inline(always)]
    pub fn header_at<H: Header>(&self) -> Option<(&'a H, usize)> {
        let offset = self.layers.find_first::<H>()?;
        Some((H::view(self.record.bytes.get(offset..)?)?, offset))
    }

    /// Every header of a type, such as the records of an SA table.
    pub fn headers<H: Header>(&self) -> impl Iterator<Item = &'a H> {
        self.layers()
            .filter(|layer| layer.layout == H::LAYOUT)
            .filter_map(|layer| H::view(layer.bytes))
    }

    /// The BTH.
    #[inline]
    pub fn bth(&self) -> Option<&'a Bth> {
        self.header()
    }

    /// A field's typed value, if the frame has its header.
    #[inline(always)]
    pub fn get<T: FieldType>(&self, key: Key<T>) -> Option<T::Value<'a>> {
        let path = key.path();
        Some(T::read(self.header_of(path)?, path.offset(), path.width()))
    }

    /// The bytes of the header that holds a field.
    #[inline(always)]
    pub fn header_of(&self, field: FieldPath) -> Option<&'a [u8]> {
        self.layer(field.layout(), field.index()).map(|layer| layer.bytes)
    }

    /// The source and destination IP addresses or GIDs.
    #[inline]
    pub fn addresses(&self) -> Option<(IpAddr, IpAddr)> {
        if let Some(ip) = self.header::<Ipv4>() {
            return Some((ip.src().into(), ip.dst().into()));
        }
        if let Some(ip) = self.header::<Ipv6>() {
            return Some((ip.src().into(), ip.dst().into()));
        }
        self.header::<Grh>().map(|grh| (grh.sgid().into(), grh.dgid().into()))
    }

    /// The recorded bytes between the transport headers and the pad; of a MAD, all of it. Without
    /// transport headers, the bytes after the last header.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        self.recorded(self.payload.start..self.payload.end.min(self.end))
    }

    /// The payload's length on the wire, which a snapped frame still tells.
    #[inline]
    pub fn payload_len(&self) -> usize {
        self.payload.len()
    }

    /// The end of the payload that no header explains.
    #[inline]
    pub fn data(&self) -> &'a [u8] {
        self.recorded(self.data..self.payload.end.min(self.end))
    }

    /// The pad bytes between the payload and the ICRC.
    #[inline]
    pub fn padding(&self) -> &'a [u8] {
        self.region.map_or(&[], |region| self.recorded(self.payload.end..region.icrc))
    }

    /// Where the packet ends on the wire, after its CRCs. Length fields decide that, unless they
    /// are impossible or the ICRC shows them to be wrong.
    #[inline]
    pub fn end(&self) -> usize {
        self.end
    }

    /// The bytes after the packet: Ethernet's padding and FCS.
    #[inline]
    pub fn trailer(&self) -> &'a [u8] {
        self.recorded(self.end..usize::MAX)
    }

    /// Whether the ICRC is right; `None` if such a frame has none.
    #[inline]
    pub fn icrc(&self) -> Option<Verdict> {
        let expected =
            self.wire.is_some() && !matches!(self.kind, Kind::RawEthertype | Kind::RawIpv6);
        expected.then(|| Verdict::of(self.icrc_values()))
    }

    /// The ICRC found and the one expected, if the recording holds it.
    #[inline]
    pub fn icrc_values(&self) -> Option<Comparison<u32>> {
        self.region?.compare(self.record.bytes).filter(|_| !self.is_cut)
    }

    /// The bytes that the ICRC covers, if the recording holds them.
    pub fn icrc_coverage(&self) -> Option<Coverage<'a>> {
        self.region?.coverage(self.record.bytes).filter(|_| !self.is_cut)
    }

    /// Whether the VCRC is right; `None` if the frame is not native InfiniBand.
    #[inline]
    pub fn vcrc(&self) -> Option<Verdict> {
        (self.wire == Some(Wire::Ib)).then(|| Verdict::of(self.vcrc_values()))
    }

    /// Where a native frame's VCRC starts, or would if it had been recorded.
    #[inline]
    pub fn vcrc_offset(&self) -> Option<usize> {
        self.vcrc
    }

    /// The VCRC found and the one expected, if the recording holds it.
    #[inline]
    pub fn vcrc_values(&self) -> Option<Comparison<u16>> {
        compare_vcrc(self.record.bytes, self.vcrc?)
    }

    /// Ethernet's FCS found and the one expected, if the frame seems to have one: four bytes after
    /// the packet and its padding. Zeros that only fill a frame up to 64 bytes are taken for padding.
    #[inline]
    pub fn fcs_values(&self) -> Option<Comparison<u32>> {
        let (covered, found) = self.record.bytes.split_last_chunk()?;
        let padded = self.end.max(crate::headers::Eth::MIN_FRAME);
        let has_fcs = covered.len() == padded
            && self.record.link == Link::ETHERNET
            && !(self.record.is_snapped() || self.is_cut || self.is_tunnelled())
            && !(padded == crate::headers::Eth::MIN_FRAME && *found == [0; 4]);
        has_fcs.then(|| Comparison {
            found: u32::from_le_bytes(*found),
            expected: crc32fast::hash(covered),
        })
    }

    #[inline]
    fn recorded(&self, range: Range<usize>) -> &'a [u8] {
        let bytes = self.record.bytes;
        bytes.get(range.start..range.end.min(bytes.len())).unwrap_or(&[])
    }
}

#[inline]
fn compare_vcrc(frame: &[u8], at: usize) -> Option<Comparison<u16>> {
    let (covered, rest) = frame.split_at_checked(at)?;
    let found = u16::from_le_bytes(*rest.first_chunk::<VCRC_SIZE>()?);
    Some(Comparison { found, expected: crc::vcrc(covered) })
}

/// The bytes from a BTH's start that the shortest packet has.
const MIN_TRANSPORT: usize = Bth::SIZE + ICRC_SIZE;
