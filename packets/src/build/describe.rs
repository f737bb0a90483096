//! The reverse of building: the shortest [`Frame`] that gives a packet's exact bytes.
//!
//! It starts from the kind alone, builds, and sets what differs until nothing does. So the builder
//! stays the one judge of what is default or derived, and the result is checked by construction.

use super::{Assignment, Crc, Frame, Inner, Payload, Plan, Value};
use crate::headers::{
    Bth, Eth, Gre, Grh, Ipv4, Ipv6, Lrh, Mpls, MplsControlWord, Opcode, Srh, Udp, tunnel,
};
use crate::layout::FieldPath;
use crate::{Kind, Layer, Link, Packet, Record, Timestamp, Wire, mad, without_trailing_zeros};

/// Each round sets at least one field, and a frame has far fewer that depend on one another.
const MAX_ROUNDS: usize = 40;

/// The fields that best stand for a header that has only defaults, the best first.
const TYPICAL_FIELDS: [&str; 7] = ["dst", "dgid", "id", "vni", "session", "label", "segments_left"];

impl<'a> Frame<'a> {
    /// A frame that builds exactly this packet's record. It names fields wherever it can, leaves
    /// out what is default or derived, and falls back on [`Kind::Raw`].
    pub fn describe(packet: &Packet<'a>) -> Self {
        let record = packet.record();
        if packet.layers().any(|layer| layer.layout.is_storage()) {
            return Self::describe(&Packet::new(record)).naming_storage_headers(packet);
        }
        let mut frame = candidates(packet)
            .find_map(|frame| frame.matched_to(packet))
            .unwrap_or_else(|| Self::new(Kind::Raw).payload(record.bytes));
        if record.link != frame.wire.map_or(Link::ETHERNET, Wire::link) {
            frame.link = Some(record.link);
        }
        frame.orig_len = record.is_snapped().then_some(record.orig_len);
        frame.time = Some(record.time).filter(|time| *time != Timestamp(0));
        frame.values.sort_by_key(|value| {
            let layer = packet.layer(value.path.layout(), value.path.index());
            (layer.map(|layer| layer.offset), value.path.offset())
        });
        frame.drop_implied_wire();
        frame
    }

    /// The fields that others depend on, and all that is not in a field.
    fn outline(kind: Kind, packet: &Packet<'a>, payload: &'a [u8]) -> Self {
        let record = packet.record();
        let mut frame = Self::new(kind).payload(payload).trailer(packet.trailer());
        frame.wire = packet.wire();
        frame.link =
            Some(record.link).filter(|link| ![Link::ETHERNET, Link::INFINIBAND].contains(link));
        let mut seeds =
            vec![Ipv4::DST.path(), Ipv6::DST.path(), Grh::DGID.path(), Lrh::DLID.path()];
        seeds.retain(|path| {
            packet
                .header_of(*path)
                .is_some_and(|header| !path.agrees(header, path.layout().defaults))
        });
        if let Kind::Mad(_) = kind {
            seeds.retain(|path| *path != Lrh::DLID.path());
            seeds.extend(mad::structural_fields(packet));
        }
        seeds.into_iter().for_each(|path| frame.copy(packet, path));

        let ip = packet.layer(Ipv4::LAYOUT, 0).or_else(|| packet.layer(Ipv6::LAYOUT, 0));
        if let (Some(ip), Some(udp)) = (ip, packet.layer(Udp::LAYOUT, 0)) {
            frame.ip_options = record.bytes[ip.offset + ip.bytes.len()..udp.offset].to_vec();
        }
        if packet.is_tunnelled() {
            frame.outline_tunnel(packet);
        }
        frame
    }

    /// What the tunnel carries, and its bytes that are in no field.
    fn outline_tunnel(&mut self, packet: &Packet<'_>) {
        let has = |layout| packet.layer(layout, 0).is_some();
        let inner = if has(Eth::LAYOUT) { Inner::Ethernet } else { Inner::Ip };
        let is_routed = (has(Mpls::LAYOUT) || has(Srh::LAYOUT)) && !has(MplsControlWord::LAYOUT);
        let usual = if is_routed { Inner::Ip } else { Inner::Ethernet };
        self.tunnel.inner = Some(inner).filter(|inner| *inner != usual);
        for (layer, next) in packet.layers().zip(packet.layers().skip(1)) {
            let gap = packet.record().bytes.get(layer.offset + layer.bytes.len()..next.offset);
            let Some(gap) = gap.filter(|gap| !gap.is_empty()) else { continue };
            if *layer.layout == tunnel::OUTER_IPV6 {
                // Extension headers are too long to pass for IPv4's options in the first round.
                self.copy(packet, Ipv6::DST.path().moved_to(layer.layout));
            }
            if layer.layout.name == tunnel::OUTER_IPV4.name {
                self.tunnel.ip_options = gap.to_vec();
            } else if tunnel::is_outside(layer.layout) {
                self.tunnel.options = gap.to_vec();
                typical_field(&layer).into_iter().for_each(|path| self.copy(packet, path));
            }
        }
    }

    fn copy(&mut self, packet: &Packet<'_>, path: FieldPath) {
        if let Some(value) = packet.header_of(path).and_then(|header| Value::read(path, header)) {
            self.assign(Assignment { path, value });
        }
    }

    fn matched_to(mut self, packet: &Packet<'_>) -> Option<Self> {
        let target = packet.record();
        let mut bytes = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let plan = Plan::new(&self).ok().filter(|plan| plan.packets == 1)?;
            let rd_or_dc = plan.write(&self, 0, &mut bytes).ok()?.rd_or_dc;
            // The recording may end early: snapped, or without the VCRC.
            if bytes.starts_with(target.bytes) {
                self.damage.truncate = Some(target.bytes.len()).filter(|len| *len < bytes.len());
                return Some(self.without_default_payload(&bytes));
            }
            let built = Packet::new(Record { rd_or_dc, ..Record::new(target.link, &bytes) });
            self.correct(&plan, packet, &built)?;
        }
        None
    }

    /// Sets what differs first; `None` if nothing that can be set does.
    fn correct(&mut self, plan: &Plan, packet: &Packet<'_>, built: &Packet<'_>) -> Option<()> {
        let is_mad = matches!(self.kind, Kind::Mad(_));
        let end = self.payload_start(packet);
        let layers: Vec<Layer<'_>> = packet
            .layers()
            .filter(|layer| layer.offset < end || is_mad && layer.index == 0)
            .collect();
        let is_absent = |layer: &&Layer<'_>| {
            let planned = layer.index == 0 && plan.layouts().any(|layout| layout == layer.layout);
            // A header file's `payload` line can find its header in bytes that are only data.
            !planned
                && (layer.layout.is_declared() || built.layer(layer.layout, layer.index).is_none())
        };
        // A missing header shifts all after it, so those come first.
        let absent: Vec<&Layer<'_>> = layers.iter().filter(is_absent).collect();
        if self.add_header(packet, &absent) {
            return Some(());
        }
        let other = |layer: &Layer<'_>| built.record().bytes.get(layer.offset..).unwrap_or(&[]);
        let wanted = layers.iter().flat_map(|layer| differing_fields(layer, other(layer)));
        let wanted: Vec<FieldPath> = wanted.filter(|path| !self.has(*path)).collect();
        // Derived fields come right by themselves once the others have, and checksums last of all.
        let urgency = |path: &FieldPath| (path.field().derived, path.field().name == "checksum");
        let first = wanted.iter().map(urgency).min();
        let differs = |found: Option<u32>, own: Option<u32>| found.filter(|_| found != own);
        let icrc = |packet: &Packet<'_>| packet.icrc_values().map(|crc| crc.found);
        let vcrc = |packet: &Packet<'_>| packet.vcrc_values().map(|crc| crc.found.into());
        if first.is_none_or(|(_, is_checksum)| is_checksum) && self.icrc.is_none() {
            self.icrc = differs(icrc(packet), icrc(built)).map(Crc::Value);
            if self.icrc.is_some() {
                return Some(());
            }
        }
        match first {
            Some((_, true)) => self.copy(packet, *wanted.last()?),
            Some(first) => wanted
                .iter()
                .filter(|path| urgency(path) == first)
                .for_each(|path| self.copy(packet, *path)),
            None if self.vcrc.is_none() => {
                self.vcrc = Some(Crc::Value(differs(vcrc(packet), vcrc(built))? as u16))
            }
            None => return None,
        }
        Some(())
    }

    /// The builder adds a header when one of its fields is set, and with it those that it needs
    /// before it. So the innermost goes first. Returns whether there was a field to set.
    fn add_header(&mut self, packet: &Packet<'_>, absent: &[&Layer<'_>]) -> bool {
        let innermost = absent.iter().copied().rev();
        let typical = innermost.clone().map(|layer| typical_field(layer).into_iter().collect());
        let mut choices = innermost.map(telling_fields).chain(typical);
        let fields = choices.find(|fields| fields.iter().any(|path| !self.has(*path)));
        fields.iter().flatten().for_each(|path| self.copy(packet, *path));
        fields.is_some()
    }

    /// Headers from here on are not named, but given as payload.
    fn payload_start(&self, packet: &Packet<'_>) -> usize {
        let Some(Payload::Borrowed(payload)) = self.payload else { return usize::MAX };
        let frame = packet.record().bytes.as_ptr_range();
        let lies_in_frame = !payload.is_empty() && frame.contains(&payload.as_ptr());
        if lies_in_frame { payload.as_ptr().addr() - frame.start.addr() } else { usize::MAX }
    }

    fn has(&self, path: FieldPath) -> bool {
        self.values.iter().any(|value| value.path == path)
    }

    fn without_default_payload(mut self, bytes: &[u8]) -> Self {
        let payload = self.payload.take();
        let is_default = payload.as_ref().is_some_and(|payload| match payload {
            Payload::Borrowed(given) => {
                given.len() <= Eth::MIN_FRAME && without_trailing_zeros(given).is_empty()
            }
            _ => false,
        });
        let same = |built: Vec<u8>| built == bytes[..self.damage.truncate.unwrap_or(bytes.len())];
        if !(is_default && self.to_vec().is_ok_and(same)) {
            self.payload = payload;
        }
        self
    }

    fn drop_implied_wire(&mut self) {
        let wire = self.wire.take();
        if Plan::new(self).map(|plan| plan.wire()) != Ok(wire) {
            self.wire = wire;
        }
    }
}

/// Outlines, from the one that names the most to the one that names the least.
fn candidates<'a>(packet: &Packet<'a>) -> impl Iterator<Item = Frame<'a>> {
    let named = (packet.kind() != Kind::Raw).then(|| match packet.kind() {
        kind @ Kind::Mad(_) => Frame::outline(kind, packet, mad::bytes_without_fields(packet)),
        kind => with_padding(Frame::outline(kind, packet, packet.data()), packet),
    });
    let datagram = packet.bth().filter(|_| matches!(packet.kind(), Kind::Mad(_)));
    let datagram = datagram.into_iter().map(|bth| {
        with_padding(Frame::outline(bth.opcode().into(), packet, packet.payload()), packet)
    });
    // A frame too short for its opcode's headers is a SEND with that opcode.
    let bare = packet.layer(Bth::LAYOUT, 0).into_iter().map(|bth| {
        let bytes = packet.record().bytes;
        let end = packet.region.map_or(bytes.len(), |region| region.icrc.min(bytes.len()));
        Frame::outline(Opcode::RC_SEND_ONLY.into(), packet, &bytes[bth.offset + Bth::SIZE..end])
            .padding(&[])
    });
    let named = named.map(|mut frame| {
        if frame.kind.name() == "unknown" {
            frame.kind = Opcode::RC_SEND_ONLY.into();
        }
        frame
    });
    named.into_iter().chain(datagram).chain(bare)
}

/// Spells the pad out unless it is the zeros that the builder would add.
fn with_padding<'a>(frame: Frame<'a>, packet: &Packet<'_>) -> Frame<'a> {
    let (len, padding) = (packet.payload().len(), packet.padding());
    let usual =
        padding.len() == len.next_multiple_of(4) - len && padding.iter().all(|byte| *byte == 0);
    let cut = len < packet.payload_len();
    if usual || cut || packet.wire().is_none() { frame } else { frame.padding(padding) }
}

fn differing_fields(layer: &Layer<'_>, other: &[u8]) -> Vec<FieldPath> {
    let mut fields = Vec::new();
    if !other.starts_with(layer.bytes) {
        layer.layout.for_each_field(&mut |path| {
            if !path.agrees(layer.bytes, other) {
                fields.push(path.at(layer.index as u16));
            }
        });
    }
    fields
}

fn telling_fields(layer: &Layer<'_>) -> Vec<FieldPath> {
    let mut fields = differing_fields(layer, layer.layout.defaults);
    fields.retain(|path| !path.field().derived);
    // In text, a field that both IP versions have would not say which one it is.
    let is_shared = |path: &FieldPath| {
        Ipv4::LAYOUT.field(path.field().name).is_some_and(|twin| twin.width() == path.width())
    };
    if tunnel::plain(layer.layout) == Ipv6::LAYOUT && fields.iter().all(is_shared) {
        fields.extend(typical_field(layer));
    }
    fields
}

fn typical_field(layer: &Layer<'_>) -> Option<FieldPath> {
    if layer.layout == Gre::LAYOUT {
        return Some(Gre::TYPE.path());
    }
    let mut fields = Vec::new();
    layer.layout.for_each_field(&mut |path| fields.push(path.at(layer.index as u16)));
    let rank = |path: &FieldPath| {
        let field = path.field();
        (
            field.derived,
            field.is_reserved(),
            TYPICAL_FIELDS.iter().position(|name| *name == field.name).unwrap_or(usize::MAX),
        )
    };
    fields.into_iter().min_by_key(rank)
}
