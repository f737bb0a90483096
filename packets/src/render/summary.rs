//! A frame in one line, after the manner of tcpdump.

use core::fmt::Write;

use super::{push_decimal, push_digits, push_hex, push_number};
use crate::crc::Verdict;
use crate::headers::{
    Aeth, AtomicAckEth, AtomicEth, Bth, Dcceth, Dceth, Deth, Eth, EtherType, Feth, Grh, Ieth,
    ImmDt, IpProtocol, Ipoib, Ipv4, Ipv6, Lrh, Operation, Pause, Pfc, Rdeth, Reth, Rwh, Sll, Sll2,
    Udp, Vlan, Xrceth,
};
use crate::language::link_name;
use crate::layout::{FieldPath, Key};
use crate::{Kind, Packet, Stop, Timestamp, Wire, registry};

/// Appends who sends what to whom, with the time of day (UTC) before it if `with_time`.
pub fn push_summary(out: &mut String, packet: &Packet<'_>, with_time: bool) {
    let mut line = Line { out, packet };
    if with_time {
        line.time_of_day(packet.record().time);
    }
    line.endpoints();
    match (packet.bth(), packet.kind()) {
        (Some(bth), _) => line.transport(bth),
        (None, Kind::Raw) => line.foreign(),
        (None, _) => line.without_transport(),
    }
    if packet.data().len() < packet.payload().len() {
        super::storage::summarize(line.out, packet);
    }
    line.remarks();
}

struct Line<'a> {
    out: &'a mut String,
    packet: &'a Packet<'a>,
}

impl Line<'_> {
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    /// Appends `label` and the field's value, if the frame has it.
    #[inline(always)]
    fn field<T>(&mut self, label: &str, key: Key<T>) -> Option<()> {
        let path: FieldPath = key.path();
        let number = path.get(self.packet.header_of(path)?)?;
        self.text(label);
        push_number(self.out, path.field().shape, number);
        Some(())
    }

    #[inline(always)]
    fn pair<T>(&mut self, label: &str, source: Key<T>, destination: Key<T>) -> Option<()> {
        self.field(label, source)?;
        self.field(" > ", destination)
    }

    fn display(&mut self, label: &str, value: impl core::fmt::Display) {
        // Writing to a String cannot fail.
        let _ = write!(self.out, "{label}{value}");
    }

    fn time_of_day(&mut self, time: Timestamp) {
        let (seconds, micros) = (time.0 / 1_000_000_000, time.0 % 1_000_000_000 / 1000);
        for (part, after) in
            [(seconds / 3600 % 24, ':'), (seconds / 60 % 60, ':'), (seconds % 60, '.')]
        {
            push_digits::<2>(self.out, part);
            self.out.push(after);
        }
        push_digits::<6>(self.out, micros);
        self.out.push(' ');
    }

    fn endpoints(&mut self) {
        let named = match self.packet.wire() {
            Some(Wire::Ib) => {
                self.text("IB");
                self.pair(" lid ", Lrh::SLID, Lrh::DLID);
                self.pair(" gid ", Grh::SGID, Grh::DGID);
                Some(())
            }
            Some(Wire::Roce1) => self.pair("RoCEv1 ", Grh::SGID, Grh::DGID),
            Some(Wire::Roce2) => self
                .pair("RoCEv2 ", Ipv4::SRC, Ipv4::DST)
                .or_else(|| self.pair("RoCEv2 ", Ipv6::SRC, Ipv6::DST)),
            None => self
                .pair("IP ", Ipv4::SRC, Ipv4::DST)
                .or_else(|| self.pair("IP6 ", Ipv6::SRC, Ipv6::DST)),
        };
        if named.or_else(|| self.pair("", Eth::SRC, Eth::DST)).is_none() {
            self.display("link ", link_name(self.packet.record().link));
        }
        (0..).map_while(|index| self.field(" vlan ", Vlan::ID.at(index))).for_each(drop);
        self.text(": ");
    }

    fn transport(&mut self, bth: &Bth) {
        let operation = self.packet.operation();
        match operation {
            Some(_) => self.text(self.packet.kind().name()),
            None if bth.opcode().is_declared() => self.text(self.packet.kind().name()),
            None => self.display("opcode ", bth.opcode()),
        }
        self.text(" qp ");
        push_hex(self.out, bth.dest_qp().into());
        self.text(" psn ");
        push_decimal(self.out, bth.psn().into());
        self.flags(bth);
        if let Kind::Mad(_) = self.packet.kind() {
            return crate::mad::summarize(self.packet, self.out);
        }
        if !bth.opcode().headers().is_empty() {
            self.extensions(operation);
        }
        if let Some(ipoib) = self.packet.header::<Ipoib>() {
            self.display(" ipoib ", ipoib.r#type());
        }
        if !registry::LAYOUTS.is_empty() {
            self.declared_headers();
        }
        if self.packet.payload_len() > 0 || operation.is_none_or(Operation::has_payload) {
            self.length(self.packet.payload_len());
        }
    }

    /// Each header of a header file, with its first fields.
    #[cold]
    fn declared_headers(&mut self) {
        const SHOWN_FIELDS: usize = 6;
        for layer in self.packet.layers().filter(|layer| layer.layout.is_declared()) {
            self.display(" ", layer.layout.name);
            let numbers = layer.layout.rows().filter(|path| !path.field().is_reserved());
            let numbers = numbers.filter_map(|path| Some((path.field(), path.get(layer.bytes)?)));
            for (field, number) in numbers.take(SHOWN_FIELDS) {
                self.out.extend([" ", field.name, " "]);
                match field.shape.name_of(number) {
                    Some(name) => self.text(name),
                    None => push_number(self.out, field.shape, number),
                }
            }
        }
    }

    /// A: ACK requested, S: solicited event, F and B: FECN and BECN, CE: ECN's congestion mark,
    /// AR: adaptive routing.
    fn flags(&mut self, bth: &Bth) {
        let congested =
            self.packet.get(Ipv4::ECN).or_else(|| self.packet.get(Ipv6::ECN)) == Some(3);
        let start = self.out.len();
        let mut flag = |is_set: bool, name: &str| {
            if is_set {
                if self.out.len() == start {
                    self.text(" [")
                } else {
                    self.text(",")
                }
                self.text(name);
            }
        };
        flag(bth.ack_req(), "A");
        flag(bth.se(), "S");
        flag(bth.fecn(), "F");
        flag(bth.becn(), "B");
        flag(congested, "CE");
        flag(bth.ar(), "AR");
        if self.out.len() > start {
            self.text("]");
        }
        if bth.pkey() != Bth::default().pkey() {
            self.field(" pkey ", Bth::PKEY);
        }
    }

    fn extensions(&mut self, operation: Option<Operation>) {
        if self.field(" dci/dct ", Dceth::DCI_DCT).is_some() {
            self.field(" session ", Dceth::SESSION);
            self.field(" key ", Dcceth::KEY);
        }
        self.field(" eec ", Rdeth::EE_CONTEXT);
        self.field(" src_qp ", Deth::SRC_QP).and_then(|()| self.field(" qkey ", Deth::QKEY));
        self.field(" srq ", Xrceth::XRC_SRQ);
        self.field(" plt ", Feth::PLT);
        if self.field(" va ", Reth::VA).is_some() {
            self.field(" rkey ", Reth::RKEY);
            self.field(" len ", Reth::LEN);
        } else if self.field(" va ", AtomicEth::VA).is_some() {
            self.field(" rkey ", AtomicEth::RKEY);
            if operation == Some(Operation::CmpSwap) {
                self.field(" compare ", AtomicEth::COMPARE);
                self.field(" swap ", AtomicEth::SWAP_ADD);
            } else {
                self.field(" add ", AtomicEth::SWAP_ADD);
            }
        } else if let Some(aeth) = self.packet.header::<Aeth>() {
            self.acknowledgement(aeth);
        }
        self.field(" imm ", ImmDt::DATA);
        self.field(" invalidate ", Ieth::RKEY);
    }

    fn acknowledgement(&mut self, aeth: &Aeth) {
        let syndrome = aeth.syndrome();
        if let Some(wait) = syndrome.rnr_wait() {
            self.display(" rnr-nak wait ", format_args!("{}us", wait.as_micros()));
        } else if let Some(credits) = syndrome.credits() {
            self.text(" credits ");
            push_decimal(self.out, credits.into());
        } else if !syndrome.is_ack() {
            self.display(if syndrome.name().is_some() { " " } else { " syndrome " }, syndrome);
        }
        self.field(" msn ", Aeth::MSN);
        self.field(" original ", AtomicAckEth::ORIGINAL);
    }

    fn without_transport(&mut self) {
        self.text(self.packet.kind().name());
        self.field(" quanta ", Pause::QUANTA);
        if let Some(pfc) = self.packet.header::<Pfc>() {
            for (priority, quanta) in pfc
                .quanta()
                .into_iter()
                .enumerate()
                .filter(|(priority, _)| pfc.enable() >> priority & 1 == 1)
            {
                self.display(" priority ", format_args!("{priority} quanta {quanta}"));
            }
        }
        if self.packet.wire().is_some() {
            self.field(" type ", Rwh::TYPE);
            self.length(self.packet.payload_len());
        }
    }

    /// Says what other traffic is.
    fn foreign(&mut self) {
        let packet = self.packet;
        let protocol = packet.get(Ipv4::PROTO).or_else(|| packet.get(Ipv6::PROTO));
        let tagged = packet.headers::<Vlan>().last().map(Vlan::r#type);
        let ether_type =
            tagged.or(packet.get(Eth::TYPE)).or(packet.get(Sll::TYPE)).or(packet.get(Sll2::TYPE));
        match (protocol, ether_type) {
            _ if packet.wire().is_some() => self.text("no BTH"),
            _ if self.pair("UDP ", Udp::SPORT, Udp::DPORT).is_some() => {}
            (Some(protocol), _) => {
                self.named(IpProtocol::name(protocol), "protocol ", protocol.0.into())
            }
            (None, Some(next)) => self.named(EtherType::name(next), "ethertype ", next.0.into()),
            (None, None) => self.text("raw"),
        }
        self.length(packet.record().orig_len as usize);
    }

    fn named(&mut self, name: Option<&str>, label: &str, number: u64) {
        match name {
            Some(name) => self.out.extend(name.chars().map(|letter| letter.to_ascii_uppercase())),
            None => {
                self.text(label);
                push_hex(self.out, number);
            }
        }
    }

    fn length(&mut self, bytes: usize) {
        self.text(", length ");
        push_decimal(self.out, bytes as u64);
    }

    fn remarks(&mut self) {
        let packet = self.packet;
        for (applies, remark) in [
            (packet.is_tunnelled(), " (tunnelled)"),
            (packet.record().reconstructed, " (headers reconstructed)"),
            (packet.record().is_snapped(), " (snapped)"),
            (packet.is_cut(), " (cut short)"),
            (packet.unlisted_roce_port().is_some(), " (its ICRC verifies as RoCE v2)"),
            (packet.icrc() == Some(Verdict::Bad), " [bad ICRC]"),
            (packet.vcrc() == Some(Verdict::Bad), " [bad VCRC]"),
        ] {
            if applies {
                self.text(remark);
            }
        }
        if let Some(stop @ (Stop::Short { .. } | Stop::TooDeep)) = packet.stop() {
            self.display(" [", format_args!("{stop}]"));
        }
    }
}
