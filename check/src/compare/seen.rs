//! What is kept of a frame, and how two frames differ.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use ibraw_packets::crc::{ICRC_SIZE, VCRC_SIZE};
use ibraw_packets::headers::{Bth, Grh, Ipv4, Ipv6, Udp};
use ibraw_packets::layout::FieldPath;
use ibraw_packets::{Kind, Link, Packet, Record, Stop, Timestamp, render};

use super::Alteration;
use super::path::{self, Header, Offsets, PathFields, PathValues};
use crate::address::Hosts;

/// The bytes that are kept from the BTH on: enough for a whole MAD. The rest is only hashed.
const KEPT_LEN: usize = 276;
/// The byte of the BTH that holds FECN and BECN, which switches set.
const CONGESTION_BYTE: usize = Bth::FECN.path().offset() / 8;

/// An RDMA frame in a window.
#[derive(Debug)]
pub(super) struct Seen {
    pub(super) number: u64,
    pub(super) time: Timestamp,
    pub(super) hosts: Hosts,
    /// Its QP and PSN, and whether it is a response, whose PSNs are the other side's. Only frames
    /// with the same key are candidates for a match.
    pub(super) key: u64,
    /// Its number in [`Routes`](super::route::Routes).
    pub(super) flow: u32,
    pub(super) kind: Kind,
    /// Its length on the wire, from the first header that routers pass on through the ICRC.
    pub(super) len: u32,
    /// IPv4's identification and flags, and the UDP source port. They tell resent copies apart.
    envelope: (u16, bool, u16),
    /// Each of these is known only if the recording has it.
    payload_len: Option<u32>,
    rest_hash: Option<u64>,
    icrc: Option<u32>,
    link: Link,
    offsets: Offsets,
    path: PathValues,
    /// Of the kept bytes from the BTH on. By the time of a match, those have left the cache.
    transport_hash: u64,
    /// The frame's start.
    bytes: Vec<u8>,
}

impl Seen {
    /// `None` if the frame has no BTH. Otherwise it takes over the memory of `spare`.
    #[inline]
    pub(super) fn of(number: u64, packet: &Packet<'_>, spare: &mut Vec<u8>) -> Option<Self> {
        let (bth, record) = (packet.bth()?, packet.record());
        let (hosts, offsets) = (Hosts::of(packet)?, Offsets::of(packet));
        let at = offsets.get(Header::Bth)?;
        let is_response = packet.operation().is_some_and(|it| it.is_response());
        let ip = packet.header::<Ipv4>();
        let sport = packet.header::<Udp>().map_or(0, Udp::sport);
        let has_all_headers = !matches!(packet.stop(), Some(Stop::Snapped(_) | Stop::Short { .. }));

        // A frame that a mirror cut may end in a new FCS, which is left out just as the ICRC is.
        let crcs = ICRC_SIZE + packet.vcrc_offset().map_or(0, |_| VCRC_SIZE);
        let icrc_at = packet.end().saturating_sub(crcs).max(at + Bth::SIZE);
        let icrc = record.bytes.get(icrc_at..).and_then(<[u8]>::first_chunk);
        let recorded = &record.bytes[..icrc_at.min(record.bytes.len())];
        let (kept, rest) = recorded.split_at(recorded.len().min(at + KEPT_LEN));
        let is_whole = recorded.len() == icrc_at && !packet.is_cut();
        let mut bytes = std::mem::take(spare);
        bytes.clear();
        bytes.reserve_exact(kept.len());
        bytes.extend_from_slice(kept);
        let (before, after) = (&kept[at..][..CONGESTION_BYTE], &kept[at + CONGESTION_BYTE + 1..]);

        let after_ipv6 = |len: u16| u32::from(len) + Ipv6::SIZE as u32;
        Some(Self {
            number,
            time: record.time,
            hosts,
            key: u64::from(is_response) << 56
                | u64::from(bth.dest_qp()) << 32
                | u64::from(bth.psn()),
            flow: 0,
            kind: packet.kind(),
            len: match ip {
                Some(ip) => ip.len().into(),
                None if offsets.get(Header::Lrh).is_some() => (icrc_at + ICRC_SIZE) as u32,
                None => packet.get(Ipv6::LEN).or(packet.get(Grh::PAY_LEN)).map_or(0, after_ipv6),
            },
            envelope: (ip.map_or(0, Ipv4::id), ip.is_some_and(Ipv4::df), sport),
            payload_len: has_all_headers.then_some(packet.payload_len() as u32),
            rest_hash: (is_whole && !rest.is_empty()).then(|| FixedState::default().hash_one(rest)),
            icrc: icrc.filter(|_| !packet.is_cut()).map(|bytes| u32::from_le_bytes(*bytes)),
            link: record.link,
            offsets,
            path: PathValues::of(&offsets, record.bytes),
            transport_hash: FixedState::default().hash_one((before, after)),
            bytes,
        })
    }

    /// Its memory, for the next frame.
    #[inline]
    pub(super) fn into_spare(self) -> Vec<u8> {
        self.bytes
    }

    pub(super) fn qp(&self) -> u32 {
        (self.key >> 32) as u32 & 0xff_ffff
    }

    pub(super) fn psn(&self) -> u32 {
        self.key as u32
    }

    /// The nanoseconds from this frame's time to that of `later`.
    #[inline]
    pub(super) fn delay_to(&self, later: &Self) -> i64 {
        later.time.0.wrapping_sub(self.time.0) as i64
    }

    /// The hops that the frame has left. Each router takes one.
    pub(super) fn hops_left(&self) -> Option<u8> {
        let header = |header| Some(&self.bytes[self.offsets.get(header)?..]);
        (header(Header::Ipv4).and_then(Ipv4::view).map(Ipv4::ttl))
            .or_else(|| header(Header::Ipv6).and_then(Ipv6::view).map(Ipv6::ttl))
            .or_else(|| header(Header::Grh).and_then(Grh::view).map(Grh::hop_limit))
    }

    #[inline]
    pub(super) fn path_changes(&self, other: &Self) -> PathFields {
        self.path.changes(&other.path)
    }

    /// Whether the two agree in all that both recorded, apart from the fields of the path.
    #[inline]
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.envelope == other.envelope
            && agree(self.icrc, other.icrc)
            && self.hosts == other.hosts
            && self.has_same_transport(other)
    }

    /// Whether `other`, which has the same key, can be this frame after a change: it is between
    /// the same hosts, or only its addresses were translated.
    pub(super) fn may_have_become(&self, other: &Self) -> bool {
        self.hosts == other.hosts
            || (self.hosts != other.hosts.reversed()
                && self.envelope.0 == other.envelope.0
                && self.has_same_transport(other))
    }

    /// Whether the two differ in QP or PSN, and in nothing else.
    pub(super) fn differs_only_in_key(&self, other: &Self) -> bool {
        self.hosts == other.hosts
            && self.envelope == other.envelope
            && self.transport()[..CONGESTION_BYTE] == other.transport()[..CONGESTION_BYTE]
            && self.agrees_in_rest(other)
            && self.agrees_from(Bth::SIZE, other)
    }

    /// Whether the two carry a mark that sets a frame apart from its neighbours.
    pub(super) fn shares_serial_with(&self, other: &Self) -> bool {
        let (id, other_id) = (self.envelope.0, other.envelope.0);
        (self.icrc.is_some() && self.icrc == other.icrc) || (id > 1 && id == other_id)
    }

    #[inline]
    fn has_same_transport(&self, other: &Self) -> bool {
        // The hashes also differ if one of the two was snapped sooner.
        let agrees_bytewise = || {
            self.transport()[..CONGESTION_BYTE] == other.transport()[..CONGESTION_BYTE]
                && self.agrees_from(CONGESTION_BYTE + 1, other)
        };
        self.agrees_in_rest(other)
            && (self.transport_hash == other.transport_hash || agrees_bytewise())
    }

    /// Whether the bytes that are not kept agree, as far as both are known.
    #[inline]
    fn agrees_in_rest(&self, other: &Self) -> bool {
        agree(self.payload_len, other.payload_len) && agree(self.rest_hash, other.rest_hash)
    }

    /// Whether the kept bytes agree from `start` in the transport headers on.
    fn agrees_from(&self, start: usize, other: &Self) -> bool {
        share_start(&self.transport()[start..], &other.transport()[start..])
    }

    /// The kept bytes from the BTH on.
    #[inline]
    fn transport(&self) -> &[u8] {
        &self.bytes[self.offsets.get(Header::Bth).unwrap_or(0)..]
    }

    /// The kept bytes, as a frame that was snapped.
    fn packet(&self) -> Packet<'_> {
        let mut record = Record::new(self.link, &self.bytes);
        record.orig_len += self.len;
        Packet::new(record)
    }

    /// The fields that differ in `other`. Of the path's fields, only those in `of_path` count.
    #[cold]
    pub(super) fn alterations(&self, other: &Self, of_path: PathFields) -> Vec<Alteration> {
        let packets = [self.packet(), other.packet()];
        let mut found: Vec<_> = of_path.iter().filter_map(|it| altered(it, &packets)).collect();
        if self.is_same(other) {
            return found;
        }
        let of_path = found.len();
        let network = [Header::Lrh, Header::Grh, Header::Ipv4, Header::Ipv6];
        let start = network.into_iter().find_map(|header| self.offsets.get(header));
        for layer in packets[0].layers().filter(|layer| Some(layer.offset) >= start) {
            layer.layout.for_each_field(&mut |field| {
                // Checksums and lengths follow from the rest, and offloads falsify them.
                let follows =
                    field.field().derived && Some(layer.offset) < self.offsets.get(Header::Bth);
                if !follows && !path::is_path_field(field) {
                    found.extend(altered(field.at(layer.index as u16), &packets));
                }
            });
        }
        let named = |field: &str, values| Alteration { field: field.to_owned(), values };
        let lengths = self.payload_len.zip(other.payload_len).filter(|(a, b)| a != b);
        let [data, other_data] = packets.each_ref().map(Packet::data);
        if let Some((len, other_len)) = lengths {
            found.push(named("payload_len", Some([len, other_len].map(|len| len.to_string()))));
        } else if !agree(self.rest_hash, other.rest_hash) || !share_start(data, other_data) {
            found.push(named("payload", None));
        }
        if found.len() == of_path {
            found.push(match self.icrc.zip(other.icrc).filter(|(a, b)| a != b) {
                Some((a, b)) => named("icrc", Some([a, b].map(|icrc| format!("{icrc:#010x}")))),
                // The difference is in the pad, or in a header that only one frame has whole.
                None => named("payload", None),
            });
        }
        found
    }
}

fn altered(field: FieldPath, packets: &[Packet<'_>; 2]) -> Option<Alteration> {
    let headers = [packets[0].header_of(field)?, packets[1].header_of(field)?];
    let text = |header| {
        let mut text = String::new();
        render::push_field(&mut text, field, header);
        text
    };
    (!field.agrees(headers[0], headers[1]))
        .then(|| Alteration { field: field.to_string(), values: Some(headers.map(text)) })
}

/// Whether two values are equal, if both are known.
#[inline]
fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

/// Whether the shorter is the start of the longer.
#[inline]
fn share_start(one: &[u8], other: &[u8]) -> bool {
    let len = one.len().min(other.len());
    one[..len] == other[..len]
}
