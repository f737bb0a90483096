//! Turns a QP's packets into frames.
//!
//! On one path, the headers before the BTH depend only on the packet's length. The builder makes
//! them once for each length. A packet then costs one copy of its payload, straight into the
//! batch, and one pass of the CRC.

use ibraw_packets::edit::reseal;
use ibraw_packets::headers::{
    Aeth, AtomicAckEth, AtomicEth, Bth, Deth, Ieth, ImmDt, Opcode, Reth, Syndrome, Udp,
};
use ibraw_packets::{Batch, Packet, Psn, Timestamp, Wire};

use crate::Path;
use crate::region::Span;

const KEPT_TEMPLATES: usize = 8;
/// Room for the longest headers: Ethernet with a tag, IPv6, UDP, the BTH and an AtomicETH.
const MAX_HEADER_BYTES: usize = 112;
/// Room for the pad, the CRCs, and Ethernet's padding of a short frame.
const TRAILER: [u8; 16] = [0; _];

/// A packet to send. Its opcode decides which of the fields count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outgoing<'a> {
    pub(super) opcode: Opcode,
    pub(super) dest_qp: u32,
    pub(super) psn: Psn,
    pub(super) ack_req: bool,
    pub(super) solicited: bool,
    pub(super) syndrome: Syndrome,
    pub(super) msn: Psn,
    pub(super) original: u64,
    /// The immediate data, or the key to invalidate.
    pub(super) immediate_or_key: u32,
    pub(super) remote: Span,
    pub(super) swap_add: u64,
    pub(super) compare: u64,
    pub(super) qkey: u32,
    pub(super) source_qp: u32,
    pub(super) payload: &'a [u8],
}

impl Outgoing<'_> {
    pub(super) fn new(opcode: Opcode, dest_qp: u32, psn: Psn) -> Self {
        Self {
            opcode,
            dest_qp,
            psn,
            ack_req: false,
            solicited: false,
            syndrome: Syndrome::ACK,
            msn: Psn::default(),
            original: 0,
            immediate_or_key: 0,
            remote: Span { va: 0, rkey: 0, len: 0 },
            swap_add: 0,
            compare: 0,
            qkey: 0,
            source_qp: 0,
            payload: &[],
        }
    }

    /// Writes the BTH and the headers after it into `place`, which holds zeros.
    fn write_headers(&self, path: &Path, place: &mut [u8]) -> Option<()> {
        let bth = Bth::view_mut(place)?;
        let is_cnp = self.opcode == Opcode::CNP;
        bth.set_opcode(if is_cnp && path.wire == Wire::Ib { Opcode::IB_CNP } else { self.opcode });
        bth.set_se(self.solicited);
        // A QP with no alternate path is in the migrated state, and cards expect to be told so.
        bth.set_mig_req(!is_cnp);
        bth.set_pad((self.payload.len().next_multiple_of(4) - self.payload.len()) as u8);
        bth.set_pkey(path.pkey);
        bth.set_becn(is_cnp);
        bth.set_dest_qp(self.dest_qp);
        bth.set_ack_req(self.ack_req);
        bth.set_psn(self.psn.get());
        let mut rest = &mut place[Bth::SIZE..];
        for &layout in self.opcode.headers() {
            let header = rest.split_off_mut(..layout.size())?;
            if layout == Aeth::LAYOUT {
                let aeth = Aeth::view_mut(header)?;
                aeth.set_syndrome(self.syndrome);
                aeth.set_msn(self.msn.get());
            } else if layout == Reth::LAYOUT {
                let reth = Reth::view_mut(header)?;
                reth.set_va(self.remote.va);
                reth.set_rkey(self.remote.rkey);
                reth.set_len(self.remote.len);
            } else if layout == AtomicEth::LAYOUT {
                let atomic = AtomicEth::view_mut(header)?;
                atomic.set_va(self.remote.va);
                atomic.set_rkey(self.remote.rkey);
                atomic.set_swap_add(self.swap_add);
                atomic.set_compare(self.compare);
            } else if layout == Deth::LAYOUT {
                let deth = Deth::view_mut(header)?;
                deth.set_qkey(self.qkey);
                deth.set_src_qp(self.source_qp);
            } else if layout == AtomicAckEth::LAYOUT {
                AtomicAckEth::view_mut(header)?.set_original(self.original);
            } else if layout == ImmDt::LAYOUT {
                ImmDt::view_mut(header)?.set_data(self.immediate_or_key);
            } else if layout == Ieth::LAYOUT {
                Ieth::view_mut(header)?.set_rkey(self.immediate_or_key);
            }
        }
        Some(())
    }
}

/// The frame of a packet that has `body_len` bytes between its BTH and its ICRC.
#[derive(Debug)]
struct Template {
    body_len: usize,
    frame_len: usize,
    bth_offset: usize,
    /// The headers before the BTH, and then zeros.
    headers: [u8; MAX_HEADER_BYTES],
}

impl Template {
    fn new(path: &Path, body_len: usize) -> Option<Self> {
        let mut model = path.frame(Opcode::RC_SEND_ONLY).payload(vec![0; body_len]);
        if path.wire == Wire::Roce2 {
            model = model.set(Udp::CHECKSUM, 0);
        }
        let frame = model.to_vec().ok()?;
        let bth_offset = Packet::from_bytes(path.wire.link(), &frame).layer(Bth::LAYOUT, 0)?.offset;
        let mut headers = [0; _];
        headers.get_mut(..bth_offset)?.copy_from_slice(&frame[..bth_offset]);
        Some(Self { body_len, frame_len: frame.len(), bth_offset, headers })
    }
}

#[derive(Debug)]
pub(super) struct Framer {
    path: Path,
    templates: Vec<Template>,
}

impl Framer {
    pub(super) fn new(path: Path) -> Self {
        Self { path, templates: Vec::new() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The bytes in a frame with this opcode and payload.
    pub(super) fn frame_len(&mut self, opcode: Opcode, payload_len: usize) -> usize {
        self.template(extension_len(opcode), payload_len).map_or(0, |it| it.frame_len)
    }

    pub(super) fn push(&mut self, now: Timestamp, packet: &Outgoing<'_>, out: &mut Batch) {
        let pushed = self.try_push(now, packet, out);
        debug_assert!(pushed.is_some(), "a path was checked, or read from a frame");
    }

    fn try_push(&mut self, now: Timestamp, packet: &Outgoing<'_>, out: &mut Batch) -> Option<()> {
        let extension_len = extension_len(packet.opcode);
        let &Template { frame_len, bth_offset, mut headers, .. } =
            self.template(extension_len, packet.payload.len())?;
        let headers = headers.get_mut(..bth_offset + Bth::SIZE + extension_len)?;
        packet.write_headers(&self.path, &mut headers[bth_offset..])?;
        let trailer = TRAILER.get(..frame_len - headers.len() - packet.payload.len())?;
        let link = self.path.wire.link();
        reseal(link, out.push_parts(link, now, &[headers, packet.payload, trailer]));
        Some(())
    }

    fn template(&mut self, extension_len: usize, payload_len: usize) -> Option<&Template> {
        let body_len = extension_len + payload_len.next_multiple_of(4);
        let known = self.templates.iter().position(|template| template.body_len == body_len);
        if known.is_none() {
            self.templates.truncate(KEPT_TEMPLATES - 1);
            self.templates.insert(0, Template::new(&self.path, body_len)?);
        }
        self.templates.get(known.unwrap_or(0))
    }
}

/// The bytes between the BTH and the payload.
fn extension_len(opcode: Opcode) -> usize {
    opcode.headers().iter().map(|layout| layout.size()).sum()
}
