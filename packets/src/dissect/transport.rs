//! From the start of InfiniBand to the end of the packet.

use super::{Cursor, MIN_TRANSPORT, Region, Stop, compare_vcrc};
use crate::crc::{Framing, ICRC_SIZE, VCRC_SIZE, Verdict};
use crate::headers::{
    Bth, DcOpcode, EtherType, Grh, Ipoib, Ipv6, Lrh, NextHeader, Opcode, Operation, Position, Rwh,
};
use crate::{Kind, Wire, mad};

impl Cursor<'_, '_> {
    pub(super) fn native(&mut self) -> Result<(), Stop> {
        self.packet.wire = Some(Wire::Ib);
        let lrh = self.take::<Lrh>()?;
        let declared = usize::from(lrh.pkt_len()) * 4;
        if declared > self.limit
            && let Some(read) = self.cut_native(lrh.lnh(), declared)
        {
            return read;
        }
        self.limit = self.find_vcrc(declared);
        self.packet.vcrc = Some(self.limit);
        self.packet.end = self.packet.end.min(self.limit + VCRC_SIZE);
        match lrh.lnh() {
            NextHeader::RAW => {
                self.set_kind(Kind::RawEthertype);
                self.take::<Rwh>().map(drop)
            }
            NextHeader::IPV6 => {
                self.set_kind(Kind::RawIpv6);
                self.take::<Ipv6>().map(drop)
            }
            NextHeader::LOCAL => self.transport(Framing::Lrh, 0),
            _ => {
                self.take::<Grh>()?;
                self.transport(Framing::Grh, Lrh::SIZE)
            }
        }
    }

    /// Reads a native packet that ends before its LRH says, unless a right CRC or its GRH shows
    /// that the LRH is wrong.
    #[cold]
    fn cut_native(&mut self, next: NextHeader, declared_end: usize) -> Option<Result<(), Stop>> {
        let bytes = self.packet.record.bytes;
        let vcrc = self.limit.saturating_sub(VCRC_SIZE).max(self.at);
        let (framing, start, bth) = match next {
            NextHeader::LOCAL => (Framing::Lrh, 0, self.at),
            NextHeader::RAW | NextHeader::IPV6 => return None,
            _ => {
                let (grh, bth) = (Grh::view(bytes.get(self.at..)?)?, self.at + Grh::SIZE);
                (bth + usize::from(grh.pay_len()) == declared_end).then_some(())?;
                (Framing::Grh, Lrh::SIZE, bth)
            }
        };
        let is_sealed = |end: usize| {
            let region = Region { framing, start, bth, icrc: end - ICRC_SIZE };
            Verdict::of(region.compare(bytes)) == Verdict::Ok
        };
        let is_whole = || {
            Verdict::of(compare_vcrc(bytes, vcrc)) == Verdict::Ok
                || [vcrc, self.limit].into_iter().any(is_sealed)
        };
        if vcrc < bth + MIN_TRANSPORT || is_whole() {
            return None;
        }
        let grh = if bth > self.at { self.take::<Grh>().map(drop) } else { Ok(()) };
        Some(grh.and_then(|()| self.cut_transport(framing, start, declared_end)))
    }

    /// Where the VCRC starts, given where the LRH says that it does. Some recorders leave it out.
    fn find_vcrc(&self, declared: usize) -> usize {
        let last = self.limit.saturating_sub(VCRC_SIZE).max(self.at);
        let verdict = |at| Verdict::of(compare_vcrc(self.packet.record.bytes, at));
        let has_trailer = (self.at..last).contains(&declared) && verdict(declared) == Verdict::Ok;
        if declared == self.limit || has_trailer { declared } else { last }
    }

    pub(super) fn roce1(&mut self) -> Result<(), Stop> {
        self.packet.wire = Some(Wire::Roce1);
        let start = self.at;
        let payload = usize::from(self.take::<Grh>()?.pay_len());
        self.over_ethernet(Framing::Grh, start, [self.at + payload; 2])
    }

    #[inline(always)]
    pub(super) fn roce2(
        &mut self,
        framing: Framing,
        start: usize,
        ends: [usize; 2],
    ) -> Result<(), Stop> {
        self.packet.wire = Some(Wire::Roce2);
        self.over_ethernet(framing, start, ends)
    }

    /// `ends` are where the length fields say that the packet ends.
    #[inline(always)]
    fn over_ethernet(
        &mut self,
        framing: Framing,
        start: usize,
        ends: [usize; 2],
    ) -> Result<(), Stop> {
        if ends != [self.limit; 2] {
            let is_longer = ends[0] == ends[1] && ends[0] > self.limit;
            if is_longer && !self.has_right_icrc(framing, start, self.limit) {
                return self.cut_transport(framing, start, ends[0]);
            }
            self.limit = self.find_end(framing, start, ends);
        }
        self.packet.end = self.limit;
        self.transport(framing, start)
    }

    /// Reads a packet that should go on to `declared_end`, as far as its bytes go.
    #[cold]
    fn cut_transport(
        &mut self,
        framing: Framing,
        start: usize,
        declared_end: usize,
    ) -> Result<(), Stop> {
        // A frame that lacks room for its headers and an ICRC is too short, whoever cut it.
        let mut as_whole = self.packet.clone();
        let shortage = Cursor { packet: &mut as_whole, ..*self }.transport(framing, start);

        let record = self.packet.record;
        (self.packet.end, self.packet.is_cut) = (self.limit, true);
        // What follows the cut, such as the mirror's FCS, is no part of a header.
        self.packet.record.bytes = self.packet.recorded(0..self.limit);
        self.limit = declared_end;
        let read = self.transport(framing, start);
        self.packet.record = record;
        if let Err(Stop::Short { .. }) = shortage { shortage } else { read }
    }

    fn has_right_icrc(&self, framing: Framing, start: usize, end: usize) -> bool {
        let region = || Region { framing, start, bth: self.at, icrc: end - ICRC_SIZE };
        end >= self.at + MIN_TRANSPORT
            && Verdict::of(region().compare(self.packet.record.bytes)) == Verdict::Ok
    }

    /// Tells bytes after the packet from a wrong length: the end with a right ICRC before it wins.
    fn find_end(&self, framing: Framing, start: usize, ends: [usize; 2]) -> usize {
        let possible = |end: &usize| (self.at + MIN_TRANSPORT..=self.limit).contains(end);
        let mut candidates = ends.into_iter().chain([self.limit]).filter(possible);
        let sealed = |end: &usize| self.has_right_icrc(framing, start, *end);
        let unsealed = candidates.clone().next().filter(|_| !ends.contains(&self.limit));
        candidates.find(sealed).or(unsealed).unwrap_or(self.limit)
    }

    #[inline(always)]
    fn transport(&mut self, framing: Framing, start: usize) -> Result<(), Stop> {
        let bth_at = self.at;
        let bth = self.take::<Bth>()?;
        let opcode = bth.opcode();
        self.set_kind(opcode.into());
        if let Err(stop @ Stop::Short { .. }) = self.peek("icrc", ICRC_SIZE) {
            return Err(stop);
        }
        self.limit -= ICRC_SIZE;
        self.packet.region = Some(Region { framing, start, bth: bth_at, icrc: self.limit });

        let mut headers = opcode.headers();
        if DcOpcode::with_opcode(opcode).is_some()
            && let Some(dc) = self.dc_opcode(bth)
        {
            self.set_kind(dc.into());
            headers = dc.headers();
        }
        for layout in headers {
            if let Err(stop) = self.take_run(layout, 1, 0) {
                // A snapped frame still tells where its payload was.
                let sizes = headers.iter().map(|layout| layout.size());
                let payload = bth_at + Bth::SIZE + sizes.sum::<usize>();
                self.mark_payload(if payload <= self.limit { payload } else { self.at }, bth);
                return Err(stop);
            }
        }
        self.mark_payload(self.at, bth);

        #[cfg(feature = "std")]
        if !super::payload::RULES.is_empty() && self.declared_payload(bth) {
            return Ok(());
        }
        match opcode.operation() {
            None if opcode.is_declared() => Ok(()),
            None => Err(Stop::UnknownOpcode(opcode)),
            Some(Operation::Send) => self.send_payload(bth),
            Some(_) => Ok(()),
        }
    }

    #[inline(always)]
    fn mark_payload(&mut self, start: usize, bth: &Bth) {
        self.limit = self.limit.saturating_sub(bth.pad().into()).max(start);
        self.packet.payload = start..self.limit;
    }

    #[inline(always)]
    fn send_payload(&mut self, bth: &Bth) -> Result<(), Stop> {
        if bth.opcode() == Opcode::UD_SEND_ONLY && bth.dest_qp() <= mad::GSI_QP {
            return mad::dissect(self);
        }
        // Nothing marks IPoIB, so this is a guess, and one that can never fail the frame.
        let may_be_ipoib = self.packet.wire == Some(Wire::Ib)
            && bth.opcode().position().is_some_and(Position::starts)
            && Ipoib::view(self.rest()).is_some_and(|ipoib| {
                ipoib.reserved() == 0
                    && matches!(ipoib.r#type(), EtherType::IPV4 | EtherType::IPV6 | EtherType::ARP)
            });
        if may_be_ipoib {
            self.take::<Ipoib>()?;
        }
        Ok(())
    }
}
