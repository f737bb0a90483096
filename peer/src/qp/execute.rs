//! Validates a request that is next in order, and carries it out.
//!
//! A packet that is refused has changed nothing, so that its retry finds the same state.

use std::ops::Range;

use ibraw_packets::headers::{
    AtomicEth, Bth, Feth, Ieth, ImmDt, MemoryAccess, Operation, Position, Reth, Transport,
};
use ibraw_packets::{Packet, Psn};

use super::QpSettings;
use crate::budget::{Budget, Charge};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::region::Span;
use crate::units::{ATOMIC_SIZE, MAX_MTU};
use crate::{Access, Cause, Region};

const FLUSH_RANGE: u8 = 0;
const FLUSH_REGION: u8 = 1;
/// Global visibility, persistence, or both.
const FLUSH_PLACEMENTS: std::ops::RangeInclusive<u8> = 1..=3;

/// The result of a request, which decides its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Executed {
    /// A packet of a SEND or a WRITE.
    Placed,
    /// A READ of these bytes of the region.
    Read(Range<usize>),
    /// An atomic, which found this value.
    Atomic(u64),
    /// A FLUSH or an ATOMIC WRITE. An empty READ response answers both.
    EmptyResponse,
}

/// A SEND, or a WRITE's immediate data, that is kept for an echo or a completion.
#[derive(Debug)]
pub(super) struct Received {
    /// Of a SEND's first packet, or of the one with the WRITE's immediate data.
    pub(super) psn: Psn,
    pub(super) bytes: Vec<u8>,
    pub(super) immediate: Option<u32>,
    pub(super) charge: Charge,
}

/// A message whose last packet is still to come.
#[derive(Debug)]
enum Unfinished {
    Send { received: usize, kept: Option<Received> },
    Write { rest: Range<usize> },
}

#[derive(Debug)]
pub(super) struct Executor {
    settings: QpSettings,
    messages: Budget,
    unfinished: Option<Unfinished>,
    finished: Option<Received>,
    /// The key is revoked for this QP alone, like that of a memory window bound to it.
    key_invalidated: bool,
}

impl Executor {
    pub(super) fn new(settings: QpSettings, messages: &Budget) -> Self {
        let messages = messages.clone();
        Self { settings, messages, unfinished: None, finished: None, key_invalidated: false }
    }

    pub(super) fn abandon_message(&mut self) {
        self.unfinished = None;
    }

    pub(super) fn take_message(&mut self) -> Option<Received> {
        self.finished.take()
    }

    pub(super) fn execute(
        &mut self,
        packet: &Packet<'_>,
        bth: &Bth,
        region: &mut Region,
        has_room: bool,
    ) -> Result<Executed, Cause> {
        let opcode = bth.opcode();
        let (operation, position) =
            opcode.operation().zip(opcode.position()).ok_or(Cause::Unsupported)?;
        let open_operation = self.unfinished.as_ref().map(|message| match message {
            Unfinished::Send { .. } => Operation::Send,
            Unfinished::Write { .. } => Operation::Write,
        });
        if open_operation != (!position.starts()).then_some(operation) {
            return Err(Cause::OpcodeSequence);
        }
        if !self.settings.access.allows(rights_for(operation)) {
            return Err(Cause::Unsupported);
        }
        self.check_length(packet, bth, operation, position)?;
        match operation {
            Operation::Send => self.send(packet, position, region, has_room),
            Operation::Write => self.write(packet, position, region, has_room),
            Operation::ReadRequest => self.readable(reth_span(packet)?, region).map(Executed::Read),
            Operation::CmpSwap | Operation::FetchAdd => self.atomic(packet, operation, region),
            Operation::AtomicWrite => self.atomic_write(packet, region),
            Operation::Flush => self.flush(packet, region),
            _ => Err(Cause::Unsupported),
        }
    }

    fn check_length(
        &self,
        packet: &Packet<'_>,
        bth: &Bth,
        operation: Operation,
        position: Position,
    ) -> Result<(), Cause> {
        let is_datagram = self.settings.transport == Transport::Ud;
        let mtu = usize::from(if is_datagram { MAX_MTU } else { self.settings.mtu });
        let allowed = match position {
            _ if !operation.has_payload() => 0..=0,
            Position::First | Position::Middle => mtu..=mtu,
            Position::Last => 1..=mtu,
            Position::Only => 0..=mtu,
        };
        let len = packet.payload().len();
        let padded = usize::from(bth.pad()) == len.next_multiple_of(4) - len;
        let whole = packet.get(Reth::LEN).is_none_or(|len| len <= MAX_MESSAGE_BYTES);
        if allowed.contains(&len) && padded && whole { Ok(()) } else { Err(Cause::Length) }
    }

    /// Checks that a receive is free, and starts to keep the message if the QP `keeps` it.
    fn take_receive(
        &self,
        packet: &Packet<'_>,
        keeps: bool,
        has_room: bool,
    ) -> Result<Option<Received>, Cause> {
        // Half of the budget is reserved for messages that have begun, which cannot be put off.
        let is_blocked = keeps && (!has_room || self.messages.is_half_used());
        if is_blocked || self.settings.receives == Some(0) {
            return Err(Cause::NoReceive);
        }
        Ok(keeps.then(|| Received {
            psn: Psn::new(packet.get(Bth::PSN).unwrap_or(0)),
            bytes: Vec::new(),
            immediate: None,
            charge: self.messages.open_charge(),
        }))
    }

    fn complete_receive(&mut self, packet: &Packet<'_>, kept: Option<Received>) {
        self.settings.receives = self.settings.receives.map(|left| left.saturating_sub(1));
        self.finished = kept.map(|kept| Received { immediate: packet.get(ImmDt::DATA), ..kept });
    }

    fn send(
        &mut self,
        packet: &Packet<'_>,
        position: Position,
        region: &Region,
        has_room: bool,
    ) -> Result<Executed, Cause> {
        let (received, mut kept) = match self.unfinished.take() {
            Some(Unfinished::Send { received, kept }) => (received, kept),
            _ => (0, self.take_receive(packet, self.settings.keeps_sends(), has_room)?),
        };
        let received = received + packet.payload().len();
        if received > self.settings.longest_send() {
            return Err(Cause::TooLong);
        }
        if let Some(kept) = &mut kept {
            if !kept.charge.try_add(packet.payload().len()) {
                return Err(Cause::Overload);
            }
            kept.bytes.extend_from_slice(packet.payload());
        }
        if let Some(rkey) = packet.get(Ieth::RKEY) {
            if rkey != region.rkey {
                return Err(Cause::RKey);
            }
            self.key_invalidated = true;
        }
        if position.ends() {
            self.complete_receive(packet, kept);
        } else {
            self.unfinished = Some(Unfinished::Send { received, kept });
        }
        Ok(Executed::Placed)
    }

    fn write(
        &mut self,
        packet: &Packet<'_>,
        position: Position,
        region: &mut Region,
        has_room: bool,
    ) -> Result<Executed, Cause> {
        let notifies = packet.header::<ImmDt>().is_some();
        let keeps = self.settings.keeps_write_immediates();
        let kept = if notifies { self.take_receive(packet, keeps, has_room)? } else { None };
        let rest = match &self.unfinished {
            Some(Unfinished::Write { rest }) => rest.clone(),
            _ => self.locate_unless_empty(reth_span(packet)?, Access::WRITE, region)?,
        };
        let payload = packet.payload();
        if payload.len() > rest.len() || position.ends() != (payload.len() == rest.len()) {
            return Err(Cause::Length);
        }
        let end = rest.start + payload.len();
        region.bytes.get_mut(rest.start..end).ok_or(Cause::Bounds)?.copy_from_slice(payload);
        self.unfinished = (!position.ends()).then_some(Unfinished::Write { rest: end..rest.end });
        if notifies {
            self.complete_receive(packet, kept);
        }
        Ok(Executed::Placed)
    }

    pub(super) fn readable(&self, span: Span, region: &Region) -> Result<Range<usize>, Cause> {
        self.locate_unless_empty(span, Access::READ, region)
    }

    /// Words are little-endian in the region, as on the hosts that cards sit in.
    fn atomic(
        &self,
        packet: &Packet<'_>,
        operation: Operation,
        region: &mut Region,
    ) -> Result<Executed, Cause> {
        let header = packet.header::<AtomicEth>().ok_or(Cause::Length)?;
        let span = Span { va: header.va(), rkey: header.rkey(), len: ATOMIC_SIZE };
        let word = self.word(span, Access::ATOMIC, region)?;
        let original = u64::from_le_bytes(*word);
        if operation == Operation::FetchAdd {
            *word = original.wrapping_add(header.swap_add()).to_le_bytes();
        } else if original == header.compare() {
            *word = header.swap_add().to_le_bytes();
        }
        Ok(Executed::Atomic(original))
    }

    fn atomic_write(&self, packet: &Packet<'_>, region: &mut Region) -> Result<Executed, Cause> {
        let span = reth_span(packet)?;
        let value = packet.payload().try_into().ok().filter(|_| span.len == ATOMIC_SIZE);
        *self.word(span, Access::WRITE, region)? = value.ok_or(Cause::Length)?;
        Ok(Executed::EmptyResponse)
    }

    /// Every earlier write is in the region already, so only the checks remain.
    fn flush(&self, packet: &Packet<'_>, region: &Region) -> Result<Executed, Cause> {
        let (header, span) = (packet.header::<Feth>().ok_or(Cause::Length)?, reth_span(packet)?);
        let span = match header.sel() {
            _ if !FLUSH_PLACEMENTS.contains(&header.plt()) => return Err(Cause::Unsupported),
            FLUSH_RANGE => span,
            FLUSH_REGION => Span { va: region.va, len: 0, ..span },
            _ => return Err(Cause::Unsupported),
        };
        self.locate(span, Access::FLUSH, region).map(|_| Executed::EmptyResponse)
    }

    fn word<'a>(
        &self,
        span: Span,
        rights: Access,
        region: &'a mut Region,
    ) -> Result<&'a mut [u8; ATOMIC_SIZE as usize], Cause> {
        let range = self.locate(span, rights, region)?;
        if !span.va.is_multiple_of(ATOMIC_SIZE.into()) {
            return Err(Cause::Misaligned);
        }
        region.bytes[range].first_chunk_mut().ok_or(Cause::Length)
    }

    /// A READ or WRITE of no bytes needs neither a key nor an address.
    fn locate_unless_empty(
        &self,
        span: Span,
        rights: Access,
        region: &Region,
    ) -> Result<Range<usize>, Cause> {
        if span.len == 0 { Ok(0..0) } else { self.locate(span, rights, region) }
    }

    fn locate(&self, span: Span, rights: Access, region: &Region) -> Result<Range<usize>, Cause> {
        if self.key_invalidated { Err(Cause::RKey) } else { region.locate(span, rights) }
    }
}

fn rights_for(operation: Operation) -> Access {
    match operation.memory_access() {
        Some(MemoryAccess::Read) => Access::READ,
        Some(MemoryAccess::Write) => Access::WRITE,
        Some(MemoryAccess::Atomic) => Access::ATOMIC,
        Some(MemoryAccess::Flush) => Access::FLUSH,
        _ => Access::NONE,
    }
}

pub(super) fn span_of(reth: &Reth) -> Span {
    Span { va: reth.va(), rkey: reth.rkey(), len: reth.len() }
}

fn reth_span(packet: &Packet<'_>) -> Result<Span, Cause> {
    packet.header().map(span_of).ok_or(Cause::Length)
}
