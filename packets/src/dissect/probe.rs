//! Finds RoCE v2 on a UDP port that is not known to carry it.

use super::{MIN_TRANSPORT, Packet, Region};
use crate::crc::{Framing, ICRC_SIZE, Verdict};
use crate::headers::{Bth, Ipv4, Ipv6, Udp};

impl Packet<'_> {
    /// The destination port of a UDP datagram that was not read as RDMA, but ends in a right ICRC.
    /// [`decode_as::add_roce_port`](crate::decode_as::add_roce_port) makes such frames readable.
    ///
    /// Most other traffic is ruled out by its length and its transport version, with no CRC.
    #[inline]
    pub fn unlisted_roce_port(&self) -> Option<u16> {
        if self.wire.is_none() { self.port_with_right_icrc() } else { None }
    }

    fn port_with_right_icrc(&self) -> Option<u16> {
        let (udp, at) = self.header_at::<Udp>()?;
        let (len, bth) = (usize::from(udp.len()), at + Udp::SIZE);
        let is_plausible = len >= Udp::SIZE + MIN_TRANSPORT
            && len.is_multiple_of(4)
            && Bth::view(&self.record.bytes[bth..])?.tver() == 0;
        let (framing, start) = match self.header_at::<Ipv4>() {
            _ if !is_plausible => return None,
            Some((_, start)) => (Framing::Ipv4, start),
            None => (Framing::Ipv6, self.header_at::<Ipv6>()?.1),
        };
        let region = Region { framing, start, bth, icrc: at + len - ICRC_SIZE };
        (Verdict::of(region.compare(self.record.bytes)) == Verdict::Ok).then(|| udp.dport())
    }
}
