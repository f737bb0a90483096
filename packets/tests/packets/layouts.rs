//! Properties of every row of the table.

use ibraw_packets::language::{FieldName, Word};
use ibraw_packets::layout::Layout;
use proptest::prelude::*;

use crate::support::{fields_of, seeded};

fn bit(bytes: &[u8], at: usize) -> bool {
    bytes[at / 8] >> (7 - at % 8) & 1 == 1
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn setting_a_field_changes_its_bits_and_no_other(noise in prop::collection::vec(any::<u8>(), 1024), value: u128) {
        for layout in Layout::all() {
            let before = &noise[..layout.size()];
            let whole = fields_of(layout).into_iter();
            let numbers = whole.flat_map(|field| [field.element(0), field.element(1), Some(field)]).flatten();
            for field in numbers.filter(|field| field.is_number()) {
                let (value, mut after) = (value & field.max(), before.to_vec());
                prop_assert_eq!(field.set(&mut after, value), Some(()));
                prop_assert_eq!(field.get(&after), Some(value));
                let end = field.offset() + field.width();
                for at in 0..layout.size() * 8 {
                    let little = field.field().little_endian;
                    let place = if little { at ^ 7 } else { at };
                    let own = (field.offset()..end).contains(&place);
                    let weight = || if little { place - field.offset() } else { end - 1 - place };
                    let expected = if own { value >> weight() & 1 == 1 } else { bit(before, at) };
                    prop_assert!(bit(&after, at) == expected, "{field}, bit {at}");
                }
            }
        }
    }
}

#[test]
fn every_name_leads_back_to_its_field() {
    for field in Layout::all().flat_map(fields_of) {
        let name = field.to_string();
        let found = FieldName::parse(Word::new(&name)).unwrap();
        assert!(found.paths().any(|path| path == field), "{name} leads to {found}");
        assert_eq!(FieldName::parse(Word::new(&name.to_uppercase())).unwrap(), found);
    }
}

#[test]
fn every_field_is_documented_or_reserved() {
    let bare = Layout::all()
        .flat_map(fields_of)
        .filter(|field| field.field().doc.is_empty() && !field.field().is_reserved());
    assert_eq!(bare.collect::<Vec<_>>(), []);
}
