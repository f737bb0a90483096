//! The fields from which a dissected MAD is composed again.

use crate::layout::FieldPath;
use crate::mad::attribute::Row;
use crate::mad::{CmIpv4, CmIpv6, CmService, Dr, DrSmp, Mad, MadKind, Method, Rmpp, Sa, Status};
use crate::{Layer, Packet, without_trailing_zeros};

/// The fields that decide which headers a MAD has. The text that rebuilds `packet` starts with
/// these, and gains each other field that then still differs.
///
/// Headers that overlay another's field are among them, so that the text does not give both.
pub(crate) fn structural_fields(packet: &Packet<'_>) -> Vec<FieldPath> {
    let Some(mad) = packet.header::<Mad>() else { return Vec::new() };
    let kind = MadKind::of(mad);
    let row = mad.class().format().attribute(mad.attr());
    let stride = packet.get(Sa::ATTR_OFFSET).map(|offset| usize::from(offset) * Sa::OFFSET_UNIT);
    let route = packet.header::<DrSmp>();
    let wanted = [
        (Mad::CLASS.path(), kind.class().is_none()),
        (Mad::METHOD.path(), kind.attribute().is_none() || mad.method() != Method::SEND),
        (Mad::ATTR.path(), kind.attribute().is_none()),
        (Rmpp::TYPE.path(), packet.header::<Rmpp>().is_some_and(Rmpp::active)),
        (Sa::ATTR_OFFSET.path(), stride.zip(row).is_some_and(|(at, row)| at > row.layout.size())),
        (Dr::PATH.path(), route.is_some()),
        (DrSmp::HOP_POINTER.path(), route.is_some_and(|route| route.hop_pointer() != 0)),
        (DrSmp::STATUS.path(), route.is_some_and(|route| route.status() != Status::OK)),
    ];
    let mut fields: Vec<_> = wanted.iter().filter(|(_, is)| *is).map(|(field, _)| *field).collect();
    row.into_iter().for_each(|row| attribute_fields(packet, row, &mut fields));
    fields
}

/// The end of a MAD that is given as its payload when it is composed again.
pub(crate) fn bytes_without_fields<'a>(packet: &Packet<'a>) -> &'a [u8] {
    let from_gap = record_before_filled_gap(packet).zip(packet.layer(Mad::LAYOUT, 0));
    without_trailing_zeros(from_gap.map_or(packet.data(), |(record, mad)| {
        &packet.payload()[record.offset + record.bytes.len() - mad.offset..]
    }))
}

/// The first record of a table that has other bytes than zeros between itself and the next. No
/// field holds those.
fn record_before_filled_gap<'a>(packet: &Packet<'a>) -> Option<Layer<'a>> {
    let mut pairs = packet.layers().zip(packet.layers().skip(1));
    let found = pairs.find(|(record, next)| {
        let gap = packet.record().bytes.get(record.offset + record.bytes.len()..next.offset);
        record.layout == next.layout && gap.is_some_and(|gap| gap.iter().any(|byte| *byte != 0))
    });
    found.map(|(record, _)| record)
}

fn attribute_fields(packet: &Packet<'_>, row: &Row, fields: &mut Vec<FieldPath>) {
    // An attribute without any value would make way for the payload.
    let before_data = || packet.layer(row.layout, 0).filter(|_| !packet.data().is_empty());
    if let Some(record) = record_before_filled_gap(packet).or_else(before_data) {
        let mut first = None;
        row.layout.for_each_field(&mut |field| first = first.or(Some(field)));
        fields.extend(first.map(|field| field.at(record.index as u16)));
    }
    let has_ip = packet.header::<CmIpv4>().is_some() || packet.header::<CmIpv6>().is_some();
    let is_part = |layer: &Layer<'_>| row.parts.iter().any(|part| part.layout == layer.layout);
    for layer in packet.layers().filter(is_part) {
        // A field of the service would bring an IP header with it.
        if layer.layout == CmService::LAYOUT && !has_ip {
            continue;
        }
        layer.layout.for_each_field(&mut |field| {
            if !field.agrees(layer.bytes, layer.layout.defaults) {
                fields.push(field.at(layer.index as u16));
            }
        });
    }
}
