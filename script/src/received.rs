//! What one `expect` takes: a frame, or the packets of a message.

use ibraw_packets::language::FieldName;
use ibraw_packets::layout::{Key, Layout, Scalar, Shape};
use ibraw_packets::render::{push_field, push_summary};
use ibraw_packets::{Batch, Kind, Packet, Record, Timestamp};

use crate::value::Value;

/// A frame, or all the packets of a message, that an expectation took. It owns its bytes.
///
/// It prints as the summary of its first packet.
#[derive(Clone, Debug)]
pub struct Received {
    /// Never empty.
    frames: Batch,
}

impl Received {
    pub(crate) fn new(frame: Record<'_>) -> Self {
        Self { frames: Batch::from_iter([frame]) }
    }

    pub(crate) fn push(&mut self, frame: Record<'_>) {
        self.frames.push(frame);
    }

    /// The packets' records, each with the time at which it arrived.
    pub fn frames(&self) -> &Batch {
        &self.frames
    }

    /// The packets, in order.
    pub fn packets(&self) -> impl DoubleEndedIterator<Item = Packet<'_>> + ExactSizeIterator {
        self.frames.iter().map(Packet::new)
    }

    /// The first packet.
    pub fn first(&self) -> Packet<'_> {
        self.packets().next().expect("a received message has a packet")
    }

    /// The last packet, which is also the first unless the message was segmented.
    pub fn last(&self) -> Packet<'_> {
        self.packets().next_back().expect("a received message has a packet")
    }

    /// The kind of the last packet, which is the one that tells of immediate data.
    pub fn kind(&self) -> Kind {
        self.last().kind()
    }

    /// When the first packet arrived.
    pub fn time(&self) -> Timestamp {
        self.first().record().time
    }

    /// A field of the first packet that has it.
    pub fn get<T: Scalar>(&self, key: Key<T>) -> Option<T::Number> {
        let assumed = || self.first_with(key.path().layout()).get(key);
        self.packets().find_map(|packet| packet.get(key)).or_else(assumed)
    }

    /// The payloads of all the packets, joined.
    pub fn payload(&self) -> Vec<u8> {
        self.packets().map(|packet| packet.payload()).collect::<Vec<_>>().concat()
    }

    /// The first packet that has the field, or else the first of all.
    pub(crate) fn holder(&self, name: FieldName) -> Packet<'_> {
        let found = self.packets().find(|packet| name.find(packet).is_some());
        found.unwrap_or_else(|| self.first_with(name.path_for("").layout()))
    }

    /// The first packet, read as the storage protocol that has `layout` if it is of one.
    pub(crate) fn first_with(&self, layout: &'static Layout) -> Packet<'_> {
        self.first().assuming(layout).unwrap_or_else(|| self.first())
    }

    pub(crate) fn value(&self, name: FieldName) -> Option<Value> {
        let (path, header) = name.find(&self.holder(name))?;
        Some(match (path.field().shape, path.get(header).map(i128::try_from)) {
            (Shape::Text, _) => Value::TextField(path.bytes(header)?.to_vec()),
            (shape, _) if shape.is_string() => Value::Bytes(path.bytes(header)?.to_vec()),
            (Shape::Mac | Shape::Ipv4 | Shape::Ipv6, _) | (_, None | Some(Err(_))) => {
                let mut text = String::new();
                push_field(&mut text, path, header);
                Value::Text(text)
            }
            (_, Some(Ok(number))) => Value::Number(number),
        })
    }
}

impl std::fmt::Display for Received {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&summary(&self.first()))
    }
}

pub(crate) fn summary(packet: &Packet<'_>) -> String {
    let mut text = String::new();
    push_summary(&mut text, packet, false);
    text.trim().to_owned()
}
