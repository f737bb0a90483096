//! Works out a MAD's class, attribute and method, and refuses headers that do not belong.

use super::Given;
use crate::build::BuildError;
use crate::layout::{FieldPath, Layout};
use crate::mad::attribute::Row;
use crate::mad::format::{Format, ROUTE, SMP_DATA};
use crate::mad::{Attribute, Class, MAD_SIZE, MAX_TRANSFER_BYTES, Mad, MadKind, Method, Sa};

/// A class of each format, in the order in which a header implies one.
const CLASSES: [Class; 9] = [
    PLAIN_CLASS,
    Class::SMP,
    Class::DR_SMP,
    VENDOR_CLASS,
    Class::SA,
    Class::PMA,
    Class::CM,
    Class::CC,
    Class::DEV_MGT,
];
/// The first vendor class without an OUI, and the first with one.
const PLAIN_CLASS: Class = Class(0x09);
const VENDOR_CLASS: Class = Class(0x30);

/// What is to be composed.
pub(super) struct Plan {
    pub(super) class: Class,
    pub(super) format: Format,
    pub(super) attribute: Attribute,
    pub(super) row: Option<&'static Row>,
    pub(super) method: Method,
    /// The room of each record.
    pub(super) stride: usize,
}

impl Plan {
    pub(super) fn new(kind: MadKind, given: Given<'_>) -> Result<Self, BuildError> {
        let class = kind.class().or(given.get(Mad::CLASS)).unwrap_or_else(|| implied_class(given));
        let format = class.format();
        let mut fields = given.management().map(|value| value.path);
        let attribute = (kind.attribute().or(given.get(Mad::ATTR)))
            .or_else(|| fields.find_map(|field| owner(format, field.layout())).map(|row| row.id))
            .unwrap_or(if class.is_smp() {
                Attribute::NODE_INFO
            } else {
                Attribute::CLASS_PORT_INFO
            });
        let row = format.attribute(attribute);
        let method = given.get(Mad::METHOD).unwrap_or_else(|| implied_method(format, row, given));
        let mut stride = row.map_or(0, |row| row.layout.size());
        if format == Format::Sa && method.carries_table() {
            // The offset that is implied counts whole units, and the table's length must agree.
            stride = match given.get(Sa::ATTR_OFFSET) {
                Some(offset) => stride.max(usize::from(offset) * Sa::OFFSET_UNIT),
                None => stride.next_multiple_of(Sa::OFFSET_UNIT),
            };
        }
        let plan = Self { class, format, attribute, row, method, stride };
        given.management().try_for_each(|value| plan.admit(kind, value.path))?;
        plan.refuse_rival_parts(given)?;
        Ok(plan)
    }

    /// Where the attribute and the payload must end.
    pub(super) fn data_limit(&self) -> usize {
        match self.format {
            Format::DrSmp => ROUTE.1,
            format if format.has_rmpp() => format.header_size() + MAX_TRANSFER_BYTES,
            _ => MAD_SIZE,
        }
    }

    pub(super) fn payload_too_long(&self, len: usize, room: usize) -> BuildError {
        let help = if self.format.has_rmpp() {
            format!("the limit of an RMPP transfer is {MAX_TRANSFER_BYTES} bytes")
        } else {
            "only SA, device and vendor classes 0x30 to 0x4f split data with RMPP".to_owned()
        };
        BuildError::new(format!("the payload has {len} bytes, and this MAD has room for {room}"))
            .help(help)
            .about("payload")
    }

    fn admit(&self, kind: MadKind, field: FieldPath) -> Result<(), BuildError> {
        let layout = field.layout();
        let mut own =
            class_layouts(self.format).chain(self.row.into_iter().flat_map(attribute_layouts));
        let error = if !own.any(|own| own == layout) {
            self.foreign_header(kind, layout)
        } else if field.index() > 0 && !layout.repeats {
            BuildError::new(format!("a MAD has one {} header", layout.name)).help("drop the index")
        } else {
            return Ok(());
        };
        Err(error.about(field))
    }

    fn foreign_header(&self, kind: MadKind, layout: &'static Layout) -> BuildError {
        let name = layout.name;
        if let Some(other) = owner(self.format, layout).filter(|_| kind.attribute().is_none()) {
            let own =
                self.row.map_or_else(|| format!("{:?}", self.attribute), |row| row.name.into());
            return BuildError::new(format!("the attribute {own} has no {name} header")).help(
                format!("{name} belongs to mad.attr={}; a MAD has one attribute", other.name),
            );
        }
        let kinds: Vec<_> = MadKind::all()
            .filter(|kind| *kind != MadKind::Mad && kind.layouts().contains(&layout))
            .map(MadKind::name)
            .collect();
        let help = match CLASSES.into_iter().find(|class| holds(class.format(), layout)) {
            Some(class) if kinds.is_empty() => format!("use the kind mad with mad.class={class}"),
            _ => format!("use the kind {}", kinds.join(" or ")),
        };
        let this = match kind {
            MadKind::Mad => format!("class {}", self.class),
            _ => kind.name().to_owned(),
        };
        BuildError::new(format!("{this} has no {name} header")).help(help)
    }

    fn refuse_rival_parts(&self, given: Given<'_>) -> Result<(), BuildError> {
        let parts = self.row.map_or(&[][..], |row| row.parts);
        for part in parts.iter().filter(|part| given.has(part.layout)) {
            let rivals =
                parts.iter().filter(|p| p.offset == part.offset && p.layout != part.layout);
            if let Some(value) = rivals.flat_map(|rival| given.of(rival.layout)).next() {
                let (one, other) = (part.layout.name, value.path.layout().name);
                return Err(BuildError::new(format!("{one} and {other} take the same bytes"))
                    .help("keep one of them")
                    .about(value.path));
            }
        }
        Ok(())
    }
}

/// The headers that every MAD of a format can have.
pub(super) fn class_layouts(format: Format) -> impl Iterator<Item = &'static Layout> {
    let directed = [SMP_DATA, ROUTE].into_iter().filter(move |_| format == Format::DrSmp);
    format.headers().iter().copied().chain(directed).map(|(layout, _)| layout)
}

pub(super) fn attribute_layouts(row: &Row) -> impl Iterator<Item = &'static Layout> + use<> {
    [row.layout].into_iter().chain(row.parts.iter().map(|part| part.layout))
}

/// The attribute that a header is or is part of.
fn owner(format: Format, layout: &Layout) -> Option<&'static Row> {
    format.attributes().find(|row| attribute_layouts(row).any(|own| own == layout))
}

fn holds(format: Format, layout: &Layout) -> bool {
    class_layouts(format).any(|own| own == layout) || owner(format, layout).is_some()
}

/// The first class that has all the given headers; failing that, the most of them.
fn implied_class(given: Given<'_>) -> Class {
    let strangers = |class: &Class| {
        given.management().filter(|value| !holds(class.format(), value.path.layout())).count()
    };
    CLASSES.into_iter().min_by_key(strangers).unwrap_or(PLAIN_CLASS)
}

/// Never a Set: what changes a fabric is spelled out.
fn implied_method(format: Format, row: Option<&Row>, given: Given<'_>) -> Method {
    let Some(row) = row else { return Method::GET };
    let has_values = attribute_layouts(row).any(|layout| given.has(layout));
    match (format, row.id) {
        (Format::Sa, Attribute::NOTICE) => Method::REPORT,
        (_, Attribute::NOTICE) if has_values => Method::TRAP,
        (Format::Cm, id) if id != Attribute::CLASS_PORT_INFO => Method::SEND,
        (Format::Sa, Attribute::MULTI_PATH_RECORD) => Method::GET_MULTI,
        (Format::Sa, _) if given.count(row.layout) > 1 => Method::GET_TABLE_RESP,
        _ => Method::GET,
    }
}
