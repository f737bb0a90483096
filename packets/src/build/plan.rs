//! Checks a frame as a whole, and settles all that its packets share.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::freedom::ADDRESSES;
use super::stack::Stack;
use super::storage::Prefix;
use super::{
    Assignment, BuildError, Frame, MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, MAX_VLANS, MTUS, Payload,
    Value,
};
use crate::headers::{
    Bth, DcOpcode, Eth, Grh, Ieth, ImmDt, Ipoib, Ipv4, Ipv6, Lrh, MULTICAST_QP, Opcode, Operation,
    Pfc, Position, SrhSegment, Transport, Udp, Vlan, tunnel,
};
use crate::layout::{FieldPath, Layout, Scalar, Slot};
use crate::{Kind, Link, Mac, Route, RouteQuery, Wire, catalog, mad};

const DEFAULT_MTU: usize = 1024;
/// Where PAUSE and PFC frames go.
const MAC_CONTROL: Mac = Mac([0x01, 0x80, 0xc2, 0, 0, 1]);
/// Room for the longest RMPP transfer that is built at once.
const MAX_MAD_PAYLOAD: u64 = 16 << 20;

/// A frame that is known to be sound, ready to have its packets written.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) packets: u64,
    pub(super) kind: Kind,
    pub(super) stack: Stack,
    pub(crate) mtu: usize,
    /// The opcode at each [`Position`] that occurs.
    pub(super) opcodes: [Option<Opcode>; 4],
    pub(super) implied: Vec<Assignment>,
    /// The user's values, but for those that went into `datagrams`.
    pub(super) values: Vec<Assignment>,
    pub(super) datagrams: Vec<Vec<u8>>,
    /// The payload, if the user gave none.
    pub(super) filler: Payload<'static>,
    /// The headers at the start of the payload, before the bytes that the user gave.
    pub(super) payload_headers: &'static [&'static Layout],
    /// The storage headers, which follow those and may run over several packets.
    pub(super) prefix: Prefix,
}

impl Plan {
    pub(crate) fn new(frame: &Frame<'_>) -> Result<Self, BuildError> {
        frame.values.iter().try_for_each(Assignment::check)?;
        let is_mad = matches!(frame.kind, Kind::Mad(_));
        let (management, mut values): (Vec<_>, Vec<_>) = frame
            .values
            .iter()
            .cloned()
            .partition(|value| is_mad && is_management(value.path.layout()));
        let prefix = take_storage_headers(frame, &mut values)?;
        let mut plan = Self {
            prefix,
            packets: 1,
            kind: frame.kind,
            stack: Stack::choose(frame, &mut values)?,
            mtu: checked_mtu(frame.mtu)?,
            opcodes: [None; 4],
            implied: Vec::new(),
            values,
            datagrams: Vec::new(),
            filler: Payload::Zero(0),
            payload_headers: &[],
        };
        plan.imply_addresses(frame.route);
        plan.split(frame, &management)?;
        plan.values.iter().try_for_each(|value| plan.check_place(value.path))?;
        plan.check_settings(frame)?;
        Ok(plan)
    }

    pub(crate) fn wire(&self) -> Option<Wire> {
        self.stack.wire
    }

    /// The headers that some packet has, before a MAD's own.
    pub(crate) fn layouts(&self) -> impl Iterator<Item = &'static Layout> {
        let opcodes = self.opcodes.iter().flatten();
        (self.stack.headers.iter().map(|(layout, _)| *layout))
            .chain(opcodes.clone().next().map(|_| Bth::LAYOUT))
            .chain(
                self.widest_opcode()
                    .into_iter()
                    .flat_map(|opcode| self.headers_of(opcode))
                    .copied(),
            )
            .chain(self.payload_headers.iter().copied())
            .chain(self.prefix.places.iter().map(|(layout, ..)| *layout))
    }

    /// The headers between the BTH and the payload of the packet with this opcode.
    #[inline]
    pub(super) fn headers_of(&self, opcode: Opcode) -> &'static [&'static Layout] {
        match self.kind {
            Kind::Dc(dc) => dc.headers(),
            kind if kind.transport() == Some(Transport::Dc) => DcOpcode(opcode.0).headers(),
            _ => opcode.headers(),
        }
    }

    pub(crate) fn route_query(&self) -> RouteQuery {
        let stack = &self.stack;
        let destination_ip =
            self.address(stack.on_port(Ipv4::DST), stack.on_port(Ipv6::DST), Grh::DGID.path());
        let next_hop = stack.on_port(Eth::DST);
        RouteQuery {
            wire: self.wire(),
            source_ip: self.address(
                stack.on_port(Ipv4::SRC),
                stack.on_port(Ipv6::SRC),
                Grh::SGID.path(),
            ),
            destination_ip,
            vlan: self.given(stack.on_port(Vlan::ID)).map(|id| id as u16),
            needs_next_hop: stack.count(next_hop.layout()) > 0
                && self.given(next_hop).is_none()
                && destination_ip.is_some_and(|address| !address.to_canonical().is_multicast()),
        }
    }

    /// The field that a port needs and that has only its default.
    pub(crate) fn missing_destination(&self) -> Option<FieldPath> {
        let known = |path| self.values.iter().chain(&self.implied).any(|value| value.path == path);
        let needed = match self.wire()? {
            Wire::Ib => return Some(Lrh::DLID.path()).filter(|dlid| !known(*dlid)),
            Wire::Roce1 => Grh::DGID.path(),
            Wire::Roce2 => self.stack.on_port(Ipv4::DST),
        };
        let addressed = self.route_query().destination_ip.is_some()
            || self.given(self.stack.on_port(Eth::DST)).is_some();
        (!addressed).then_some(needed)
    }

    /// The user's value of a field.
    pub(crate) fn given(&self, field: impl Into<FieldPath>) -> Option<u128> {
        let path = field.into();
        self.values.iter().find(|value| value.path == path).and_then(|value| value.value.number())
    }

    pub(super) fn payload_header_bytes(&self) -> usize {
        self.payload_headers.iter().map(|layout| layout.size()).sum()
    }

    /// The payload's bytes before those that the user gave.
    pub(super) fn bytes_before_payload(&self) -> u64 {
        (self.payload_header_bytes() + self.prefix.bytes.len()) as u64
    }

    /// Takes the shortest run of payload headers that has all those with a value.
    fn choose_payload_headers(&mut self) -> Result<(), BuildError> {
        let Some(opcode) = self.widest_opcode() else { return Ok(()) };
        let (operation, own) = (self.kind.operation(), self.headers_of(opcode));
        let can_start_payload = |layout: &'static Layout| match layout.slot {
            Slot::SHARED => {
                (operation.is_some_and(Operation::has_payload) || opcode.is_declared())
                    && !own.contains(&layout)
                    && layout.starts_payloads()
            }
            _ => layout == Ipoib::LAYOUT && operation == Some(Operation::Send),
        };
        let set = self.values.iter().map(|value| value.path);
        let set = set.filter(|path| can_start_payload(path.layout()));
        let Some(last) = set.clone().next_back() else { return Ok(()) };
        let runs = catalog::payload_runs().filter(|run| {
            set.clone().all(|path| run.contains(&path.layout()))
                && run.iter().all(|layout| !own.contains(layout))
        });
        self.payload_headers = runs.min_by_key(|run| run.len()).ok_or_else(|| {
            let name = last.layout().name;
            BuildError::new(format!(
                "no payload has {name} together with this frame's other headers"
            ))
            .help("keep the fields of one of them")
            .about(last)
        })?;
        Ok(())
    }

    /// An Only packet has every header of its message.
    fn widest_opcode(&self) -> Option<Opcode> {
        self.opcodes[Position::Only as usize]
    }

    fn address(&self, ipv4: FieldPath, ipv6: FieldPath, gid: FieldPath) -> Option<IpAddr> {
        let wide = self.given(ipv6).or_else(|| self.given(gid)).map(Ipv6Addr::from_bits);
        wide.map(IpAddr::V6)
            .or_else(|| self.given(ipv4).map(|bits| Ipv4Addr::from_bits(bits as u32).into()))
    }

    /// The addresses as they will be on the wire. CM messages repeat them.
    fn addresses(&self) -> Vec<Assignment> {
        let present = ADDRESSES.into_iter().filter(|path| self.stack.count(path.layout()) > 0);
        let settled = |path: FieldPath| {
            let set = self.implied.iter().chain(&self.values).rfind(|value| value.path == path);
            set.cloned().unwrap_or(Assignment::number(path, path.field().default))
        };
        present.map(settled).collect()
    }

    fn imply(&mut self, field: impl Into<FieldPath>, number: Option<impl Into<u128>>) {
        self.implied.extend(number.map(|number| Assignment::number(field, number)));
    }

    fn imply_addresses(&mut self, route: Route) {
        self.imply(self.stack.on_port(Eth::SRC), route.source_mac.map(Mac::to_bits));
        self.imply(self.stack.on_port(Eth::DST), route.next_hop.map(Mac::to_bits));
        self.imply(Lrh::SLID, route.source_lid);
        let gid = route.source_ip.map(|address| match address {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        });
        self.imply(
            self.stack.on_port(Ipv4::SRC),
            gid.and_then(|gid| gid.to_ipv4_mapped()).map(Ipv4Addr::to_bits),
        );
        self.imply(self.stack.on_port(Ipv6::SRC), gid.map(Ipv6Addr::to_bits));
        self.imply(Grh::SGID, gid.map(Ipv6Addr::to_bits));
        self.imply(SrhSegment::ADDRESS, self.given(Ipv6::DST.path().moved_to(&tunnel::OUTER_IPV6)));

        let destination = self.address(Ipv4::DST.path(), Ipv6::DST.path(), Grh::DGID.path());
        let group = destination.and_then(|address| Mac::for_multicast(address.to_canonical()));
        let group_lid =
            self.given(Lrh::DLID).is_some_and(|lid| Lrh::MULTICAST_LIDS.contains(&(lid as u16)));
        self.imply(Eth::DST, group.map(Mac::to_bits));
        self.imply(Lrh::DLID, group.map(|_| Lrh::MULTICAST_LIDS.start));
        self.imply(Bth::DEST_QP, (group.is_some() || group_lid).then_some(MULTICAST_QP));
    }

    /// Settles the packets' number, opcodes and payloads.
    fn split(&mut self, frame: &Frame<'_>, management: &[Assignment]) -> Result<(), BuildError> {
        let size = frame.payload.as_ref().map_or(0, Payload::size);
        let (limit, what) = match self.kind {
            Kind::Message(_) => (MAX_MESSAGE_BYTES, "a message"),
            Kind::Mad(_) => (MAX_MAD_PAYLOAD, "a management transfer"),
            _ => (MAX_FRAME_BYTES as u64, "one frame"),
        };
        if size > limit {
            let message =
                format!("the payload has {size} bytes, and the limit for {what} is {limit}");
            return Err(BuildError::new(message).about("payload"));
        }
        match self.kind {
            Kind::Packet(opcode) => self.one_opcode(opcode)?,
            Kind::Dc(dc) => {
                self.one_opcode(dc.opcode())?;
                self.imply(Bth::SE, (dc == DcOpcode::DC_DISCONNECT).then_some(true));
            }
            Kind::Message(message) => self.message(message, size)?,
            Kind::Mad(kind) => {
                let payload = frame.payload.as_ref().map(Payload::to_vec).transpose();
                let payload = payload.map_err(|error| error.about("payload"))?;
                let composed = mad::compose(
                    kind,
                    &[self.addresses(), management.to_vec()].concat(),
                    &[self.prefix.bytes.clone(), payload.unwrap_or_default()].concat(),
                )?;
                self.opcodes = [Some(Opcode::UD_SEND_ONLY); 4];
                self.packets = composed.datagrams.len() as u64;
                self.datagrams = composed.datagrams;
                self.implied.extend(composed.implied);
            }
            Kind::Pfc | Kind::Pause => self.flow_control(),
            Kind::RawEthertype | Kind::RawIpv6 | Kind::Raw => {}
        }
        Ok(())
    }

    fn one_opcode(&mut self, opcode: Opcode) -> Result<(), BuildError> {
        let native_cnp = opcode == Opcode::CNP && self.wire() == Some(Wire::Ib);
        self.opcodes = [Some(if native_cnp { Opcode::IB_CNP } else { opcode }); 4];
        self.imply(Bth::BECN, (opcode.operation() == Some(Operation::Cnp)).then_some(true));
        // These packets are invalid when they are empty.
        let needed: u64 = match (opcode.operation(), opcode.position()) {
            (Some(Operation::AtomicWrite), _) => 8,
            (_, Some(Position::First | Position::Middle)) => self.mtu as u64,
            (_, Some(Position::Last)) => 4,
            _ => 0,
        };
        self.choose_payload_headers()?;
        // Lines that were saved with an IPoIB header have it on top of the zeros.
        let is_ipoib = self.payload_headers == [Ipoib::LAYOUT];
        let filled = if is_ipoib { 0 } else { self.bytes_before_payload() };
        self.filler = Payload::Zero(needed.saturating_sub(filled));
        Ok(())
    }

    fn message(&mut self, message: crate::Message, size: u64) -> Result<(), BuildError> {
        let suffix = self.values.iter().map(|value| value.path.layout());
        let suffix = suffix.filter(|layout| [ImmDt::LAYOUT, Ieth::LAYOUT].contains(layout));
        let message =
            suffix.fold(message, |message, suffix| message.with_suffix(suffix).unwrap_or(message));
        self.opcodes[Position::Only as usize] = message.opcode(Position::Only);
        self.choose_payload_headers()?;
        let size = size + self.bytes_before_payload();
        self.packets = size.div_ceil(self.mtu as u64).max(1);
        if self.packets == 1 {
            return Ok(());
        }
        for position in [Position::First, Position::Middle, Position::Last] {
            let opcode = message.opcode(position).ok_or_else(|| {
                BuildError::new(format!(
                    "a datagram is one packet, and {size} bytes exceed mtu={}",
                    self.mtu
                ))
                .help("raise `mtu`, or use ud-send-only, which takes any payload")
                .about("payload")
            })?;
            self.opcodes[position as usize] = Some(opcode);
        }
        Ok(())
    }

    fn flow_control(&mut self) {
        self.imply(Eth::DST, Some(Mac::to_bits(MAC_CONTROL)));
        let headers: usize =
            self.stack.headers.iter().map(|(layout, count)| layout.size() * count).sum();
        self.filler = Payload::Zero(Eth::MIN_FRAME.saturating_sub(headers) as u64);
        let quanta = Pfc::QUANTA.path();
        let is_set = |priority: &usize| {
            self.values.iter().any(|value| match &value.value {
                Value::List(times) => {
                    value.path == quanta && times.get(*priority).is_some_and(|time| *time > 0)
                }
                _ => Some(value.path) == quanta.element(*priority),
            })
        };
        let enable = (0..8).filter(is_set).fold(0u8, |bits, priority| bits | 1 << priority);
        self.imply(Pfc::ENABLE, Some(enable));
    }

    /// Refuses a field whose header the frame lacks.
    fn check_place(&self, path: FieldPath) -> Result<(), BuildError> {
        let layout = path.layout();
        let refuse =
            |message: String, help: String| Err(BuildError::new(message).help(help).about(path));
        if !self.layouts().any(|own| own == layout) {
            let (whose, help) = self.why_absent(layout);
            return refuse(format!("{whose} has no {} header", layout.name), help);
        }
        match path.index() {
            index if index < self.stack.count(layout).max(1) => Ok(()),
            _ if layout.repeats => {
                let noun =
                    if tunnel::plain(layout) == Vlan::LAYOUT { "tags" } else { "in a stack" };
                refuse(
                    format!("{path} is past the limit of {MAX_VLANS} {noun}"),
                    "use fewer".into(),
                )
            }
            _ => refuse(
                format!("a frame has one {} header", layout.name),
                format!("write {}", path.at(0)),
            ),
        }
    }

    fn why_absent(&self, layout: &'static Layout) -> (String, String) {
        let of_wire = [
            Eth::LAYOUT,
            Vlan::LAYOUT,
            Ipv4::LAYOUT,
            Ipv6::LAYOUT,
            Udp::LAYOUT,
            Lrh::LAYOUT,
            Grh::LAYOUT,
        ];
        let outside = self.layouts().filter(|own| tunnel::is_outside(own));
        let outside: Vec<&str> = outside.map(|own| own.name).collect();
        let is_link = [Eth::LAYOUT, Vlan::LAYOUT].contains(&layout);
        if !outside.is_empty() && (is_link || tunnel::is_outside(layout)) {
            let help = match is_link {
                true => format!("it carries bare IP: set outer_{}, or inner=ethernet", layout.name),
                false => {
                    format!("it has {}, and a frame is built with one tunnel", outside.join(", "))
                }
            };
            return ("this tunnel".into(), help);
        }
        if let Some(wire) = self.wire().filter(|_| of_wire.contains(&tunnel::plain(layout))) {
            let help = match wire {
                _ if self.stack.link != wire.link() => "`link` replaces the Ethernet header",
                Wire::Roce2 => {
                    "it uses ip.src and ip.dst; wire=roce1 has a grh, and wire=ib an lrh too"
                }
                Wire::Roce1 => {
                    "it uses grh.sgid and grh.dgid; wire=roce2 has ip and udp, wire=ib an lrh"
                }
                Wire::Ib => "it uses lrh.dlid and grh.dgid; wire=roce2 has eth, ip and udp",
            };
            return (format!("wire={}", wire.name()), help.into());
        }
        let packets = (0..=u8::MAX).map(Opcode).filter(|opcode| *opcode != Opcode::IB_CNP);
        let packets = packets.map(|opcode| (opcode.into(), opcode, opcode.headers()));
        let dc_packets = DcOpcode::all().map(|dc| (Kind::Dc(dc), dc.opcode(), dc.headers()));
        let owners = packets.chain(dc_packets).filter(|(.., headers)| headers.contains(&layout));
        let example = owners.min_by_key(|(kind, opcode, _)| {
            (kind.transport() != self.kind.transport(), opcode.position() != Some(Position::Only))
        });
        let own: Vec<&str> = self.layouts().map(|layout| layout.name).collect();
        let help = match example {
            _ if self.kind == Kind::Raw => "its payload is the whole frame".into(),
            _ if is_management(layout) => "use a management kind, such as mad, smp or sa".into(),
            Some((kind, ..)) => format!("it has {}; {kind} has {}", own.join(", "), layout.name),
            None if layout.starts_payloads() || layout.is_storage() => {
                "it starts the payload of a kind such as rc-send".into()
            }
            None if layout.is_declared() => {
                "no `kind` or `payload` line of the header file has it".into()
            }
            None => format!("it has {}", own.join(", ")),
        };
        (self.kind.to_string(), help)
    }

    fn check_settings(&self, frame: &Frame<'_>) -> Result<(), BuildError> {
        let native = self.wire() == Some(Wire::Ib);
        let has_icrc = self.widest_opcode().is_some();
        let has_ip = self.wire() == Some(Wire::Roce2);
        let is_ethernet = self.stack.link == Link::ETHERNET;
        let lacks_tunnel = native || self.kind == Kind::Raw;
        let no_tunnel = "a native or raw frame is not put in a tunnel";
        let absent = [
            ("fcs", frame.fcs.is_some() && !is_ethernet, "only Ethernet frames have an FCS"),
            ("preamble", frame.preamble && !is_ethernet, "only Ethernet frames have a preamble"),
            ("inner", frame.tunnel.inner.is_some() && lacks_tunnel, no_tunnel),
            ("outer_ip_options", !frame.tunnel.ip_options.is_empty() && lacks_tunnel, no_tunnel),
            ("tunnel_options", !frame.tunnel.options.is_empty() && lacks_tunnel, no_tunnel),
            ("icrc", frame.icrc.is_some() && !has_icrc, "only frames with a BTH have an ICRC"),
            ("vcrc", frame.vcrc.is_some() && !native, "only native frames (wire=ib) have a VCRC"),
            (
                "padding",
                frame.padding.is_some() && !has_icrc && !native,
                "only InfiniBand and RoCE packets are padded",
            ),
            (
                "ip_options",
                !frame.ip_options.is_empty() && !has_ip,
                "only wire=roce2 has IP options",
            ),
        ];
        match absent.into_iter().find(|(_, wrong, _)| *wrong) {
            Some((setting, _, cause)) => Err(BuildError::new(cause).about(setting)),
            None => Ok(()),
        }
    }
}

/// Lays out the values of storage headers, if the kind has a payload or private data for them.
fn take_storage_headers(
    frame: &Frame<'_>,
    values: &mut Vec<Assignment>,
) -> Result<Prefix, BuildError> {
    let has_room = || match frame.kind {
        Kind::Mad(kind) => kind.class() == Some(mad::Class::CM),
        kind => kind.operation().is_some_and(Operation::has_payload),
    };
    if !values.iter().any(|value| value.path.layout().is_storage()) || !has_room() {
        return Ok(Prefix::default());
    }
    let own: Vec<_> = values.extract_if(.., |value| value.path.layout().is_storage()).collect();
    Prefix::new(&own, frame.payload.as_ref().map_or(0, Payload::size))
}

fn is_management(layout: &'static Layout) -> bool {
    mad::LAYOUTS.contains(&layout)
}

fn checked_mtu(mtu: Option<usize>) -> Result<usize, BuildError> {
    let mtu = mtu.unwrap_or(DEFAULT_MTU);
    if MTUS.contains(&mtu) {
        return Ok(mtu);
    }
    Err(BuildError::new(format!("{mtu} is not an InfiniBand MTU"))
        .help("use 256, 512, 1024, 2048 or 4096; it counts payload bytes only")
        .about("mtu"))
}
