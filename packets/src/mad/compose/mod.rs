//! Lays out the MADs of a management kind.

mod connection;
mod given;
mod implied;
mod plan;
mod segments;
mod structure;

use given::Given;
use plan::Plan;
pub(crate) use structure::{bytes_without_fields, structural_fields};

use super::format::{Format, ROUTE, SMP_DATA};
use super::{Class, MAD_SIZE, MAX_TRANSFER_BYTES, MadKind};
use crate::build::{Assignment, BuildError};
use crate::layout::{Layout, same_name};

/// What a management kind comes to.
pub(crate) struct Composed {
    /// The transport fields that the MAD implies; the user's own values override them.
    pub(crate) implied: Vec<Assignment>,
    /// The payload of each UD SEND: one MAD, or the segments of an RMPP transfer.
    pub(crate) datagrams: Vec<Vec<u8>>,
}

/// `values` are the user's checked values for the layouts in [`super::LAYOUTS`], in the order
/// given, and the frame's addresses. `payload` goes after the last header that has a value.
pub(crate) fn compose(
    kind: MadKind,
    values: &[Assignment],
    payload: &[u8],
) -> Result<Composed, BuildError> {
    let given = Given(values);
    let plan = Plan::new(kind, given)?;
    let mut values = implied::mad_fields(&plan, given);
    values.extend(given.management().cloned());
    let draft = Draft::new(&plan, Given(&values), payload)?;
    let datagrams = segments::split(&plan, given, &draft.bytes, draft.end);
    Ok(Composed { implied: implied::transport_fields(&plan, given), datagrams })
}

/// A whole MAD, before it is split into segments.
struct Draft {
    bytes: Vec<u8>,
    /// Each header's layout, offset, and distance to its next repeat.
    places: Vec<(&'static Layout, usize, usize)>,
    /// Where the last header ends, before any gap that its stride leaves.
    headers_end: usize,
    /// Where the data ends; zeros follow.
    end: usize,
}

impl Draft {
    fn new(plan: &Plan, values: Given<'_>, payload: &[u8]) -> Result<Self, BuildError> {
        let mut draft =
            Self { bytes: vec![0; MAD_SIZE], places: Vec::new(), headers_end: 0, end: 0 };
        for (layout, offset) in plan.format.headers() {
            draft.place(layout, *offset, 1, layout.size())?;
        }
        draft.place_attribute(plan, values)?;
        let payload_at = connection::private_data_at(plan, values).unwrap_or(draft.headers_end);
        let room = plan.data_limit().saturating_sub(payload_at);
        if payload.len() > room {
            return Err(plan.payload_too_long(payload.len(), room));
        }
        draft.grow(payload_at + payload.len())?;
        draft.bytes[payload_at..][..payload.len()].copy_from_slice(payload);
        if plan.format == Format::DrSmp {
            draft.places.extend([SMP_DATA, ROUTE].map(|(layout, offset)| (layout, offset, 0)));
        }
        values.0.iter().for_each(|value| draft.apply(value));
        Ok(draft)
    }

    /// An attribute with no values takes no room, so that the payload can stand for it.
    fn place_attribute(&mut self, plan: &Plan, values: Given<'_>) -> Result<(), BuildError> {
        let Some(row) = plan.row else { return Ok(()) };
        let start = plan.format.start_of(row);
        let has_part = row.parts.iter().any(|part| values.has(part.layout));
        let count = values.count(row.layout).max((has_part || plan.format == Format::Cm).into());
        self.place(row.layout, start, count, plan.stride)?;
        row.parts.iter().try_for_each(|part| {
            let count = values.count(part.layout);
            self.place(part.layout, start + part.offset, count, part.layout.size())
        })
    }

    fn place(
        &mut self,
        layout: &'static Layout,
        offset: usize,
        count: usize,
        stride: usize,
    ) -> Result<(), BuildError> {
        if count > 0 {
            self.grow(offset + count * stride)?;
            self.headers_end = self.headers_end.max(offset + (count - 1) * stride + layout.size());
            self.places.push((layout, offset, stride));
        }
        for index in 0..count {
            self.bytes[offset + index * stride..][..layout.size()].copy_from_slice(layout.defaults);
        }
        Ok(())
    }

    fn grow(&mut self, end: usize) -> Result<(), BuildError> {
        if end > MAD_SIZE + MAX_TRANSFER_BYTES {
            return Err(BuildError::new(format!(
                "the records are past the limit of {MAX_TRANSFER_BYTES} bytes in an RMPP transfer"
            )));
        }
        self.end = self.end.max(end);
        self.bytes.resize(self.end.max(MAD_SIZE), 0);
        Ok(())
    }

    fn apply(&mut self, value: &Assignment) {
        let place = self.places.iter().find(|(layout, ..)| *layout == value.path.layout());
        if let Some((_, offset, stride)) = place {
            value.apply(&mut self.bytes[offset + value.path.index() * stride..]);
        }
    }
}

impl MadKind {
    /// Whether the wire is native InfiniBand unless the user names another.
    pub(crate) fn implies_native(self) -> bool {
        self.class().is_some_and(Class::is_smp)
    }

    /// Refuses the name of another class's attribute, whose number means something else here.
    pub(crate) fn admit_attribute_name(self, name: &str) -> Result<(), BuildError> {
        let knows = |class: Class| class.format().attributes().any(|row| same_name(row.name, name));
        if self.class().is_none_or(knows) {
            return Ok(());
        }
        let Some(owner) = Self::all().find(|kind| kind.class().is_some_and(knows)) else {
            return Ok(());
        };
        let owner = Self::all().find(|kind| same_name(kind.name(), name)).unwrap_or(owner);
        Err(BuildError::new(format!("{} has no attribute {name}", self.name()))
            .help(format!("use the kind {}, or give the attribute as a number", owner.name())))
    }

    /// The management headers that the kind can hold, for the field reference.
    pub(crate) fn layouts(self) -> Vec<&'static Layout> {
        let Some(format) = self.class().map(Class::format) else { return super::LAYOUTS.to_vec() };
        let rows = format.attributes().filter(|row| self.attribute().is_none_or(|id| id == row.id));
        plan::class_layouts(format).chain(rows.flat_map(plan::attribute_layouts)).collect()
    }
}
