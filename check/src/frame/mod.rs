//! The rules that need nothing but the frame itself. `plain` must know of each.

mod delivery;
mod icrc;
mod plain;

use ibraw_packets::crc::{Comparison, ICRC_SIZE};
use ibraw_packets::headers::{
    Aeth, AtomicEth, Bth, Deth, Feth, Grh, IpProtocol, Ipv4, Ipv6, Lrh, Opcode, Operation, Rdeth,
    Reth, Syndrome, Transport, Udp, Xrceth,
};
use ibraw_packets::layout::Header;
use ibraw_packets::mad::{MAD_SIZE, Mad};
use ibraw_packets::{Kind, MAX_MESSAGE_BYTES, Packet, Stop, Wire};

pub(crate) use self::icrc::IcrcMistakes;
pub(crate) use self::plain::icrc_if_flawless;
use crate::reporter::Reporter;
use crate::words::counted;
use crate::{Rule, Severity};

/// The size and alignment of an atomic's operand.
const ATOMIC_SIZE: usize = 8;
/// The bit of `bth.reserved2` that ConnectX cards set for adaptive routing.
const AR_BIT: u8 = 0x40;

/// What a receiver would do with a frame, but for the rules that the user ignores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Soundness {
    Sound,
    /// It drops the frame only if it checks CRCs.
    BadCrc,
    Dropped,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inspected {
    pub(crate) soundness: Soundness,
    /// The ICRC that the frame should have.
    pub(crate) icrc: Option<u32>,
    pub(crate) is_crc_unknown: bool,
    /// Whether there is anything to report or to note.
    pub(crate) has_remarks: bool,
}

/// Checks an RDMA frame. `is_cut` says that a mirror is to blame if it ends early.
pub(crate) fn check(
    packet: &Packet<'_>,
    is_cut: bool,
    mistakes: &mut IcrcMistakes,
    out: &mut Reporter<'_>,
) -> Inspected {
    Inspection::new(packet, Some((out, mistakes))).run(is_cut)
}

/// The same, with no report, and as if a mirror were to blame.
#[inline(always)]
pub(crate) fn screen(packet: &Packet<'_>) -> Inspected {
    Inspection::new(packet, None).run(true)
}

struct Inspection<'p, 'a, 'o> {
    packet: &'p Packet<'a>,
    out: Option<(&'p mut Reporter<'o>, &'p mut IcrcMistakes)>,
    result: Inspected,
    /// Whether it has a fault that would make other findings mere echoes of it.
    is_broken: bool,
    /// Whether the length fields can be held against where the packet ends.
    has_lengths: bool,
}

impl<'p, 'a, 'o> Inspection<'p, 'a, 'o> {
    #[inline(always)]
    fn new(
        packet: &'p Packet<'a>,
        out: Option<(&'p mut Reporter<'o>, &'p mut IcrcMistakes)>,
    ) -> Self {
        let result = Inspected {
            soundness: Soundness::Sound,
            icrc: None,
            is_crc_unknown: false,
            has_remarks: false,
        };
        Self { packet, out, result, is_broken: false, has_lengths: true }
    }

    #[inline(always)]
    fn run(mut self, is_cut: bool) -> Inspected {
        if self.packet.record().reconstructed {
            // Only the payload is what was on the wire.
            self.result.is_crc_unknown = true;
        } else if let Some(stop @ Stop::Short { .. }) = self.packet.stop()
            && !(self.packet.is_cut() && is_cut)
        {
            self.condemn(Rule::BadLength, format_args!("the frame is too short: {stop}"));
        } else if self.packet.is_cut() && !is_cut {
            self.ends_early();
        } else {
            self.crcs();
            match self.packet.wire() {
                Some(Wire::Roce2) => self.ip_and_udp(),
                _ => self.lrh_and_grh(),
            }
            if let Some(bth) = self.packet.bth() {
                self.transport(bth);
                self.delivery(bth);
            }
        }
        self.result
    }

    #[cold]
    fn report_as(&mut self, severity: Severity, rule: Rule, message: impl ToString) {
        self.result.has_remarks = true;
        if let Some((out, _)) = &mut self.out {
            out.report_as(severity, rule, message);
        }
    }

    fn report(&mut self, rule: Rule, message: impl ToString) {
        self.report_as(rule.severity(), rule, message);
    }

    /// Reports a fault for which a receiver drops the frame. A user who ignores its rule may have a
    /// receiver that does too.
    #[cold]
    fn condemn(&mut self, rule: Rule, message: impl ToString) {
        let is_ignored = self.out.as_ref().is_some_and(|(out, _)| out.options().ignores(rule));
        let is_crc = matches!(rule, Rule::BadIcrc | Rule::BadVcrc);
        self.is_broken |= !(is_ignored && is_crc);
        if !is_ignored {
            let soundness = if is_crc { Soundness::BadCrc } else { Soundness::Dropped };
            self.result.soundness = self.result.soundness.max(soundness);
        }
        self.report(rule, message);
    }

    #[cold]
    fn ends_early(&mut self) {
        let how = match self.packet.wrong_length() {
            Some((field, Comparison { found, expected, .. })) => {
                format!("{field} is {found}, but the frame makes it {expected}")
            }
            None => "it ends inside its headers".to_owned(),
        };
        self.condemn(Rule::BadLength, format_args!("the frame is too short: {how}"));
    }

    #[inline(always)]
    fn crcs(&mut self) {
        match self.packet.icrc_values() {
            Some(icrc) => {
                self.result.icrc = Some(icrc.expected);
                if icrc.found != icrc.expected {
                    self.bad_icrc(icrc);
                }
            }
            None if self.packet.icrc().is_some() => {
                (self.result.is_crc_unknown, self.has_lengths) = (true, false);
            }
            None => self.has_lengths = !self.packet.record().is_snapped(),
        }
        if let Some(vcrc) = self.packet.vcrc_values().filter(|crc| crc.found != crc.expected) {
            let (found, expected) = (vcrc.found.swap_bytes(), vcrc.expected.swap_bytes());
            self.condemn(
                Rule::BadVcrc,
                format_args!("VCRC {found:#06x}, expected {expected:#06x}"),
            );
        }
        if let Some(fcs) = self.packet.fcs_values().filter(|fcs| fcs.found != fcs.expected) {
            self.bad_fcs(fcs);
        }
    }

    /// Some switches and taps put a time stamp in its place, so only an exact capture is sure.
    #[cold]
    fn bad_fcs(&mut self, fcs: Comparison<u32>) {
        let (found, expected) = (fcs.found.swap_bytes(), fcs.expected.swap_bytes());
        let message = format!("FCS {found:#010x}, expected {expected:#010x}");
        if self.out.as_ref().is_some_and(|(out, _)| out.options().strict && out.wants(Rule::BadFcs))
        {
            self.result.soundness = self.result.soundness.max(Soundness::BadCrc);
            self.report_as(Severity::Error, Rule::BadFcs, message);
        } else {
            self.report(Rule::BadFcs, message);
        }
    }

    /// CRCs are shown in wire order, as Wireshark and the frame language have them.
    #[cold]
    fn bad_icrc(&mut self, icrc: Comparison<u32>) {
        let (found, expected) = (icrc.found.swap_bytes(), icrc.expected.swap_bytes());
        let mistake = match &mut self.out {
            Some((out, mistakes)) if out.wants(Rule::BadIcrc) => {
                mistakes.explain(self.packet, icrc.found)
            }
            _ => None,
        };
        let why = mistake.map(|mistake| format!(": {mistake}")).unwrap_or_default();
        self.condemn(
            Rule::BadIcrc,
            format_args!("ICRC {found:#010x}, expected {expected:#010x}{why}"),
        );
    }

    /// A header, and the bytes from its start through the ICRC.
    #[inline(always)]
    fn spanning<H: Header>(&self, end: usize) -> Option<(&H, usize)> {
        self.packet.header_at().map(|(header, offset)| (header, end.saturating_sub(offset)))
    }

    #[inline(always)]
    fn ip_and_udp(&mut self) {
        let end = self.packet.end();
        if let Some((&ip, span)) = self.spanning::<Ipv4>(end) {
            self.version("ip.version", ip.version(), 4);
            self.length("ip.len", ip.len().into(), span);
            if usize::from(ip.ihl()) * 4 < Ipv4::SIZE {
                self.length("ip.ihl", ip.ihl().into(), Ipv4::SIZE / 4);
            }
            self.reserved("ip.reserved", ip.reserved().into());
        } else if let Some((&ip, span)) = self.spanning::<Ipv6>(end) {
            self.version("ip.version", ip.version(), 6);
            self.length("ip.len", ip.len().into(), span.saturating_sub(Ipv6::SIZE));
        }
        if let Some((&udp, span)) = self.spanning::<Udp>(end) {
            self.length("udp.len", udp.len().into(), span);
        }
        if !self.is_broken {
            self.checksum("ip.checksum", self.packet.ip_checksum());
            self.checksum("udp.checksum", self.packet.udp_checksum());
        }
    }

    fn lrh_and_grh(&mut self) {
        let end = self.packet.vcrc_offset().unwrap_or(self.packet.end());
        if let Some((&lrh, span)) = self.spanning::<Lrh>(end) {
            self.version("lrh.lver", lrh.lver(), 0);
            self.length("lrh.pkt_len", lrh.pkt_len().into(), span.div_ceil(4));
            self.reserved("lrh.reserved1", lrh.reserved1().into());
            self.reserved("lrh.reserved2", lrh.reserved2().into());
        }
        if let Some((&grh, span)) = self.spanning::<Grh>(end) {
            self.version("grh.ip_ver", grh.ip_ver(), 6);
            self.version("grh.next_header", grh.next_header().0, IpProtocol::BTH.0);
            self.length("grh.pay_len", grh.pay_len().into(), span.saturating_sub(Grh::SIZE));
        }
    }

    #[inline(always)]
    fn transport(&mut self, bth: &Bth) {
        self.version("bth.tver", bth.tver(), 0);
        let (opcode, transport) = (bth.opcode(), self.packet.transport());
        let Some(operation) = self.packet.operation() else { return self.unknown_opcode(opcode) };
        // DC sets reserved bits, for ends that are not public.
        if transport != Some(Transport::Dc) {
            self.reserved("bth.reserved1", bth.reserved1().into());
            self.reserved("bth.reserved2", (bth.reserved2() & !AR_BIT).into());
        }
        if !self.is_broken && self.has_lengths {
            self.pad(bth);
            self.payload(opcode, operation);
        }
        if transport != Some(Transport::Rc) || operation == Operation::Flush {
            self.rare_headers();
        }
        if operation.is_response() {
            self.syndrome(opcode);
        } else if operation.is_atomic() {
            self.aligned(self.packet.get(AtomicEth::VA));
        } else if operation.memory_access().is_some() {
            self.reth(operation);
        }
    }

    #[cold]
    fn unknown_opcode(&mut self, opcode: Opcode) {
        if opcode.is_declared() {
            return;
        }
        if !opcode.is_manufacturer_specific() {
            let Opcode(code) = opcode;
            return self
                .condemn(Rule::UnknownOpcode, format_args!("opcode {code:#04x} is reserved"));
        }
        self.result.has_remarks = true;
        if let Some((out, _)) = self.out.as_mut().filter(|(out, _)| out.at.selected) {
            let scope = &mut out.summary.scope;
            scope.manufacturer_frames += 1;
            scope.first_manufacturer.get_or_insert((opcode.0, out.at.frame));
        }
    }

    #[inline(always)]
    fn delivery(&mut self, bth: &Bth) {
        if self.is_broken {
            return;
        }
        if let Some(reason) = delivery::obstacle(self.packet, bth) {
            self.condemn(Rule::Undeliverable, reason);
        } else if self.packet.header::<Ipv4>().is_some_and(|ip| !ip.df()) {
            let message =
                "ip.df is clear, so a router may fragment the packet, which RoCE v2 forbids";
            self.report_as(Severity::Warning, Rule::Undeliverable, message);
        }
    }

    #[inline(always)]
    fn pad(&mut self, bth: &Bth) {
        let (payload, pad) = (self.packet.payload_len(), usize::from(bth.pad()));
        let padded = payload + self.packet.padding().len();
        if !padded.is_multiple_of(ICRC_SIZE) {
            let message = format_args!("payload and pad are {padded} bytes, not a multiple of 4");
            self.condemn(Rule::BadPad, message);
        } else if padded < pad {
            self.condemn(Rule::BadPad, format_args!("bth.pad is {pad}, but there is no payload"));
        }
    }

    #[inline(always)]
    fn payload(&mut self, opcode: Opcode, operation: Operation) {
        if matches!(self.packet.kind(), Kind::Mad(_)) {
            return self.mad();
        }
        let Some(required) = operation.fixed_payload_len().filter(|_| operation != Operation::Cnp)
        else {
            return;
        };
        let found = self.packet.payload_len();
        if found != required {
            let bytes = counted(found as u64, "byte");
            self.condemn(Rule::BadLength, format_args!("{opcode} carries {bytes}, not {required}"));
        }
    }

    fn mad(&mut self) {
        let found = self.packet.payload_len();
        if found != MAD_SIZE {
            self.condemn(
                Rule::BadLength,
                format_args!("the MAD has {found} bytes, not {MAD_SIZE}"),
            );
        }
        if let Some(version) = self.packet.get(Mad::BASE_VERSION) {
            self.version("mad.base_version", version, Mad::default().base_version());
        }
    }

    fn rare_headers(&mut self) {
        for (name, value) in [
            ("rdeth.reserved", self.packet.get(Rdeth::RESERVED).map(u32::from)),
            ("deth.reserved", self.packet.get(Deth::RESERVED).map(u32::from)),
            ("xrceth.reserved", self.packet.get(Xrceth::RESERVED).map(u32::from)),
            ("feth.reserved", self.packet.get(Feth::RESERVED)),
        ] {
            self.reserved(name, value.unwrap_or(0));
        }
    }

    #[inline]
    fn syndrome(&mut self, opcode: Opcode) {
        let Some(syndrome) = self.packet.header::<Aeth>().map(Aeth::syndrome) else { return };
        if syndrome.is_ack() {
            return;
        }
        let Syndrome(code) = syndrome;
        if !syndrome.is_rnr_nak() && syndrome.name().is_none() {
            self.condemn(Rule::BadSyndrome, format_args!("syndrome {code:#04x} is reserved"));
        } else if opcode.operation() != Some(Operation::Ack) {
            self.condemn(Rule::BadSyndrome, format_args!("{opcode} carries the NAK {code:#04x}"));
        }
    }

    #[inline(always)]
    fn reth(&mut self, operation: Operation) {
        if operation == Operation::Write && self.packet.payload_len() > 0 {
            // The message's packets are held against its length, one by one.
            return;
        }
        let Some(reth) = self.packet.header::<Reth>() else { return };
        let length = reth.len();
        if operation == Operation::ReadRequest && u64::from(length) > MAX_MESSAGE_BYTES {
            self.condemn(Rule::RethLength, format_args!("reth.len {length} is more than 2 GiB"));
        } else if operation == Operation::AtomicWrite {
            self.aligned(Some(reth.va()));
            if length as usize != ATOMIC_SIZE {
                let message = format_args!("an ATOMIC WRITE has reth.len {length}, not 8");
                self.report(Rule::RethLength, message);
            }
        }
    }

    fn aligned(&mut self, address: Option<u64>) {
        if let Some(address) = address.filter(|va| !va.is_multiple_of(ATOMIC_SIZE as u64)) {
            let message = format_args!("address {address:#x} is not a multiple of 8");
            self.report(Rule::UnalignedAtomic, message);
        }
    }

    #[inline(always)]
    fn version(&mut self, field: &str, found: u8, defined: u8) {
        if found != defined {
            self.condemn(Rule::BadVersion, format_args!("{field} is {found}, not {defined}"));
        }
    }

    #[inline(always)]
    fn length(&mut self, field: &str, found: usize, actual: usize) {
        if found != actual && self.has_lengths {
            let message = format_args!("{field} is {found}, but the frame makes it {actual}");
            self.condemn(Rule::BadLength, message);
        }
    }

    #[inline(always)]
    fn reserved(&mut self, field: &str, found: u32) {
        if found != 0 {
            self.report(Rule::ReservedBits, format_args!("{field} is {found:#x}, not 0"));
        }
    }

    #[inline(always)]
    fn checksum(&mut self, field: &str, sum: Option<Comparison<u16>>) {
        if let Some(Comparison { found, expected, .. }) =
            sum.filter(|sum| sum.found != sum.expected)
        {
            let message = format_args!("{field} is {found:#06x}, expected {expected:#06x}");
            self.report(Rule::BadChecksum, message);
        }
    }
}
