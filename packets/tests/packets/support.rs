//! Frames from text, and seeded strategies that cover every kind and field.

use ibraw_packets::headers::{Bth, Eth, Grh, Ipv4, Ipv6, Lrh, Udp, Vlan};
use ibraw_packets::layout::{FieldPath, Layout};
use ibraw_packets::{Batch, Frame, Kind, Packet, Value, Wire, language};
use proptest::prelude::*;
use proptest::sample::{Index, select};

pub(crate) use crate::properties::seeded;

#[track_caller]
pub(crate) fn frames(text: &str) -> Batch {
    language::build(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[track_caller]
pub(crate) fn bytes(text: &str) -> Vec<u8> {
    frames(text).get(0).unwrap().bytes.to_vec()
}

pub(crate) fn first(batch: &Batch) -> Packet<'_> {
    Packet::new(batch.get(0).unwrap())
}

/// One field of each frame, as `--fields` shows it.
pub(crate) fn column(batch: &Batch, name: &str) -> Vec<String> {
    let selector = language::Selector::parse(language::Word::new(name)).unwrap();
    let cell = |(number, record)| {
        let mut text = String::new();
        selector.write(number, &Packet::new(record), &mut text);
        text
    };
    (1..).zip(batch.iter()).map(cell).collect()
}

pub(crate) fn fields_of(layout: &'static Layout) -> Vec<FieldPath> {
    let mut fields = Vec::new();
    layout.for_each_field(&mut |field| fields.push(field));
    fields
}

/// Every wire, in each of its forms.
pub(crate) const WIRES: [&str; 6] = [
    "wire=roce2",
    "ip.dst=fd00::2",
    "vlan.id=7 vlan.1.id=8",
    "wire=roce1",
    "wire=ib",
    "wire=ib grh.dgid=fe80::2",
];

/// A frame with one opcode on any wire, and the values that it was given.
pub(crate) fn valid_frame()
-> impl Strategy<Value = (Frame<'static>, Vec<(FieldPath, u128)>, Vec<u8>)> {
    let kinds: Vec<Kind> = Kind::all().filter(|kind| matches!(kind, Kind::Packet(_))).collect();
    let picks = prop::collection::vec((any::<Index>(), any::<u128>()), 0..12);
    let payload = prop::collection::vec(any::<u8>(), 0..300);
    (select(kinds), 0..6usize, picks, payload).prop_map(|(kind, wire, picks, payload)| {
        let frame = Frame::new(kind).payload(payload.clone());
        let frame = match wire {
            0 => frame,
            1 => frame.set(Ipv6::FLOW, 1),
            2 => frame.set(Vlan::ID, 1),
            3 => frame.wire(Wire::Roce1),
            4 => frame.wire(Wire::Ib),
            _ => frame.wire(Wire::Ib).set(Grh::HOP_LIMIT, 1),
        };
        // These would make it another sort of frame, or a MAD.
        let steering = [Udp::DPORT.path(), Ipv4::FRAG_OFFSET.path()];
        let links = [
            Eth::LAYOUT,
            Vlan::LAYOUT,
            Ipv4::LAYOUT,
            Ipv6::LAYOUT,
            Udp::LAYOUT,
            Lrh::LAYOUT,
            Grh::LAYOUT,
        ];
        let is_free = |field: &FieldPath| {
            let is_length = field.field().derived
                && (links.contains(&field.layout()) || field.layout() == Bth::LAYOUT);
            field.is_number() && !is_length && !steering.contains(field)
        };
        let free: Vec<_> =
            frame.layouts().unwrap().into_iter().flat_map(fields_of).filter(is_free).collect();
        let mut values: Vec<(FieldPath, u128)> = Vec::new();
        for (index, value) in picks {
            let field = *index.get(&free);
            values.retain(|(earlier, _)| *earlier != field);
            values.push((field, value & field.max()));
        }
        let frame = values
            .iter()
            .fold(frame, |frame, (field, value)| frame.set_value(*field, Value::Number(*value)));
        (frame, values, payload)
    })
}
