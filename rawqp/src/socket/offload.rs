//! Doing the work that the host's stack leaves to a card: checksums, and splitting large segments.
//!
//! On a veth or a tap, and after GRO on any NIC, a packet socket sees frames that never were on a
//! cable in that form. The kernel describes what remains to be done in a virtio header.

use std::io;
use std::mem::MaybeUninit;

use etherparse::checksum::Sum16BitWords;
use etherparse::{
    IpNumber, Ipv4Header, Ipv6Header, LaxNetSlice, LaxSlicedPacket, TcpHeader, UdpHeader,
};
use libc::SOL_PACKET;
use socket2::Socket;

use super::ring::{Arrival, HEADROOM};
use super::sys::{self, VirtioHeader};

/// `VIRTIO_NET_HDR_F_NEEDS_CSUM`.
const NEEDS_CHECKSUM: u8 = 1;
/// Above the kernel's `GSO_MAX_SIZE` and its headers.
const LONGEST_SEGMENT: usize = 513 << 10;

/// What takes each finished frame. Its bytes start with [`HEADROOM`].
type Deliver<'a> = dyn FnMut(Arrival, &mut [u8]) + 'a;

pub(super) struct Offloads {
    /// Frames that could not be completed.
    pub(super) dropped: u64,
    /// A frame that was too long for the ring.
    long_frame: Vec<u8>,
}

impl Offloads {
    /// Has the kernel describe each frame, and queue up to `bytes` of those that are too long for a
    /// slot. It must come before the ring is made.
    pub(super) fn ask_for(socket: &Socket, bytes: usize) -> io::Result<Self> {
        sys::set_option(socket, SOL_PACKET, libc::PACKET_VNET_HDR, &1)?;
        sys::set_option(socket, SOL_PACKET, libc::PACKET_COPY_THRESH, &1)?;
        let room = i32::try_from(bytes).unwrap_or(i32::MAX);
        // Going above `net.core.rmem_max` needs CAP_NET_ADMIN.
        sys::set_option(socket, libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, &room)
            .or_else(|_| sys::set_option(socket, libc::SOL_SOCKET, libc::SO_RCVBUF, &room))?;
        Ok(Self { dropped: 0, long_frame: Vec::with_capacity(LONGEST_SEGMENT) })
    }

    /// Delivers the frames that a card would have made of `bytes`, which start with the header.
    pub(super) fn complete(
        &mut self,
        socket: &Socket,
        arrival: Arrival,
        slot: &mut [u8],
        deliver: &mut Deliver<'_>,
    ) {
        let mut bytes = slot;
        if arrival.status & libc::TP_STATUS_COPY != 0 {
            self.long_frame.clear();
            let room: &mut [MaybeUninit<u8>] = self.long_frame.spare_capacity_mut();
            let len = socket.recv_with_flags(room, libc::MSG_DONTWAIT).unwrap_or(0);
            // SAFETY: the kernel has written this many bytes.
            unsafe { self.long_frame.set_len(len) };
            bytes = &mut self.long_frame;
        }
        let whole = bytes.len() == HEADROOM + arrival.len as usize;
        if !whole || finish(arrival, bytes, deliver).is_none() {
            self.dropped += 1;
        }
    }
}

fn finish(arrival: Arrival, bytes: &mut [u8], deliver: &mut Deliver<'_>) -> Option<()> {
    // SAFETY: `HEADROOM` is the header's size, and any bytes make a valid one.
    let work = unsafe { bytes[..HEADROOM].as_ptr().cast::<VirtioHeader>().read_unaligned() };
    if work.segmentation != 0 {
        return split(arrival, &work, &bytes[HEADROOM..], deliver);
    }
    if work.flags & NEEDS_CHECKSUM != 0 {
        // The field already holds the sum of the pseudo-header.
        let covered = bytes.get_mut(HEADROOM + usize::from(work.checksum_start)..)?;
        let checksum = Sum16BitWords::new().add_slice(covered).to_ones_complement_with_no_zero();
        let field = covered.get_mut(work.checksum_offset.into()..)?.first_chunk_mut()?;
        *field = checksum.to_ne_bytes();
    }
    deliver(arrival, bytes);
    Some(())
}

#[derive(Clone)]
enum Ip {
    V4(Ipv4Header),
    V6(Ipv6Header),
}

/// Splits a TCP or UDP segment. `None` for any other, such as one inside a tunnel.
fn split(
    mut arrival: Arrival,
    work: &VirtioHeader,
    frame: &[u8],
    deliver: &mut Deliver<'_>,
) -> Option<()> {
    let offset = |part: &[u8]| part.as_ptr().addr() - frame.as_ptr().addr();
    let (ip, ip_at, carried) = match LaxSlicedPacket::from_ethernet(frame).ok()?.net? {
        LaxNetSlice::Ipv4(ip) => {
            (Ip::V4(ip.header().to_header()), offset(ip.header().slice()), ip.payload().clone())
        }
        LaxNetSlice::Ipv6(ip) => {
            (Ip::V6(ip.header().to_header()), offset(ip.header().slice()), ip.payload().clone())
        }
        _ => return None,
    };
    let transport_at = offset(carried.payload);
    let tunnelled =
        work.flags & NEEDS_CHECKSUM != 0 && usize::from(work.checksum_start) != transport_at;
    if tunnelled || work.segment_len == 0 {
        return None;
    }
    let transport = &frame[transport_at..];
    let (tcp, payload) = match carried.ip_number {
        IpNumber::TCP => {
            TcpHeader::from_slice(transport).map(|(tcp, rest)| (Some(tcp), rest)).ok()?
        }
        IpNumber::UDP => (None, transport.get(UdpHeader::LEN..)?),
        _ => return None,
    };
    let headers = &frame[..offset(payload)];
    let mut out = Vec::new();
    for (index, piece) in payload.chunks(work.segment_len.into()).enumerate() {
        out.clear();
        out.extend([&[0; HEADROOM], headers, piece].into_iter().flatten());
        let segment = &mut out[HEADROOM..];
        let ip_len = u16::try_from(segment.len() - ip_at).ok()?;
        ip.write(index as u16, ip_len, &mut segment[ip_at..]);
        let before = offset(piece) - headers.len();
        let header = &mut segment[transport_at..headers.len()];
        match tcp.clone() {
            Some(mut tcp) => {
                let last = before + piece.len() == payload.len();
                tcp.sequence_number = tcp.sequence_number.wrapping_add(before as u32);
                (tcp.cwr, tcp.psh, tcp.fin) =
                    (tcp.cwr && index == 0, tcp.psh && last, tcp.fin && last);
                tcp.checksum = match &ip {
                    Ip::V4(ip) => tcp.calc_checksum_ipv4(ip, piece).ok()?,
                    Ip::V6(ip) => tcp.calc_checksum_ipv6(ip, piece).ok()?,
                };
                header.copy_from_slice(&tcp.to_bytes());
            }
            None => {
                let (whole, _) = UdpHeader::from_slice(transport).ok()?;
                let (from, to) = (whole.source_port, whole.destination_port);
                let udp = match &ip {
                    Ip::V4(ip) => UdpHeader::with_ipv4_checksum(from, to, ip, piece).ok()?,
                    Ip::V6(ip) => UdpHeader::with_ipv6_checksum(from, to, ip, piece).ok()?,
                };
                header.copy_from_slice(&udp.to_bytes());
            }
        }
        arrival.len = segment.len() as u32;
        deliver(arrival, &mut out);
    }
    Some(())
}

impl Ip {
    /// Writes the header of piece `index`, which has `len` bytes from that header on.
    fn write(&self, index: u16, len: u16, packet: &mut [u8]) {
        match self.clone() {
            Self::V4(mut ip) => {
                ip.identification = ip.identification.wrapping_add(index);
                ip.total_len = len;
                ip.header_checksum = ip.calc_header_checksum();
                packet[..ip.header_len()].copy_from_slice(&ip.to_bytes());
            }
            Self::V6(mut ip) => {
                ip.payload_length = len - Ipv6Header::LEN as u16;
                packet[..Ipv6Header::LEN].copy_from_slice(&ip.to_bytes());
            }
        }
    }
}
