//! The fast path of sweeps: build once, then copy and patch.
//!
//! A CRC is linear, so each bit of a field changes it by a fixed amount, whatever the other bits
//! hold. Those amounts are measured on the ordinary builder, and the payload is never read again.

use super::sweep::Sweep;
use crate::build::Assignment;
use crate::build::seal::complement;
use crate::crc::{ICRC_SIZE, VCRC_SIZE};
use crate::headers::{Bth, Opcode, Transport, Udp, tunnel};
use crate::layout::FieldPath;
use crate::{Batch, BuildError, Frame, Packet, Record};

#[derive(Clone, Debug)]
pub(super) struct Stencil {
    /// One frame, with 0 in each swept field.
    blank: Batch,
    lanes: Vec<Lane>,
    icrc: usize,
    vcrc: Option<usize>,
    /// The blank frame's ICRC, with its VCRC above that.
    crcs: u64,
    udp: Option<UdpChecksum>,
}

/// One swept field.
#[derive(Clone, Debug)]
struct Lane {
    /// The eight bytes that end with the field.
    window: usize,
    shift: usize,
    max: u64,
    /// For each byte of the value, what it does to the CRCs.
    effects: Vec<[u64; 256]>,
}

#[derive(Clone, Copy, Debug)]
struct UdpChecksum {
    at: usize,
    /// The sum of the blank frame without its ICRC.
    rest: u64,
}

impl Stencil {
    /// Whether the field changes nothing but itself and the seals.
    pub(super) fn can_sweep(field: FieldPath) -> bool {
        let layout = field.layout();
        let is_extension = || Opcode::all().any(|opcode| opcode.headers().contains(&layout));
        // A stencil's lanes must not overlap, as a subfield's would with its field's.
        let is_subfield = layout.subfield_paths().any(|subfield| subfield == field);
        !is_subfield && (field == Udp::SPORT.path() || layout == Bth::LAYOUT || is_extension())
    }

    /// `None` if the frame is too odd for a stencil.
    pub(super) fn new(frame: &Frame<'_>, sweeps: &[Sweep]) -> Result<Option<Self>, BuildError> {
        let mut blank = Batch::new();
        frame.build(&mut blank)?;
        let Some(packet) = blank.get(0).map(Packet::new) else { return Ok(None) };
        // The dissector finds the fields, so nothing may mislead it.
        let is_plain = frame.damage == Default::default()
            && !matches!(frame.kind.transport(), Some(Transport::Rd | Transport::Dc))
            && frame.orig_len.is_none()
            && frame.trailer.is_empty()
            && frame.tunnel == Default::default()
            && (frame.fcs, frame.preamble) == (None, false)
            && frame.values.iter().all(|value| {
                let path = value.path;
                let misleads =
                    path.field().derived && path != Udp::CHECKSUM.path() && !Self::can_sweep(path);
                !misleads && path != Bth::OPCODE.path() && !tunnel::is_outside(path.layout())
            });
        // Stamping only adds bits, so no other value may share them, as a subfield's can.
        let is_alone = |swept: FieldPath| {
            frame.values.iter().map(|value| value.path).all(|other| {
                let overlaps = other.offset() < swept.end() && swept.offset() < other.end();
                other == swept || other.layout() != swept.layout() || !overlaps
            })
        };
        let is_plain = is_plain && sweeps.iter().all(|sweep| is_alone(sweep.path));
        let Some(region) = packet.region.filter(|_| is_plain && packet.trailer().is_empty()) else {
            return Ok(None);
        };
        let mut stencil = Self {
            blank: Batch::new(),
            lanes: Vec::new(),
            icrc: region.icrc,
            vcrc: packet.vcrc,
            crcs: 0,
            udp: None,
        };
        stencil.crcs = stencil.read_crcs(packet.record().bytes);
        for sweep in sweeps {
            let Some(layer) = packet.layer(sweep.path.layout(), 0) else { return Ok(None) };
            stencil.lanes.push(stencil.measure(frame, sweep.path, layer.offset)?);
        }
        let is_derived = frame.values.iter().all(|value| value.path != Udp::CHECKSUM.path());
        stencil.udp = packet.layer(Udp::LAYOUT, 0).filter(|_| is_derived).map(|udp| {
            let checksum = u64::from(packet.get(Udp::CHECKSUM).unwrap_or(0));
            UdpChecksum {
                at: udp.offset + Udp::CHECKSUM.path().offset() / 8,
                rest: complement(checksum + stencil.icrc_sum(stencil.crcs)).into(),
            }
        });
        stencil.blank = blank.clone();
        Ok(Some(stencil))
    }

    /// Appends `count` frames, each with every sweep's next value.
    #[inline]
    pub(super) fn stamp(&self, sweeps: &mut [Sweep], count: usize, batch: &mut Batch) {
        let Some(blank): Option<Record<'_>> = self.blank.get(0) else { return };
        // All are copied first, because touching a frame waits for its copy to end.
        batch.push_copies(blank, count).for_each(|frame| self.patch(sweeps, frame));
    }

    #[inline]
    fn patch(&self, sweeps: &mut [Sweep], frame: &mut [u8]) {
        let (mut crcs, mut sum) = (self.crcs, 0);
        for (lane, sweep) in self.lanes.iter().zip(sweeps) {
            let value = sweep.advance() as u64 & lane.max;
            for (effects, byte) in lane.effects.iter().zip(value.to_le_bytes()) {
                crcs ^= effects[usize::from(byte)];
            }
            let placed = value << lane.shift;
            sum += words(placed, lane.window);
            if let Some(window) = frame[lane.window..].first_chunk_mut() {
                *window = (u64::from_be_bytes(*window) | placed).to_be_bytes();
            }
        }
        let bytes = crcs.to_le_bytes();
        frame[self.icrc..][..ICRC_SIZE].copy_from_slice(&bytes[..ICRC_SIZE]);
        if let Some(at) = self.vcrc {
            frame[at..][..VCRC_SIZE].copy_from_slice(&bytes[ICRC_SIZE..][..VCRC_SIZE]);
        }
        if let Some(udp) = self.udp {
            let checksum = complement(udp.rest + sum + self.icrc_sum(crcs)) as u16;
            frame[udp.at..][..2].copy_from_slice(&checksum.to_be_bytes());
        }
    }

    fn measure(
        &self,
        frame: &Frame<'_>,
        field: FieldPath,
        header: usize,
    ) -> Result<Lane, BuildError> {
        let mut effects = vec![[0; 256]; field.width().div_ceil(8)];
        for bit in 0..field.width() {
            let mut probe = frame.clone();
            probe.assign(Assignment::number(field, 1u64 << bit));
            let effect = self.read_crcs(&probe.to_vec()?) ^ self.crcs;
            let with_bit = effects[bit / 8]
                .iter_mut()
                .enumerate()
                .filter(|(byte, _)| byte >> (bit % 8) & 1 == 1);
            with_bit.for_each(|(_, total)| *total ^= effect);
        }
        let end = field.end().div_ceil(8);
        Ok(Lane {
            window: header + end - 8,
            shift: end * 8 - field.end(),
            max: field.max() as u64,
            effects,
        })
    }

    fn read_crcs(&self, frame: &[u8]) -> u64 {
        let size = ICRC_SIZE + self.vcrc.map_or(0, |_| VCRC_SIZE);
        frame[self.icrc..][..size].iter().rfold(0, |crcs, byte| crcs << 8 | u64::from(*byte))
    }

    #[inline]
    fn icrc_sum(&self, crcs: u64) -> u64 {
        words((crcs as u32).swap_bytes().into(), self.icrc)
    }
}

/// What big-endian bytes at `offset` add to an Internet checksum. Headers start at even offsets.
#[inline]
fn words(bytes: u64, offset: usize) -> u64 {
    ((bytes >> 32) + (bytes & 0xffff_ffff)) << (offset % 2 * 8)
}
