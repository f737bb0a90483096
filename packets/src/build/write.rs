//! Writes one packet of a plan: headers, payload, derived fields, the user's values, seals.

use super::seal::{Seal, Sealed};
use super::{Assignment, BuildError, Frame, MAX_FRAME_BYTES, Plan};
use crate::crc::{Framing, ICRC_SIZE, VCRC_SIZE};
use crate::dissect::{Layers, Region};
use crate::headers::tunnel::{self, OUTER_UDP, VXLAN_PORT};
use crate::headers::{
    Bth, DcOpcode, Erspan2, Erspan3, ErspanPlatform, Eth, EtherType, Gre, GreChecksum, GreKey,
    GreSequence, Grh, IpProtocol, Ipv4, Ipv6, Lrh, NextHeader, Opcode, Operation, Pause, Pfc,
    Position, RdOrDc, Reth, Rwh, Sll, Sll2, Transport, Udp, Vlan,
};
use crate::layout::{FieldPath, Layout};
use crate::{Kind, Packet, Psn, Record, Wire};

/// A packet that is being written.
struct Draft<'a> {
    plan: &'a Plan,
    bytes: &'a mut Vec<u8>,
    layers: Layers,
    region: Option<Region>,
    vcrc: Option<usize>,
    /// Where the packet ends, before the VCRC and the trailer.
    end: usize,
}

impl Plan {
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
        let mut draft =
            Draft { plan: self, bytes, layers: Layers::new(), region: None, vcrc: None, end: 0 };
        draft.headers(frame, opcode, position);
        let pad = draft.body(frame, index)?;
        draft.derive_links(frame.ip_options.len())?;
        if let Some(opcode) = opcode {
            let size = frame.payload.as_ref().unwrap_or(&self.filler).size();
            draft.derive_transport(opcode, pad, size + self.payload_header_bytes() as u64)?;
        }
        self.implied.iter().chain(&self.values).for_each(|value| draft.apply(value));
        draft.continue_message(index, position);
        draft.seal(frame);
        frame.damage.apply(bytes)?;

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

impl Draft<'_> {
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
        let part = match self.plan.kind {
            Kind::Mad(_) => {
                self.bytes.extend_from_slice(&self.plan.datagrams[index as usize]);
                return Ok(());
            }
            Kind::Message(_) => {
                let (mtu, taken) = (self.plan.mtu as u64, self.plan.payload_header_bytes() as u64);
                (index * mtu).saturating_sub(taken)..payload.size().min((index + 1) * mtu - taken)
            }
            _ => 0..payload.size(),
        };
        payload.append(part.start, (part.end - part.start) as usize, self.bytes)
    }

    /// Fills in a derived field. One that is too wide is an error, unless the user has set it.
    fn derive(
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

    /// Fills in what each header says about those after it.
    fn derive_links(&mut self, ip_options: usize) -> Result<(), BuildError> {
        for (position, (layout, count)) in self.plan.stack.headers.iter().enumerate() {
            let Some((_, at)) = self.layers.start(position) else { break };
            let next = self.layers.start(position + 1).map(|(next, _)| tunnel::plain(next));
            let plain = tunnel::plain(layout);
            let length = if *layout == plain { self.end } else { self.bytes.len() } - at;
            let header = (*layout, at);
            if let Some(field) = type_field(plain) {
                for tag in 0..*count {
                    let next = if tag + 1 < *count { EtherType::VLAN } else { ether_type(next) };
                    self.derive(field, (layout, at + tag * layout.size()), next.0.into())?;
                }
            } else if plain == Ipv4::LAYOUT {
                let options = if *layout == plain { ip_options } else { 0 };
                self.derive(Ipv4::IHL, header, (Ipv4::SIZE + options) / 4)?;
                self.derive(Ipv4::LEN, header, length)?;
                self.derive(Ipv4::PROTO, header, ip_protocol(next).0.into())?;
            } else if plain == Ipv6::LAYOUT {
                self.derive(Ipv6::LEN, header, length - Ipv6::SIZE)?;
                self.derive(Ipv6::PROTO, header, ip_protocol(next).0.into())?;
            } else if plain == Udp::LAYOUT {
                self.derive(Udp::LEN, header, length)?;
            } else if plain == Grh::LAYOUT {
                self.derive(Grh::PAY_LEN, header, length - Grh::SIZE)?;
            } else if plain == Lrh::LAYOUT {
                self.derive(Lrh::LNH, header, link_next_header(next).0.into())?;
                self.derive(Lrh::PKT_LEN, header, length / 4)?;
            } else if plain == Gre::LAYOUT {
                self.derive_gre(at);
            }
        }
        self.apply(&Assignment::number(Udp::DPORT.path().moved_to(&OUTER_UDP), VXLAN_PORT));
        Ok(())
    }

    fn derive_gre(&mut self, at: usize) {
        let has = |layout| self.plan.stack.count(layout) > 0;
        let Some(gre) = Gre::view_mut(&mut self.bytes[at..]) else { return };
        gre.set_has_checksum(has(GreChecksum::LAYOUT));
        gre.set_has_key(has(GreKey::LAYOUT));
        gre.set_has_sequence(has(GreSequence::LAYOUT));
        gre.set_type(match (has(Erspan2::LAYOUT), has(Erspan3::LAYOUT)) {
            (true, _) => EtherType::ERSPAN,
            (_, true) => EtherType::ERSPAN3,
            _ => EtherType::BRIDGED,
        });
        let platform = Assignment::number(Erspan3::HAS_PLATFORM, has(ErspanPlatform::LAYOUT));
        self.apply(&platform);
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
    fn apply(&mut self, value: &Assignment) {
        if let Some(at) = self.layers.find(value.path.layout(), value.path.index()) {
            value.apply(&mut self.bytes[at..]);
        }
    }

    fn continue_message(&mut self, index: u64, position: Position) {
        let is_message = matches!(self.plan.kind, Kind::Message(_));
        let Some(bth) = self.bth() else { return };
        bth.set_psn((Psn::new(bth.psn()) + index as u32).get());
        if is_message && !position.ends() {
            bth.set_se(false);
        }
    }

    fn bth(&mut self) -> Option<&mut Bth> {
        Bth::view_mut(&mut self.bytes[self.region?.bth..])
    }

    fn seal(self, frame: &Frame<'_>) {
        let Self { plan, bytes, layers, region, vcrc, end } = self;
        Sealed { layers: &layers, region, vcrc, end, outer_end: bytes.len() }.for_each(|seal| {
            if !matches!(seal, Seal::Checksum { field, .. } if plan.given(field).is_some()) {
                seal.fill(bytes, frame.icrc, frame.vcrc);
            }
        });
    }
}

fn lookup<T: Copy>(table: &[(&Layout, T)], layout: Option<&Layout>) -> Option<T> {
    table.iter().find(|(key, _)| Some(*key) == layout).map(|(_, value)| *value)
}

/// The field that holds the next header's EtherType.
fn type_field(layout: &Layout) -> Option<FieldPath> {
    [Eth::TYPE, Vlan::TYPE, Sll::TYPE, Sll2::TYPE]
        .map(FieldPath::from)
        .into_iter()
        .find(|field| field.layout() == layout)
}

fn ether_type(next: Option<&Layout>) -> EtherType {
    let types = [
        (Vlan::LAYOUT, EtherType::VLAN),
        (Ipv6::LAYOUT, EtherType::IPV6),
        (Grh::LAYOUT, EtherType::ROCE),
        (Pfc::LAYOUT, EtherType::MAC_CONTROL),
        (Pause::LAYOUT, EtherType::MAC_CONTROL),
    ];
    lookup(&types, next).unwrap_or(EtherType::IPV4)
}

fn ip_protocol(next: Option<&Layout>) -> IpProtocol {
    lookup(&[(Udp::LAYOUT, IpProtocol::UDP), (Gre::LAYOUT, IpProtocol::GRE)], next)
        .unwrap_or(IpProtocol::NONE)
}

fn link_next_header(next: Option<&Layout>) -> NextHeader {
    let headers = [
        (Rwh::LAYOUT, NextHeader::RAW),
        (Ipv6::LAYOUT, NextHeader::IPV6),
        (Grh::LAYOUT, NextHeader::GLOBAL),
    ];
    lookup(&headers, next).unwrap_or(NextHeader::LOCAL)
}
