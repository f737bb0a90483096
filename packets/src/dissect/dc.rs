//! Tells DC from RD. They share opcodes, and differ in the size of their headers.

use super::{Cursor, decode_as};
use crate::headers::{
    Bth, DcOpcode, Dceth, Deth, Operation, Position, RdOrDc, Rdeth, Reth, is_mtu,
};
use crate::layout::Layout;
use crate::mad::GSI_QP;

/// How well a packet's length agrees with one reading of it, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    TooShort,
    WrongLength,
    Possible,
}

impl Cursor<'_, '_> {
    /// What the packet is, if it is DC. The cursor is after the BTH, and its limit is the ICRC.
    #[cold]
    pub(super) fn dc_opcode(&self, bth: &Bth) -> Option<DcOpcode> {
        let (rd, dc) = (bth.opcode(), DcOpcode::of(bth)?);
        let by_length = || {
            let as_rd = self.fit(bth, rd.operation(), rd.headers());
            let as_dc = self.fit(bth, dc.operation(), dc.headers());
            (as_rd != as_dc).then_some(if as_dc > as_rd { RdOrDc::Dc } else { RdOrDc::Rd })
        };
        let is_dc =
            match self.packet.record.rd_or_dc.or_else(by_length).or_else(decode_as::preference) {
                Some(transport) => transport == RdOrDc::Dc,
                None => self.is_unlike_rd(dc),
            };
        is_dc.then_some(dc)
    }

    fn fit(&self, bth: &Bth, operation: Option<Operation>, headers: &[&'static Layout]) -> Fit {
        let size = |headers: &[&Layout]| headers.iter().map(|layout| layout.size()).sum::<usize>();
        let Some(payload) =
            (self.limit - self.at).checked_sub(size(headers) + usize::from(bth.pad()))
        else {
            return Fit::TooShort;
        };
        let reth = headers.iter().position(|layout| *layout == Reth::LAYOUT);
        let reth = reth.and_then(|index| Reth::view(self.rest().get(size(&headers[..index])..)?));
        let is_possible =
            match (operation.and_then(Operation::fixed_payload_len), bth.opcode().position()) {
                (Some(fixed), _) => payload == fixed,
                (_, Some(Position::First | Position::Middle)) => is_mtu(payload),
                (_, Some(Position::Last)) => payload > 0,
                _ => reth.is_none_or(|reth| reth.len() as usize == payload),
            };
        if is_possible { Fit::Possible } else { Fit::WrongLength }
    }

    /// Whether the bytes, read as RD, set a reserved field, come from a management QP, or have a
    /// syndrome of 0 where DC has a reserved byte.
    fn is_unlike_rd(&self, dc: DcOpcode) -> bool {
        let bytes = self.rest();
        let deth = bytes.get(Rdeth::SIZE..).and_then(Deth::view);
        Rdeth::view(bytes).is_some_and(|rdeth| rdeth.reserved() != 0)
            || match dc.operation().is_some_and(Operation::is_response) {
                true if dc == DcOpcode::DC_READ_RESPONSE_MIDDLE => false,
                true => Dceth::view(bytes).is_some_and(|dceth| dceth.reserved2() == 0),
                false => deth.is_some_and(|deth| deth.reserved() != 0 || deth.src_qp() <= GSI_QP),
            }
    }
}
