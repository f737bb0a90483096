//! Compares a dissected frame's lengths and checksums with what the builder would have derived.

use super::seal::{Seal, Sealed};
use crate::crc::Comparison;
use crate::headers::{Grh, Ipv4, Ipv6, Lrh, Udp};
use crate::layout::{FieldPath, Layout};
use crate::{Link, Packet, PlainRoce, Record};

impl Packet<'_> {
    /// The IPv4 header checksum found and the one expected.
    pub fn ip_checksum(&self) -> Option<Comparison<u16>> {
        self.checksum(Ipv4::LAYOUT)
    }

    /// The UDP checksum found and the one expected; `None` if it is zero or the frame is snapped
    /// or cut.
    pub fn udp_checksum(&self) -> Option<Comparison<u16>> {
        self.header::<Udp>().filter(|udp| udp.checksum() != 0 && !self.is_cut())?;
        self.checksum(Udp::LAYOUT)
    }

    /// The first length field of an RDMA packet that disagrees with where the packet ends.
    pub fn wrong_length(&self) -> Option<(FieldPath, Comparison<usize>)> {
        self.wire()?;
        let end = self.vcrc.unwrap_or(self.end());
        // Each field with the bytes that it leaves out and the bytes in its unit.
        let lengths = [
            (Lrh::PKT_LEN.path(), 0, 4),
            (Grh::PAY_LEN.path(), Grh::SIZE, 1),
            (Ipv4::LEN.path(), 0, 1),
            (Ipv6::LEN.path(), Ipv6::SIZE, 1),
            (Udp::LEN.path(), 0, 1),
        ];
        lengths.into_iter().find_map(|(field, skipped, unit)| {
            let layer = self.layer(field.layout(), 0)?;
            let (found, expected) = (
                field.get(layer.bytes)? as usize,
                end.saturating_sub(layer.offset + skipped) / unit,
            );
            (found != expected).then_some((field, Comparison { found, expected }))
        })
    }

    #[inline]
    pub(crate) fn seals(&self) -> Sealed<'_> {
        Sealed {
            layers: &self.layers,
            region: self.region.filter(|_| !self.is_cut()),
            vcrc: self.vcrc,
            end: self.end(),
            outer_end: self.tunnel_end.map_or(self.record().bytes.len(), |end| end as usize),
        }
    }

    #[inline(always)]
    fn checksum(&self, layout: &'static Layout) -> Option<Comparison<u16>> {
        let (seal, bytes) = (self.seals().inner_checksum(layout)?, self.record().bytes);
        let [found, expected] =
            [seal.stored(bytes)?, seal.right(bytes)?].map(|value| (value as u16).swap_bytes());
        Some(Comparison { found, expected })
    }
}

/// Makes a frame's CRCs and checksums right, after its fields were changed in place. A UDP
/// checksum of zero stays zero.
pub fn reseal(link: Link, frame: &mut [u8]) {
    if let Some(icrc) =
        PlainRoce::of(Record::new(link, frame)).and_then(|it| it.icrc_if_only_seal())
        && let Some(place) = frame.last_chunk_mut()
    {
        *place = icrc.to_le_bytes();
        return;
    }
    let packet = Packet::from_bytes(link, frame);
    let (layers, Sealed { region, vcrc, end, outer_end, .. }) =
        (packet.layers.clone(), packet.seals());
    Sealed { layers: &layers, region, vcrc, end, outer_end }.for_each(|seal: Seal| {
        if !seal.is_unused(frame) {
            seal.fill(frame, None, None);
        }
    });
}
