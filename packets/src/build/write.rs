//! Writes one packet of a plan: headers, payload, derived fields, the user's values, seals.

use super::seal::{Seal, Sealed};
use super::{Assignment, BuildError, Frame, MAX_FRAME_BYTES, Plan};
use crate::crc::{Framing, ICRC_SIZE, VCRC_SIZE};
use crate::dissect::{Layers, Region};
use crate::headers::tunnel::{OUTER_IPV4, OUTER_IPV6};
use crate::headers::{
    Bth, DcOpcode, Eth, Geneve, Opcode, Operation, Position, RdOrDc, Reth, SrhSegment, Transport,
    Udp,
};
use crate::layout::{FieldPath, Layout};
use crate::{Kind, Packet, Psn, Record, Wire};

/// A packet that is being written.
pub(super) struct Draft<'a> {
    pub(super) plan: &'a Plan,
    pub(super) bytes: &'a mut Vec<u8>,
    pub(super) layers: Layers,
    region: Option<Region>,
    vcrc: Option<usize>,
    /// Where the packet ends, before the VCRC and the trailer.
    pub(super) end: usize,
}

/// Where a packet's headers and seals are.
pub(crate) struct Outline {
    layers: Layers,
    /// Those that are filled in, each after all that it covers.
    pub(crate) seals: Vec<Seal>,
    has_solicited_event: bool,
}

impl Outline {
    /// Where the field's header starts, if the packet takes the user's value for the field.
    pub(crate) fn header_of(&self, field: FieldPath) -> Option<usize> {
        let is_taken = self.has_solicited_event || field != Bth::SE.path();
        self.layers.find(field.layout(), field.index()).filter(|_| is_taken)
    }
}

impl Plan {
    /// The outline of packet `index` of the plan that was made from `frame`.
    pub(crate) fn outline(&self, frame: &Frame<'_>, index: u64) -> Result<Outline, BuildError> {
        let (position, mut bytes, mut seals) =
            (Position::of(index, self.packets), Vec::new(), Vec::new());
        let mut draft = Draft::new(self, &mut bytes);
        draft.headers(frame, self.opcodes[position as usize], position);
        draft.body(frame, index)?;
        draft.for_each_seal(|seal, _| seals.push(seal));
        let has_solicited_event = self.has_solicited_event(position);
        Ok(Outline { layers: draft.layers, seals, has_solicited_event })
    }

    /// Only the last packet of a message can ask for an event.
    fn has_solicited_event(&self, position: Position) -> bool {
        position.ends() || !matches!(self.kind, Kind::Message(_))
    }

    /// Writes packet `index` of the plan that was made from `frame`, in place of what `bytes` held.
    pub(crate) fn write<'b>(
        &self,
        frame: &Frame<'_>,
        index: u64,
        bytes: &'b mut Vec<u8>,
    ) -> Result<Record<'b>, BuildError> {
        bytes.clear();
        let position = Position::of(index, self.packets);
        let opcode = self.opcodes[position as usize];
        let mut draft = Draft::new(self, bytes);
        draft.headers(frame, opcode, position);
        let pad = draft.body(frame, index)?;
        draft.derive_links(frame)?;
        if let Some(opcode) = opcode {
            let size = frame.payload.as_ref().unwrap_or(&self.filler).size();
            draft.derive_transport(opcode, pad, size + self.bytes_before_payload())?;
        }
        self.implied.iter().chain(&self.values).for_each(|value| draft.apply(value));
        draft.continue_message(index, position);
        draft.for_each_seal(|seal, bytes| seal.fill(bytes, frame.icrc, frame.vcrc));
        frame.damage.apply(bytes)?;
        if frame.fcs.is_some() || frame.preamble {
            add_line_framing(frame, bytes);
        }

        let mut record = Record::new(self.stack.link, bytes).at(frame.time.unwrap_or_default());
        record.orig_len = frame.orig_len.unwrap_or(record.orig_len);
        if (record.orig_len as usize) < record.bytes.len() {
            return Err(BuildError::new(format!(
                "orig_len is less than the frame's {} bytes",
                record.bytes.len()
            ))
            .help("it is the length before snapping; `truncate` cuts a frame")
            .about("orig_len"));
        }
        if opcode.is_some_and(|opcode| DcOpcode::with_opcode(opcode).is_some()) {
            record.rd_or_dc = self.correction_for(record);
        }
        Ok(record)
    }

    /// What the frame was built as, if the dissector would take RD for DC, or DC for RD.
    #[cold]
    fn correction_for(&self, record: Record<'_>) -> Option<RdOrDc> {
        match (self.kind.transport()?, Packet::new(record).transport()?) {
            (Transport::Rd, Transport::Dc) => Some(RdOrDc::Rd),
            (Transport::Dc, Transport::Rd) => Some(RdOrDc::Dc),
            _ => None,
        }
    }
}

/// Adds what a MAC puts around a frame.
fn add_line_framing(frame: &Frame<'_>, bytes: &mut Vec<u8>) {
    const PREAMBLE: [u8; 8] = [0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0xd5];
    if let Some(fcs) = frame.fcs {
        if frame.damage.truncate.is_none() {
            bytes.resize(bytes.len().max(Eth::MIN_FRAME), 0);
        }
        bytes.extend(fcs.instead_of(crc32fast::hash(bytes)).to_le_bytes());
    }
    if frame.preamble {
        bytes.splice(..0, PREAMBLE);
    }
}

impl<'a> Draft<'a> {
    #[inline]
    fn new(plan: &'a Plan, bytes: &'a mut Vec<u8>) -> Self {
        Self { plan, bytes, layers: Layers::new(), region: None, vcrc: None, end: 0 }
    }

    fn push(&mut self, layout: &'static Layout, count: usize) {
        let placed = self.layers.push(layout, self.bytes.len(), count, layout.size());
        debug_assert!(placed.is_some(), "no stack that is built has too many headers");
        (0..count).for_each(|_| self.bytes.extend_from_slice(layout.defaults));
    }

    fn headers(&mut self, frame: &Frame<'_>, opcode: Option<Opcode>, position: Position) {
        let mut covered = (Framing::Lrh, 0);
        for (layout, count) in &self.plan.stack.headers {
            covered = Framing::of(layout).map_or(covered, |framing| (framing, self.bytes.len()));
            if *layout == Udp::LAYOUT {
                self.bytes.extend_from_slice(&frame.ip_options);
            }
            self.push(layout, *count);
            if [&OUTER_IPV4, &OUTER_IPV6].contains(layout) {
                self.bytes.extend_from_slice(&frame.tunnel.ip_options);
            } else if [Geneve::LAYOUT, SrhSegment::LAYOUT].contains(layout) {
                self.bytes.extend_from_slice(&frame.tunnel.options);
            }
        }
        let Some(opcode) = opcode else { return };
        let (framing, start) = covered;
        self.region = Some(Region { framing, start, bth: self.bytes.len(), icrc: 0 });
        self.push(Bth::LAYOUT, 1);
        self.plan.headers_of(opcode).iter().for_each(|layout| self.push(layout, 1));
        if position.starts() {
            self.plan.payload_headers.iter().for_each(|layout| self.push(layout, 1));
        }
    }

    /// Appends all that follows the headers, and returns the length of the pad.
    fn body(&mut self, frame: &Frame<'_>, index: u64) -> Result<usize, BuildError> {
        let start =
            self.bytes.len() - if index == 0 { self.plan.payload_header_bytes() } else { 0 };
        self.payload(frame, index).map_err(|error| error.about("payload"))?;
        let unpadded = self.bytes.len();
        match &frame.padding {
            _ if self.plan.wire().is_none() => {}
            Some(padding) if index + 1 == self.plan.packets => {
                self.bytes.extend_from_slice(padding)
            }
            _ => self.bytes.resize(start + (unpadded - start).next_multiple_of(4), 0),
        }
        let pad = self.bytes.len() - unpadded;
        if let Some(region) = &mut self.region {
            region.icrc = self.bytes.len();
            self.bytes.extend_from_slice(&[0; ICRC_SIZE]);
        }
        self.end = self.bytes.len();
        if self.plan.wire() == Some(Wire::Ib) {
            self.vcrc = Some(self.end);
            self.bytes.extend_from_slice(&[0; VCRC_SIZE]);
        }
        self.bytes.extend_from_slice(&frame.trailer);
        if self.bytes.len() > MAX_FRAME_BYTES {
            let message = format!(
                "the frame has {} bytes, and the limit is {MAX_FRAME_BYTES}",
                self.bytes.len()
            );
            return Err(BuildError::new(message).about("payload"));
        }
        Ok(pad)
    }

    fn payload(&mut self, frame: &Frame<'_>, index: u64) -> Result<(), BuildError> {
        let payload = frame.payload.as_ref().unwrap_or(&self.plan.filler);
        let prefix = &self.plan.prefix.bytes;
        let (skipped, size) = (prefix.len() as u64, prefix.len() as u64 + payload.size());
        let mut part = match self.plan.kind {
            Kind::Mad(_) => {
                self.bytes.extend_from_slice(&self.plan.datagrams[index as usize]);
                return Ok(());
            }
            Kind::Message(_) => {
                let (mtu, taken) = (self.plan.mtu as u64, self.plan.payload_header_bytes() as u64);
                (index * mtu).saturating_sub(taken)..size.min((index + 1) * mtu - taken)
            }
            _ => 0..size,
        };
        if skipped > 0 {
            self.bytes.extend_from_slice(
                &prefix[part.start.min(skipped) as usize..part.end.min(skipped) as usize],
            );
            part = part.start.saturating_sub(skipped)..part.end.saturating_sub(skipped);
        }
        payload.append(part.start, (part.end - part.start) as usize, self.bytes)
    }

    /// Fills in a derived field. One that is too wide is an error, unless the user has set it.
    pub(super) fn derive(
        &mut self,
        field: impl Into<FieldPath>,
        header: (&'static Layout, usize),
        value: usize,
    ) -> Result<(), BuildError> {
        let (path, (layout, at)) = (field.into(), header);
        let path = path.moved_to(layout);
        if path.set(&mut self.bytes[at..], value as u128).is_some()
            || self.plan.given(path).is_some()
        {
            return Ok(());
        }
        Err(BuildError::new(format!(
            "the frame is too long: {path} would be {value}, and holds {} bits",
            path.width()
        ))
        .help("a message kind, such as rc-write or rc-send, splits its payload at `mtu`")
        .about("payload"))
    }

    fn derive_transport(
        &mut self,
        opcode: Opcode,
        pad: usize,
        payload: u64,
    ) -> Result<(), BuildError> {
        let operation = opcode.operation();
        let acknowledged = opcode.transport().is_some_and(Transport::is_reliable)
            && operation.is_some_and(Operation::is_request)
            && opcode.position().is_some_and(Position::ends);
        if let Some(bth) = self.bth() {
            bth.set_opcode(opcode);
            bth.set_pad(pad as u8);
            bth.set_ack_req(acknowledged);
        }
        let Some(at) = self.layers.find(Reth::LAYOUT, 0) else { return Ok(()) };
        let length = match (operation, self.plan.kind) {
            // A lone First packet announces the shortest message of full packets that it could begin.
            (Some(Operation::Write), Kind::Packet(_) | Kind::Dc(_))
                if opcode.position() == Some(Position::First) =>
            {
                2 * payload
            }
            (Some(Operation::Write | Operation::AtomicWrite), _) => payload,
            _ => 0,
        };
        self.derive(Reth::LEN, (Reth::LAYOUT, at), length as usize)
    }

    /// A message's packets each have only some of its headers.
    #[inline]
    pub(super) fn apply(&mut self, value: &Assignment) {
        if let Some(at) = self.layers.find(value.path.layout(), value.path.index()) {
            value.apply(&mut self.bytes[at..]);
        }
    }

    fn continue_message(&mut self, index: u64, position: Position) {
        let has_solicited_event = self.plan.has_solicited_event(position);
        let Some(bth) = self.bth() else { return };
        bth.set_psn((Psn::new(bth.psn()) + index as u32).get());
        if !has_solicited_event {
            bth.set_se(false);
        }
    }

    fn bth(&mut self) -> Option<&mut Bth> {
        Bth::view_mut(&mut self.bytes[self.region?.bth..])
    }

    /// Visits the seals, but for checksums that the user gave.
    fn for_each_seal(&mut self, mut visit: impl FnMut(Seal, &mut [u8])) {
        let Self { plan, ref mut bytes, ref layers, region, vcrc, end } = *self;
        Sealed { layers, region, vcrc, end, outer_end: bytes.len() }.for_each(|seal| {
            if !matches!(seal, Seal::Checksum { field, .. } if plan.given(field).is_some()) {
                visit(seal, bytes);
            }
        });
    }
}
