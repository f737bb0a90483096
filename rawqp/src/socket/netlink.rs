//! Questions to the kernel about links, addresses, routes, neighbours and queues.

use std::ffi::CStr;
use std::io::{self, Read};
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, PoisonError};

use ibraw_packets::Mac;
use netlink_packet_core::{
    DecodeError, Emitable, NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST, NetlinkBuffer,
    NetlinkDeserializable, NetlinkHeader, NetlinkMessage, NetlinkPayload, NlasIterator, Parseable,
    ParseableParametrized,
};
use netlink_packet_route::address::{AddressAttribute, AddressHeader, AddressMessage};
use netlink_packet_route::link::{LinkAttribute, LinkHeader, LinkMessage};
use netlink_packet_route::neighbour::{NeighbourAttribute, NeighbourMessage, NeighbourState};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteMessage, RouteType, RouteVia,
};
use netlink_packet_route::tc::{TcAttribute, TcMessage};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};
use socket2::{Domain, Protocol, Socket, Type};

/// Twice the most that the kernel puts in one datagram.
const REPLY_BYTES: usize = 64 << 10;

/// An address of one of this host's interfaces.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub(super) interface: u32,
    pub(super) ip: IpAddr,
    pub(super) prefix_len: u8,
}

/// The kernel's way to a destination.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Path {
    pub(super) interface: u32,
    pub(super) source: Option<IpAddr>,
    pub(super) gateway: Option<IpAddr>,
    pub(super) broadcast: bool,
}

/// A line to one network namespace, whichever thread asks later.
#[derive(Debug)]
pub(super) struct Netlink {
    socket: Mutex<Socket>,
    pub(super) namespace: u64,
}

impl Netlink {
    pub(super) fn open() -> io::Result<Self> {
        let protocol = Protocol::from(libc::NETLINK_ROUTE);
        let socket = Socket::new(Domain::from(libc::AF_NETLINK), Type::RAW, Some(protocol))?;
        Ok(Self { socket: Mutex::new(socket), namespace: current_namespace() })
    }

    pub(super) fn links(&self) -> io::Result<Vec<LinkMessage>> {
        Ok(links_in(self.ask(Message::GetLink(LinkMessage::default()), NLM_F_DUMP)?).collect())
    }

    /// The link with this index, or with this name if the index is 0.
    pub(super) fn link(&self, index: u32, name: &str) -> io::Result<LinkMessage> {
        let mut question = LinkMessage::default();
        question.header.index = index;
        question.attributes.extend((index == 0).then(|| LinkAttribute::IfName(name.to_owned())));
        let mut found = links_in(self.ask(Message::GetLink(question), NLM_F_ACK)?);
        found.next().ok_or_else(|| io::Error::from_raw_os_error(libc::ENODEV))
    }

    pub(super) fn addresses(&self) -> io::Result<Vec<Address>> {
        let replies = self.ask(Message::GetAddress(AddressMessage::default()), NLM_F_DUMP)?;
        let addresses = replies.into_iter().filter_map(|reply| {
            let Message::NewAddress(AddressMessage { header, attributes, .. }) = reply else {
                return None;
            };
            // Where both are given, `Address` is the far end of a point-to-point link.
            let ip = attributes.iter().fold(None, |found, attribute| match *attribute {
                AddressAttribute::Local(ip) => Some(ip),
                AddressAttribute::Address(ip) => found.or(Some(ip)),
                _ => found,
            })?;
            Some(Address { interface: header.index, ip, prefix_len: header.prefix_len })
        });
        Ok(addresses.collect())
    }

    /// What `ip route get` would say; `None` if the kernel has no route.
    pub(super) fn path(
        &self,
        to: IpAddr,
        from: Option<IpAddr>,
        interface: Option<u32>,
    ) -> Option<Path> {
        let bits = if to.is_ipv4() { 32 } else { 128 };
        let mut question = RouteMessage::default();
        question.header.address_family = family(to);
        question.header.destination_prefix_length = bits;
        question.header.source_prefix_length = from.map_or(0, |_| bits);
        question.attributes.push(RouteAttribute::Destination(to.into()));
        question.attributes.extend(from.map(|from| RouteAttribute::Source(from.into())));
        question.attributes.extend(interface.map(RouteAttribute::Oif));
        let Message::NewRoute(route) =
            self.ask(Message::GetRoute(question), NLM_F_ACK).ok()?.pop()?
        else {
            return None;
        };
        let ip = |address| match address {
            RouteAddress::Inet(ip) => Some(ip.into()),
            RouteAddress::Inet6(ip) => Some(ip.into()),
            _ => None,
        };
        let mut path =
            Path { broadcast: route.header.kind == RouteType::Broadcast, ..Path::default() };
        for attribute in route.attributes {
            match attribute {
                RouteAttribute::Oif(index) => path.interface = index,
                RouteAttribute::PrefSource(source) => path.source = ip(source),
                RouteAttribute::Gateway(gateway) => path.gateway = ip(gateway),
                RouteAttribute::Via(RouteVia::Inet6(gateway)) => {
                    path.gateway = Some(gateway.into())
                }
                _ => {}
            }
        }
        Some(path)
    }

    /// The neighbour table's entry, if the kernel itself would send to it.
    pub(super) fn neighbour(&self, ip: IpAddr, interface: u32) -> Option<Mac> {
        let mut question = NeighbourMessage::default();
        question.header.family = family(ip);
        question.header.ifindex = interface;
        question.attributes.push(NeighbourAttribute::Destination(ip.into()));
        let reply = self.ask(Message::GetNeighbour(question), NLM_F_ACK).ok()?.pop()?;
        let Message::NewNeighbour(entry) = reply else {
            return None;
        };
        if matches!(entry.header.state, NeighbourState::Incomplete | NeighbourState::Failed) {
            return None;
        }
        entry.attributes.into_iter().find_map(|attribute| match attribute {
            NeighbourAttribute::LinkLayerAddress(bytes) => bytes.try_into().ok().map(Mac),
            _ => None,
        })
    }

    /// The kind and the drop count of each of an interface's queueing disciplines.
    pub(super) fn queue_drops(&self, interface: u32) -> io::Result<Vec<(String, u32)>> {
        let replies = self.ask(Message::GetQueueDiscipline(TcMessage::default()), NLM_F_DUMP)?;
        let queues = replies.into_iter().filter_map(|reply| match reply {
            Message::NewQueueDiscipline(queue)
                if queue.header.index.cast_unsigned() == interface =>
            {
                let (mut kind, mut drops) = (String::new(), 0);
                for attribute in queue.attributes {
                    match attribute {
                        TcAttribute::Kind(name) => kind = name,
                        TcAttribute::Stats(stats) => drops = stats.drops,
                        _ => {}
                    }
                }
                Some((kind, drops))
            }
            _ => None,
        });
        Ok(queues.collect())
    }

    /// Sends one request, and gathers the replies up to the dump's end or the acknowledgement.
    fn ask(&self, question: Message, flags: u16) -> io::Result<Vec<Message>> {
        let mut socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        let mut request = NetlinkMessage::from(question);
        request.header.flags = NLM_F_REQUEST | flags;
        request.finalize();
        let mut buffer = vec![0; REPLY_BYTES];
        request.serialize(&mut buffer[..request.buffer_len()]);
        socket.send(&buffer[..request.buffer_len()])?;

        let mut replies = Vec::new();
        loop {
            let mut rest = match socket.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                received => &buffer[..received?],
            };
            while !rest.is_empty() {
                let len =
                    NetlinkBuffer::new_checked(rest).map_err(io::Error::other)?.length() as usize;
                match NetlinkMessage::<Reply>::deserialize(&rest[..len]).map(|reply| reply.payload)
                {
                    Ok(NetlinkPayload::InnerMessage(Reply(reply))) => replies.push(reply),
                    Ok(NetlinkPayload::Error(error)) if error.code.is_some() => {
                        return Err(error.to_io());
                    }
                    Ok(NetlinkPayload::Error(_) | NetlinkPayload::Done(_)) => return Ok(replies),
                    _ => {}
                }
                rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

/// A number for the calling thread's network namespace.
pub(super) fn current_namespace() -> u64 {
    std::fs::metadata("/proc/thread-self/ns/net").map_or(0, |file| file.ino())
}

fn links_in(replies: Vec<Message>) -> impl Iterator<Item = LinkMessage> {
    replies.into_iter().filter_map(|reply| match reply {
        Message::NewLink(link) => Some(link),
        _ => None,
    })
}

fn family(ip: IpAddr) -> AddressFamily {
    if ip.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

/// A reply in which one unreadable attribute does not hide a link or an address. A newer kernel may
/// have changed the attribute, or it holds an interface's name, which can be any bytes.
struct Reply(Message);

impl NetlinkDeserializable for Reply {
    type Error = DecodeError;

    fn deserialize(header: &NetlinkHeader, payload: &[u8]) -> Result<Self, DecodeError> {
        let attributes = |start| NlasIterator::new(&payload[start..]).map_while(Result::ok);
        match header.message_type {
            libc::RTM_NEWLINK => {
                let mut link = LinkMessage::default();
                link.header = LinkHeader::parse(payload)?;
                link.attributes = attributes(link.header.buffer_len())
                    .filter_map(|raw| match raw.kind() {
                        libc::IFLA_IFNAME => CStr::from_bytes_until_nul(raw.value())
                            .map(|name| LinkAttribute::IfName(name.to_string_lossy().into()))
                            .ok(),
                        _ => LinkAttribute::parse_with_param(&raw, AddressFamily::Unspec).ok(),
                    })
                    .collect();
                Ok(Self(Message::NewLink(link)))
            }
            libc::RTM_NEWADDR => {
                let mut address = AddressMessage::default();
                address.header = AddressHeader::parse(payload)?;
                address.attributes = attributes(address.header.buffer_len())
                    .filter_map(|raw| AddressAttribute::parse(&raw).ok())
                    .collect();
                Ok(Self(Message::NewAddress(address)))
            }
            _ => Message::deserialize(header, payload).map(Self),
        }
    }
}
