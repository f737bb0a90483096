//! A joined transfer, as one frame.

use crate::crc::{ICRC_SIZE, VCRC_SIZE};
use crate::edit::reseal;
use crate::headers::{Bth, Eth, Grh, Ipv4, Ipv6, Lrh, Udp};
use crate::mad::{Mad, Rmpp};
use crate::{Link, Packet, Record, Timestamp, Wire};

/// A whole transfer: one MAD of any length, within the headers of its first segment's frame.
///
/// Its RMPP header is that of an only segment. A length field that the frame outgrows is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    frame: Vec<u8>,
    mad: core::ops::Range<usize>,
    link: Link,
    time: Timestamp,
    segments: usize,
}

impl Transfer {
    /// The class's headers once, then all the data.
    pub fn mad(&self) -> &[u8] {
        &self.frame[self.mad.clone()]
    }

    /// The frame, at the time of the segment that completed it.
    pub fn record(&self) -> Record<'_> {
        Record { reconstructed: true, ..Record::new(self.link, &self.frame).at(self.time) }
    }

    /// The frame dissected, with all the records of a table.
    pub fn packet(&self) -> Packet<'_> {
        Packet::new(self.record())
    }

    /// The segments that it came in.
    pub fn segments(&self) -> usize {
        self.segments
    }
}

/// A first segment's frame up to its data, without any tunnel around it.
#[derive(Debug)]
pub(super) struct Envelope {
    bytes: Vec<u8>,
    mad_at: usize,
    link: Link,
    crcs: usize,
}

impl Envelope {
    pub(super) fn of(packet: &Packet<'_>, header_size: usize) -> Self {
        let offset = |layout| packet.layer(layout, 0).map(|layer| layer.offset);
        // Raw IP goes by the version field, which may be wrong.
        let bare_ip = |layout, version, link| {
            let at: usize = offset(layout)?;
            let stated = Ipv4::VERSION.path().get(&packet.record().bytes[at..]);
            Some((at, if stated == Some(version) { Link::RAW_IP } else { link }))
        };
        let (start, link) = (offset(Eth::LAYOUT).map(|at| (at, Link::ETHERNET)))
            .or(bare_ip(Ipv4::LAYOUT, 4, Link::IPV4))
            .or(bare_ip(Ipv6::LAYOUT, 6, Link::IPV6))
            .unwrap_or((0, packet.record().link));
        let mad_at = offset(Mad::LAYOUT).unwrap_or(start);
        Self {
            bytes: packet.record().bytes[start..mad_at + header_size].to_vec(),
            mad_at: mad_at - start,
            link,
            crcs: ICRC_SIZE + if packet.wire() == Some(Wire::Ib) { VCRC_SIZE } else { 0 },
        }
    }

    pub(super) fn fill<'a>(
        &self,
        segments: impl ExactSizeIterator<Item = &'a [u8]>,
        time: Timestamp,
    ) -> Transfer {
        let count = segments.len();
        let mut frame = self.bytes.clone();
        segments.for_each(|data| frame.extend_from_slice(data));
        let mad = self.mad_at..frame.len();
        if let Some(rmpp) = Rmpp::view_mut(&mut frame[mad.start + Mad::SIZE..]) {
            rmpp.set_last(true);
            rmpp.set_payload_length((mad.len() - Rmpp::PAYLOAD_AT) as u32);
        }
        let pad = mad.len().next_multiple_of(4) - mad.len();
        frame.resize(mad.end + pad + self.crcs, 0);
        self.set_lengths(&mut frame, pad, mad.end + pad + ICRC_SIZE);
        reseal(self.link, &mut frame);
        Transfer { frame, mad, link: self.link, time, segments: count }
    }

    /// `end` is where the ICRC ends.
    fn set_lengths(&self, frame: &mut [u8], pad: usize, end: usize) {
        let snapped = Record { orig_len: u32::MAX, ..Record::new(self.link, &self.bytes) };
        for layer in Packet::new(snapped).layers() {
            let span = end - layer.offset;
            let lengths = [
                (Lrh::PKT_LEN.path(), span / 4),
                (Grh::PAY_LEN.path(), span.saturating_sub(Grh::SIZE)),
                (Ipv4::LEN.path(), span),
                (Ipv6::LEN.path(), span.saturating_sub(Ipv6::SIZE)),
                (Udp::LEN.path(), span),
                (Udp::CHECKSUM.path(), 0),
                (Bth::PAD.path(), pad),
            ];
            for (field, length) in
                lengths.iter().filter(|(field, _)| field.layout() == layer.layout)
            {
                let header = &mut frame[layer.offset..];
                let _ = field.set(header, *length as u128).or_else(|| field.set(header, 0));
            }
        }
    }
}
