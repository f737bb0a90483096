//! Storage headers, which the builder puts before the payload's own bytes.

use super::{Assignment, BuildError, Frame, MAX_FRAME_BYTES, Payload, Value};
use crate::layout::{FieldPath, Layout};
use crate::storage::parts::{Entry, entry_of};
use crate::storage::{Iscsi, IscsiCmd, IscsiLogin, IscsiRsp, IscsiSense, Iser, NvmeSgl, Sdp, Smbd};
use crate::storage::{Nvme, NvmeCdw, SmbdPadding};
use crate::{Layer, Packet};

/// Each length field, with the offset from which it counts to the end of the message.
static LENGTHS: &[(FieldPath, usize)] = &[
    (NvmeSgl::LEN.path(), Nvme::SIZE + NvmeSgl::SIZE + NvmeCdw::SIZE),
    (Iscsi::DATA_LEN.path(), ISCSI_DATA),
    (IscsiCmd::DATA_LEN.path(), ISCSI_DATA),
    (IscsiRsp::DATA_LEN.path(), ISCSI_DATA),
    (IscsiLogin::DATA_LEN.path(), ISCSI_DATA),
    (IscsiSense::LEN.path(), ISCSI_DATA + IscsiSense::SIZE),
    (Smbd::DATA_LEN.path(), Smbd::SIZE + SmbdPadding::SIZE),
    (Sdp::LEN.path(), 0),
];
const ISCSI_DATA: usize = Iser::SIZE + Iscsi::SIZE;

/// The storage headers at the start of a payload.
#[derive(Clone, Debug, Default)]
pub(super) struct Prefix {
    pub(super) bytes: Vec<u8>,
    /// Each header's layout, index and offset.
    pub(super) places: Vec<(&'static Layout, usize, usize)>,
}

impl Prefix {
    /// The headers that `values` name and those that they need, for `following` bytes of payload.
    pub(super) fn new(values: &[Assignment], following: u64) -> Result<Self, BuildError> {
        let mut prefix = Self::default();
        let headers = choose(values)?;
        for (entry, index) in &headers {
            prefix.places.push((entry.part.layout, *index, prefix.bytes.len()));
            prefix.bytes.extend_from_slice(entry.part.layout.defaults);
        }
        let end = prefix.bytes.len() as u64 + following;
        for (path, from) in LENGTHS {
            let len = u128::from(end.saturating_sub(*from as u64));
            let is_derived = values.iter().all(|value| value.path != *path);
            if len > path.max() && is_derived && prefix.offset_of(*path).is_some() {
                return Err(BuildError::too_wide(*path, len).about("payload"));
            }
            prefix.apply(&Assignment::number(*path, len));
        }
        for (path, number) in headers.iter().flat_map(|(entry, _)| entry.part.implies) {
            prefix.apply(&Assignment::number(*path, *number));
        }
        values.iter().for_each(|value| prefix.apply(value));
        Ok(prefix)
    }

    fn offset_of(&self, path: FieldPath) -> Option<usize> {
        let is_its = |place: &&(&Layout, _, _)| (place.0, place.1) == (path.layout(), path.index());
        self.places.iter().find(is_its).map(|place| place.2)
    }

    fn apply(&mut self, value: &Assignment) {
        if let Some(offset) = self.offset_of(value.path) {
            value.apply(&mut self.bytes[offset..]);
        }
    }
}

/// The headers in wire order, each with its index.
fn choose(values: &[Assignment]) -> Result<Vec<(Entry, usize)>, BuildError> {
    let mut headers: Vec<(Entry, usize)> = Vec::new();
    for (path, entry) in
        values.iter().filter_map(|value| Some((value.path, entry_of(value.path.layout())?)))
    {
        let (layout, index) = (path.layout(), path.index());
        let refuse =
            |message: String, help: String| Err(BuildError::new(message).help(help).about(path));
        let is_foreign = |other: &&(Entry, _)| {
            entry.protocol.zip(other.0.protocol).is_some_and(|(own, other)| own != other)
        };
        if let Some((other, _)) = headers.iter().find(is_foreign) {
            let message = format!(
                "{} and {} belong to different protocols",
                other.part.layout.name, layout.name
            );
            return refuse(
                message,
                "keep the fields of one, and give any other bytes as `payload`".into(),
            );
        }
        if index > 0 && !layout.repeats {
            return refuse(
                format!("a message has one {} header", layout.name),
                format!("write {}", path.at(0)),
            );
        }
        if index * layout.size() > MAX_FRAME_BYTES {
            return refuse(
                format!(
                    "{path} is past the limit of {MAX_FRAME_BYTES} bytes of one header's repeats"
                ),
                "use fewer".into(),
            );
        }
        let present = headers.iter().filter(|(other, _)| other.part.layout == layout).count();
        headers.extend((present..=index).map(|index| (entry, index)));
    }
    // Last ranks first: a later header says more about which of the earlier alternatives is meant.
    let mut waiting: Vec<Entry> =
        headers.iter().filter(|(_, index)| *index == 0).map(|(entry, _)| *entry).collect();
    while let Some(latest) = (0..waiting.len()).max_by_key(|index| waiting[*index].rank) {
        for needed in
            waiting.swap_remove(latest).part.needs.iter().filter_map(|layout| entry_of(layout))
        {
            if headers.iter().all(|(other, _)| other.rank != needed.rank) {
                headers.push((needed, 0));
                waiting.push(needed);
            }
        }
    }
    headers.sort_by_key(|(entry, _)| entry.rank);
    Ok(headers)
}

impl<'a> Frame<'a> {
    /// The same frame, with as many of `packet`'s storage headers as rebuild the start of its
    /// payload given as fields.
    pub(super) fn naming_storage_headers(self, packet: &Packet<'a>) -> Self {
        let Some(Payload::Borrowed(payload)) = self.payload else { return self };
        let layers: Vec<_> =
            packet.layers().filter(|layer| entry_of(layer.layout).is_some()).collect();
        let named = (1..=layers.len()).rev().find_map(|count| {
            let size: usize = layers[..count].iter().map(|layer| layer.bytes.len()).sum();
            let (headers, rest) = payload.split_at_checked(size)?;
            let mut frame = self.clone();
            frame.values.extend(shortest_values(&layers[..count], headers, rest.len() as u64)?);
            frame.payload = Some(rest.into()).filter(|_| !rest.is_empty());
            (frame.to_vec().ok()? == self.to_vec().ok()?).then_some(frame)
        });
        named.unwrap_or(self)
    }
}

/// Starts from every field of the headers, and leaves out each that `bytes` come out without.
fn shortest_values(layers: &[Layer<'_>], bytes: &[u8], following: u64) -> Option<Vec<Assignment>> {
    let mut values = Vec::new();
    for layer in layers {
        let mut is_first = true;
        layer.layout.for_each_field(&mut |path| {
            let is_implied = crate::storage::parts::is_implied(path) || path.field().derived;
            if std::mem::take(&mut is_first)
                || is_implied
                || !path.agrees(layer.bytes, layer.layout.defaults)
            {
                let path = path.at(layer.index as u16);
                values
                    .extend(Value::read(path, layer.bytes).map(|value| Assignment { path, value }));
            }
        });
    }
    let gives = |values: &[Assignment]| {
        Prefix::new(values, following).is_ok_and(|prefix| prefix.bytes == bytes)
    };
    gives(&values).then_some(())?;
    for index in (0..values.len()).rev() {
        let value = values.remove(index);
        if !gives(&values) {
            values.insert(index, value);
        }
    }
    Some(values)
}
