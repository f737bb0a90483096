//! Matching what arrives with what was sent.

use ibraw_packets::headers::{Eth, ImmDt};
use ibraw_packets::{Link, Packet, Record};

/// One frame of the test.
pub(super) struct Case {
    pub(super) name: String,
    pub(super) frame: Vec<u8>,
    /// The bytes that must arrive.
    pub(super) expected: Vec<u8>,
    pub(super) fate: Fate,
    whole: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Lost,
    /// The nearest thing that arrived.
    Altered(Vec<u8>),
    Intact,
    /// A request ended otherwise than it must, as these words say.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Failed(String),
    /// The port refused to send it.
    Skipped(String),
}

impl Case {
    /// An Ethernet frame that must arrive as it is.
    pub(super) fn whole(name: String, frame: Vec<u8>) -> Self {
        Self { name, expected: frame.clone(), frame, fate: Fate::Lost, whole: true }
    }

    /// A datagram for a QP, which delivers only its contents.
    pub(super) fn datagram(name: String, link: Link, frame: Vec<u8>) -> Self {
        let expected = contents(Record::new(link, &frame));
        Self { name, frame, expected, fate: Fate::Lost, whole: false }
    }

    pub(super) fn is_awaited(&self) -> bool {
        matches!(self.fate, Fate::Lost | Fate::Altered(_))
    }

    /// The first difference in `arrived`, in words.
    pub(super) fn difference(&self, arrived: &[u8]) -> String {
        let mut changes =
            self.expected.iter().zip(arrived).enumerate().filter(|(_, (a, b))| a != b);
        let mut findings = Vec::new();
        if arrived.len() != self.expected.len() {
            findings.push(format!("{} bytes arrived as {}", self.expected.len(), arrived.len()));
        }
        if let Some((at, (was, is))) = changes.next() {
            let part = self.part_at(at, was ^ is);
            findings.push(format!("byte {at} ({part}) was {was:#04x} and arrived as {is:#04x}"));
        }
        if let more @ 1.. = changes.count() {
            findings.push(format!("later bytes that differ: {more}"));
        }
        findings.join("; ")
    }

    /// The name of what holds the first of the `changed` bits of a byte.
    fn part_at(&self, byte: usize, changed: u8) -> String {
        if !self.whole {
            return "immediate data and payload".to_owned();
        }
        let packet = Packet::from_bytes(Link::ETHERNET, &self.frame);
        let bit = byte * 8 + changed.leading_zeros() as usize;
        let in_header = packet.layers().find_map(|layer| {
            let bit =
                bit.checked_sub(layer.offset * 8).filter(|bit| *bit < layer.bytes.len() * 8)?;
            let field = layer.layout.fields.iter().rfind(|field| field.offset <= bit)?;
            Some(format!("{}.{}", layer.layout.name, field.name))
        });
        let in_icrc = byte + ibraw_packets::crc::ICRC_SIZE >= self.frame.len();
        in_header.unwrap_or_else(|| if in_icrc { "icrc" } else { "payload" }.to_owned())
    }

    /// How many bytes differ, whether they were changed in place or a run was added or removed.
    fn distance(&self, arrived: &[u8]) -> usize {
        let expected = &self.expected[..];
        if self.whole && arrived.len() == Eth::MIN_FRAME && arrived.starts_with(expected) {
            return 0;
        }
        let same = |(a, b): &(&u8, &u8)| a == b;
        let in_place = expected.iter().zip(arrived).filter(same).count();
        let head = expected.iter().zip(arrived).take_while(same).count();
        let tail = expected[head..]
            .iter()
            .rev()
            .zip(arrived[head..].iter().rev())
            .take_while(same)
            .count();
        expected.len().max(arrived.len()) - in_place.max(head + tail)
    }
}

fn contents(record: Record<'_>) -> Vec<u8> {
    let packet = Packet::new(record);
    [packet.header::<ImmDt>().map_or(&[][..], |imm| imm.as_bytes()), packet.payload()].concat()
}

/// Credits a frame to the case that it is nearest to. Other traffic is near to none.
pub(super) fn account_for(cases: &mut [Case], record: Record<'_>) {
    let arrived =
        if cases.iter().all(|case| !case.whole) { contents(record) } else { record.bytes.to_vec() };
    let Some(case) = cases.iter_mut().min_by_key(|case| case.distance(&arrived)) else { return };
    let distance = case.distance(&arrived);
    case.fate = match &case.fate {
        _ if distance > case.expected.len() / 4 => return,
        Fate::Lost | Fate::Altered(_) if distance == 0 => Fate::Intact,
        Fate::Lost => Fate::Altered(arrived),
        Fate::Altered(before) if distance < case.distance(before) => Fate::Altered(arrived),
        _ => return,
    };
}

#[cfg(test)]
mod tests {
    use ibraw_packets::language;

    use super::*;

    /// What becomes of a 58-byte SEND that `link` works on.
    fn outcome(link: impl Fn(&mut Vec<u8>)) -> String {
        let mut frame = language::build("rc-send-only").unwrap().get(0).unwrap().bytes.to_vec();
        let mut cases = [Case::whole(String::new(), frame.clone())];
        link(&mut frame);
        account_for(&mut cases, Record::new(Link::ETHERNET, &frame));
        match &cases[0].fate {
            Fate::Altered(arrived) => cases[0].difference(arrived),
            fate => format!("{fate:?}"),
        }
    }

    #[test]
    fn ethernet_padding_is_no_change_and_other_traffic_is_no_arrival() {
        assert_eq!(outcome(|frame| frame.resize(60, 0xaa)), "Intact");
        assert_eq!(outcome(|frame| frame.fill(0x5a)), "Lost");
    }

    #[test]
    fn a_change_is_named_by_its_field() {
        assert_eq!(
            outcome(|frame| frame[15] |= 3),
            "byte 15 (ip.ecn) was 0x00 and arrived as 0x03"
        );
        assert!(outcome(|frame| frame[57] ^= 1).starts_with("byte 57 (icrc)"));
        assert_eq!(outcome(|frame| frame.truncate(54)), "58 bytes arrived as 54");
        let tagged = outcome(|frame| drop(frame.splice(12..12, [0x81, 0, 0, 5])));
        assert!(tagged.starts_with("58 bytes arrived as 62; byte 12 (eth.type)"), "{tagged}");
    }
}
