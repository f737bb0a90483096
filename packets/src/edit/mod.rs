//! Changes to finished frames: edits that keep them sealed, and faults in a stream of them.

mod change;
mod ethernet;
mod fault;

pub use crate::build::reseal;
pub use ethernet::{Unwrapped, to_ethernet};
pub use fault::{
    Aim, FaultAction, Faults, Frames, Hit, MAX_HELD_FRAMES, MAX_REMEMBERED_PSNS,
    MAX_REMEMBERED_QPS, PsnHistory,
};

use change::{Action, Change};

use crate::build::seal::Seal;
use crate::build::{Assignment, Damage};
use crate::headers::Vlan;
use crate::language::Word;
use crate::layout::FieldPath;
use crate::{BuildError, Crc, Diagnostic, Frame, Kind, Packet, Record};

/// Changes to make in every RDMA or flow-control frame that has the field.
///
/// Each checksum and CRC that was right is made right again. One that was wrong stays wrong,
/// unless an edit names it. Other traffic passes untouched.
///
/// ```
/// use ibraw_packets::{Edits, Packet, crc::Verdict, headers::Bth, language};
///
/// let frames = language::build("rc-ack bth.psn=0xffffff")?;
/// let mut edits = Edits::new();
/// edits.set("bth.psn+=3")?;
/// let mut buffer = Vec::new();
/// let moved = Packet::new(edits.apply(&Packet::new(frames.get(0).unwrap()), &mut buffer).unwrap());
/// assert_eq!((moved.get(Bth::PSN), moved.icrc()), (Some(2), Some(Verdict::Ok)));
/// # Ok::<(), ibraw_packets::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Edits {
    changes: Vec<Change>,
    /// Whether any change does these rare things; the others need not ask for each frame.
    may_reshape: bool,
    names_derived_field: bool,
}

/// What the edits ask of one frame, besides its fields.
#[derive(Default)]
struct Extras {
    icrc: Option<Crc<u32>>,
    vcrc: Option<Crc<u16>>,
    damage: Damage,
}

impl Edits {
    /// No edits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `FIELD=VALUE`, `FIELD+=N` or `FIELD-=N`, or one of the settings `icrc`, `vcrc`, `flip`,
    /// `truncate` and `payload`. Offsets wrap. Setting a VLAN field adds a tag where there is none.
    pub fn set(&mut self, text: &str) -> Result<(), Diagnostic> {
        self.set_word(Word::new(text))
    }

    /// Adds `FIELD:OLD=NEW`. Maps look at the frame as it was, so two can swap values.
    pub fn map(&mut self, text: &str) -> Result<(), Diagnostic> {
        self.add(Change::parse_map(Word::new(text))?);
        Ok(())
    }

    /// Whether there is no edit.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The fields and settings that the edits name.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.changes.iter().map(|change| change.name.as_str())
    }

    /// The edits, as they were written, that no frame so far has had a use for.
    pub fn unused(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter(|change| !change.used).map(|change| change.text.as_str())
    }

    /// The edited frame, whose bytes replace what `buffer` held.
    #[inline]
    pub fn apply<'b>(
        &mut self,
        packet: &Packet<'_>,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Record<'b>, BuildError> {
        let record = packet.record();
        let (mut orig_len, is_rdma) =
            (record.orig_len, packet.wire().is_some() || packet.kind() != Kind::Raw);
        buffer.clear();
        buffer.extend_from_slice(record.bytes);
        if is_rdma {
            let mut extras = Extras::default();
            match if self.may_reshape { self.reshaped(packet)? } else { None } {
                Some(bytes) => {
                    buffer.clone_from(&bytes);
                    let reshaped =
                        Record { rd_or_dc: record.rd_or_dc, ..Record::new(record.link, &bytes) };
                    self.patch(&Packet::new(reshaped), buffer, &mut extras);
                }
                None => self.patch(packet, buffer, &mut extras),
            }
            if packet.trailer().len() >= ethernet::FCS_SIZE {
                ethernet::carry_fcs(record, buffer);
            }
            extras.damage.apply(buffer)?;
            if buffer.len() != record.bytes.len() {
                let snapped = if extras.damage.truncate.is_some() {
                    0
                } else {
                    orig_len.saturating_sub(record.bytes.len() as u32)
                };
                orig_len = snapped.saturating_add(buffer.len() as u32);
            }
        }
        Ok(Record { bytes: buffer, orig_len, ..record })
    }

    fn set_word(&mut self, word: Word<'_>) -> Result<(), Diagnostic> {
        self.add(Change::parse_set(word)?);
        Ok(())
    }

    fn add(&mut self, change: Change) {
        self.may_reshape |= matches!(change.action, Action::Payload(_))
            || change.fields().any(|field| field.layout() == Vlan::LAYOUT);
        self.names_derived_field |= change.fields().any(|field| field.field().derived);
        self.changes.push(change);
    }

    fn names_field(&self, field: FieldPath) -> bool {
        self.changes.iter().flat_map(Change::fields).any(|named| named == field)
    }

    /// The frame built anew, if an edit changes its shape.
    fn reshaped(&mut self, packet: &Packet<'_>) -> Result<Option<Vec<u8>>, BuildError> {
        let mut frame = None;
        for change in &mut self.changes {
            match &change.action {
                Action::Set(name, value) => {
                    let path = name.path_for("");
                    if path.layout() == Vlan::LAYOUT
                        && packet.header_of(path).is_none()
                        && packet.vcrc().is_none()
                    {
                        let frame = frame.get_or_insert_with(|| Frame::describe(packet));
                        frame.assign(Assignment { path, value: value.clone() });
                    }
                }
                Action::Payload(payload)
                    if packet.operation().is_some_and(|operation| operation.has_payload())
                        || packet.bth().is_some_and(|bth| bth.opcode().is_declared()) =>
                {
                    let frame = frame.get_or_insert_with(|| Frame::describe(packet));
                    (frame.payload, frame.padding) = (Some(payload.clone().into()), None);
                    change.used = true;
                }
                _ => {}
            }
        }
        frame.map(|frame| Frame { orig_len: None, ..frame }.to_vec()).transpose()
    }

    fn patch(&mut self, packet: &Packet<'_>, bytes: &mut [u8], extras: &mut Extras) {
        let original = packet.record().bytes;
        for change in &mut self.changes {
            change.used |= change.apply(packet, bytes, extras);
        }
        packet.seals().for_each(
            #[inline(always)]
            |seal| {
                let keeps = match seal {
                    Seal::Icrc(_) if extras.icrc.is_some() => true,
                    Seal::Vcrc(_) if extras.vcrc.is_some() => true,
                    Seal::Checksum { field, .. }
                        if self.names_derived_field && self.names_field(field) =>
                    {
                        false
                    }
                    _ => seal.is_right(original),
                };
                if keeps {
                    seal.fill(bytes, extras.icrc, extras.vcrc);
                }
            },
        );
    }
}
