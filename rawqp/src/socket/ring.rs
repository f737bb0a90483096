//! A packet socket's receive ring.

use std::io;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering};

use ibraw_packets::headers::Vlan;
use ibraw_packets::{Direction, Link, Mac, Record, Timestamp};
use libc::{
    SOL_PACKET, sockaddr_ll, tpacket_block_desc, tpacket_hdr_v1, tpacket2_hdr, tpacket3_hdr,
};
use socket2::Socket;

use super::sys::{self, LARGEST_PAGE, Mapping, VirtioHeader};

/// The smallest ring: two blocks.
pub(super) const MIN_RING_BYTES: usize = 2 * LARGEST_PAGE;
/// The largest ring, well within the kernel's 32-bit sizes.
pub(super) const MAX_RING_BYTES: usize = 2 << 30;
const MAX_BLOCK_BYTES: usize = 256 << 10;
/// A ring has this many blocks before they grow.
const PREFERRED_BLOCKS: usize = 8;
/// How long the kernel keeps a block that is not full.
const BLOCK_TIMEOUT_MS: u32 = 20;
/// Room in a slot for the kernel's header, its alignment and stacked VLAN tags.
const SLOT_OVERHEAD: usize = 144;
const BLOCK_HEADER_AT: usize = offset_of!(tpacket_block_desc, hdr);
const TAG_LEN: usize = Vlan::SIZE;
/// The bytes in front of each frame that is handed over. They end with the virtio header, if the
/// socket asked for one, and are the room to put a VLAN tag back.
pub(super) const HEADROOM: usize = size_of::<VirtioHeader>();
/// A VLAN tag follows the two addresses.
const TAG_AT: usize = 2 * size_of::<Mac>();

/// How the kernel hands frames over.
#[derive(Clone, Copy)]
pub(super) enum Delivery {
    /// Packed into blocks (`TPACKET_V3`): few wake-ups, after a short delay.
    Blocks,
    /// Each at once, in a slot of its own (`TPACKET_V2`).
    Slots { longest_frame: usize },
}

/// A circle of units, blocks or slots, each owned in turn by the kernel and by us.
pub(super) struct Ring {
    memory: Mapping,
    delivery: Delivery,
    block_bytes: usize,
    unit_bytes: usize,
    units_per_block: usize,
    units: usize,
    next: usize,
    snaplen: usize,
    /// Whether the kernel has marked a unit to say that it dropped frames.
    pub(super) losing: bool,
}

/// What both header versions say about a frame.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    start: usize,
    kept: u32,
    /// The frame's whole length, without `tag`.
    pub(super) len: u32,
    pub(super) status: u32,
    snaplen: usize,
    interface: u32,
    direction: Direction,
    time: Timestamp,
    /// The VLAN tag that the card or the kernel took out.
    tag: Option<[u16; 2]>,
}

macro_rules! arrival {
    ($ring:expr, $header:expr, $at:expr, $vlan:expr) => {{
        let address_at = $at + size_of_val(&$header).next_multiple_of(libc::TPACKET_ALIGNMENT);
        // SAFETY: the kernel puts the address after the header, in the same unit.
        let address: sockaddr_ll = unsafe { $ring.memory.read(address_at) };
        Arrival {
            status: $header.tp_status,
            snaplen: $ring.snaplen,
            interface: address.sll_ifindex.cast_unsigned(),
            direction: match address.sll_pkttype {
                libc::PACKET_OUTGOING => Direction::Outbound,
                _ => Direction::Inbound,
            },
            start: $at + usize::from($header.tp_mac),
            kept: $header.tp_snaplen,
            len: $header.tp_len,
            time: Timestamp(u64::from($header.tp_sec) * 1_000_000_000 + u64::from($header.tp_nsec)),
            tag: ($header.tp_status & libc::TP_STATUS_VLAN_VALID != 0)
                .then_some([$vlan.tp_vlan_tpid, $vlan.tp_vlan_tci as u16]),
        }
    }};
}

impl Ring {
    pub(super) fn map(
        socket: &Socket,
        delivery: Delivery,
        bytes: usize,
        snaplen: usize,
    ) -> io::Result<Self> {
        let block_bytes =
            (bytes / PREFERRED_BLOCKS).next_power_of_two().clamp(LARGEST_PAGE, MAX_BLOCK_BYTES);
        let (version, unit_bytes) = match delivery {
            Delivery::Blocks => (libc::tpacket_versions::TPACKET_V3, block_bytes),
            Delivery::Slots { longest_frame } => {
                let slot =
                    (longest_frame + SLOT_OVERHEAD).next_multiple_of(libc::TPACKET_ALIGNMENT);
                (libc::tpacket_versions::TPACKET_V2, slot.min(block_bytes))
            }
        };
        let (blocks, units_per_block) = (bytes / block_bytes, block_bytes / unit_bytes);
        let units = blocks * units_per_block;
        // Version 2 reads only the first four members.
        let shape = libc::tpacket_req3 {
            tp_block_size: block_bytes as u32,
            tp_block_nr: blocks as u32,
            tp_frame_size: unit_bytes as u32,
            tp_frame_nr: units as u32,
            tp_retire_blk_tov: BLOCK_TIMEOUT_MS,
            tp_sizeof_priv: 0,
            tp_feature_req_word: 0,
        };
        sys::set_option(socket, SOL_PACKET, libc::PACKET_VERSION, &(version as i32))?;
        sys::set_option(socket, SOL_PACKET, libc::PACKET_RESERVE, &(HEADROOM as u32))?;
        sys::set_option(socket, SOL_PACKET, libc::PACKET_RX_RING, &shape)?;
        Ok(Self {
            memory: Mapping::of_socket(socket, 0, blocks * block_bytes)?,
            delivery,
            block_bytes,
            unit_bytes,
            units_per_block,
            units,
            next: 0,
            snaplen,
            losing: false,
        })
    }

    /// Hands over the frames that are ready, going round at most once, and returns their number.
    /// Each one's bytes start with [`HEADROOM`].
    pub(super) fn read(&mut self, mut deliver: impl FnMut(Arrival, &mut [u8])) -> usize {
        let mut count = 0;
        for _ in 0..self.units {
            let unit = self.next / self.units_per_block * self.block_bytes
                + self.next % self.units_per_block * self.unit_bytes;
            let status = self.status(unit).load(Ordering::Acquire);
            if status & libc::TP_STATUS_USER == 0 {
                break;
            }
            // SAFETY: the status says that the unit is ours, until it is given back below.
            count += unsafe { self.read_unit(unit, &mut deliver) };
            self.status(unit).store(libc::TP_STATUS_KERNEL, Ordering::Release);
            self.losing |= status & libc::TP_STATUS_LOSING != 0;
            self.next = (self.next + 1) % self.units;
        }
        count
    }

    fn status(&self, unit: usize) -> &AtomicU32 {
        self.memory.word(match self.delivery {
            Delivery::Blocks => unit + BLOCK_HEADER_AT + offset_of!(tpacket_hdr_v1, block_status),
            Delivery::Slots { .. } => unit + offset_of!(tpacket2_hdr, tp_status),
        })
    }

    /// # Safety
    /// The kernel must have handed the unit over.
    unsafe fn read_unit(&self, unit: usize, deliver: &mut impl FnMut(Arrival, &mut [u8])) -> usize {
        let mut hand_over = |arrival: Arrival| {
            let len = HEADROOM + arrival.kept as usize;
            // SAFETY: the frame lies in our unit, after the room that `PACKET_RESERVE` left.
            let bytes = unsafe { self.memory.bytes(arrival.start - HEADROOM, len) };
            deliver(arrival, bytes);
        };
        if let Delivery::Slots { .. } = self.delivery {
            // SAFETY: the slot is ours.
            let header: tpacket2_hdr = unsafe { self.memory.read(unit) };
            hand_over(arrival!(self, header, unit, header));
            return 1;
        }
        // SAFETY: the block is ours.
        let block: tpacket_hdr_v1 = unsafe { self.memory.read(unit + BLOCK_HEADER_AT) };
        let mut at = unit + block.offset_to_first_pkt as usize;
        for _ in 0..block.num_pkts {
            // SAFETY: the kernel's offsets stay within the block.
            let header: tpacket3_hdr = unsafe { self.memory.read(at) };
            hand_over(arrival!(self, header, at, header.hv1));
            at += header.tp_next_offset as usize;
        }
        block.num_pkts as usize
    }
}

impl Arrival {
    /// The frame as it was on the wire. `bytes` starts with [`HEADROOM`].
    #[inline]
    pub(super) fn restore<'a>(&self, bytes: &'a mut [u8], name_interface: bool) -> Record<'a> {
        let bytes = &mut bytes[HEADROOM - TAG_LEN..];
        let (frame, len) = match self.tag {
            Some(tag) if bytes.len() >= TAG_LEN + TAG_AT => {
                bytes.copy_within(TAG_LEN..TAG_LEN + TAG_AT, 0);
                bytes[TAG_AT..][..TAG_LEN]
                    .copy_from_slice(tag.map(u16::to_be_bytes).as_flattened());
                (&*bytes, self.len + TAG_LEN as u32)
            }
            Some(_) => (&bytes[TAG_LEN..], self.len + TAG_LEN as u32),
            None => (&bytes[TAG_LEN..], self.len),
        };
        let mut record = Record::new(Link::ETHERNET, &frame[..frame.len().min(self.snaplen)]);
        record.orig_len = len;
        record.direction = Some(self.direction);
        record.interface = if name_interface { self.interface } else { 0 };
        record.at(self.time)
    }
}
