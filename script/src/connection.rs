//! One connection's addresses, QP numbers and PSNs, and the variables that stand for them.

mod table;

use std::collections::BTreeMap;
use std::net::IpAddr;

use ibraw_packets::headers::{Bth, MULTICAST_QP, Operation, Position};
use ibraw_packets::language::Word;
use ibraw_packets::mad::GSI_QP;
use ibraw_packets::{Kind, Packet, Psn};
use ibraw_peer::{Path, cm};

pub(crate) use table::{ConnectionId, Connections};

use crate::send::psns_used;
use crate::value::Value;

/// The variables that `send` and `expect` read without being told to.
pub const CONNECTION_VARIABLES: &[&str] = &[
    Variable::Peer.name(),
    Variable::Qpn.name(),
    Variable::PeerQpn.name(),
    Variable::Psn.name(),
    Variable::PeerPsn.name(),
    Variable::Mtu.name(),
    Variable::CommId.name(),
];

/// A variable of which each connection has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variable {
    Peer,
    Qpn,
    PeerQpn,
    Psn,
    PeerPsn,
    Mtu,
    CommId,
    PeerCommId,
    Private,
}

impl Variable {
    pub(crate) const ALL: [Self; 9] = [
        Self::Peer,
        Self::Qpn,
        Self::PeerQpn,
        Self::Psn,
        Self::PeerPsn,
        Self::Mtu,
        Self::CommId,
        Self::PeerCommId,
        Self::Private,
    ];

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Peer => "peer",
            Self::Qpn => "qpn",
            Self::PeerQpn => "peer_qpn",
            Self::Psn => "psn",
            Self::PeerPsn => "peer_psn",
            Self::Mtu => "mtu",
            Self::CommId => "comm_id",
            Self::PeerCommId => "peer_comm_id",
            Self::Private => "private",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|variable| variable.name() == name)
    }
}

/// What a conversation knows of one connection. Frames take from it what they leave unset.
///
/// `connect` and `accept` fill in all of it. For a QP that was set up out of band, start from
/// [`Connection::default`] and set what is known. Each field but `path` and `mig_req` is also the
/// script's variable of that name.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// Every address. Without it, frames go to `peer` by the port's route.
    pub path: Option<Path>,
    /// The peer's IP address or GID.
    pub peer: Option<IpAddr>,
    /// The own QP.
    pub qpn: Option<u32>,
    /// The peer's QP.
    pub peer_qpn: Option<u32>,
    /// The PSN of the next own request.
    pub psn: Option<Psn>,
    /// The PSN of the peer's next request.
    pub peer_psn: Option<Psn>,
    /// The path MTU, in bytes of payload.
    pub mtu: Option<u32>,
    /// The own communication ID of the CM.
    pub comm_id: Option<u32>,
    /// The peer's.
    pub peer_comm_id: Option<u32>,
    /// The private data of the peer's REQ or REP.
    pub private: Option<Vec<u8>>,
    /// Whether requests and responses have the BTH's MigReq bit, as those of cards do.
    pub mig_req: bool,
    /// The PSN that a response gets: that of the request which was received last.
    pub(crate) last_request: Option<Psn>,
    /// How many of the peer's messages are complete. It wraps as a PSN does.
    pub(crate) msn: Psn,
    /// Variables as a script wrote them, so that `0x11` prints as `0x11` and a list is swept.
    written: BTreeMap<Variable, Value>,
}

impl Connection {
    pub(crate) fn agreed(agreed: &cm::Connection) -> Self {
        Self {
            path: Some(agreed.path),
            peer: agreed.path.remote_ip,
            qpn: Some(agreed.local_qpn),
            peer_qpn: Some(agreed.remote_qpn),
            psn: Some(Psn::new(agreed.send_psn)),
            peer_psn: Some(Psn::new(agreed.expected_psn)),
            mtu: Some(agreed.mtu.into()),
            comm_id: Some(agreed.local_comm_id),
            peer_comm_id: Some(agreed.remote_comm_id),
            private: Some(agreed.private_data.clone()),
            mig_req: true,
            ..Self::default()
        }
    }

    pub(crate) fn get(&self, variable: Variable) -> Option<Value> {
        let number = |number: Option<u32>| number.map(|number| Value::Number(number.into()));
        self.written.get(&variable).cloned().or_else(|| match variable {
            Variable::Peer => match self.peer {
                Some(address) => Some(Value::Text(address.to_string())),
                // A native path with no GRH has only LIDs.
                None => self.path.map(|_| Value::Text(String::new())),
            },
            Variable::Qpn => number(self.qpn),
            Variable::PeerQpn => number(self.peer_qpn),
            Variable::Psn => number(self.psn.map(Psn::get)),
            Variable::PeerPsn => number(self.peer_psn.map(Psn::get)),
            Variable::Mtu => number(self.mtu),
            Variable::CommId => number(self.comm_id),
            Variable::PeerCommId => number(self.peer_comm_id),
            Variable::Private => self.private.clone().map(Value::Bytes),
        })
    }

    /// As the frame language reads it. An empty variable counts as unset.
    pub(crate) fn text(&self, variable: Variable) -> Option<String> {
        let mut text = String::new();
        self.get(variable)?.write(&mut text);
        Some(text).filter(|text| !text.is_empty())
    }

    /// A value of the wrong type unsets the field, and is reported by the `send` that needs it.
    pub(crate) fn set(&mut self, variable: Variable, value: Value) {
        let place = Word::new(variable.name());
        let number = value.number(place).ok().and_then(|number| u32::try_from(number).ok());
        let psn = number.filter(|number| *number <= Psn::MAX.get()).map(Psn::new);
        self.written.insert(variable, value.clone());
        match variable {
            Variable::Peer => self.peer = self.text(variable).and_then(|text| text.parse().ok()),
            Variable::Qpn => self.qpn = number,
            Variable::PeerQpn => self.peer_qpn = number,
            Variable::Psn => self.psn = psn,
            Variable::PeerPsn => self.peer_psn = psn,
            Variable::Mtu => self.mtu = number,
            Variable::CommId => self.comm_id = number,
            Variable::PeerCommId => self.peer_comm_id = number,
            Variable::Private => self.private = value.bytes(place).ok(),
        }
    }

    /// The same connection with only its typed fields, which a caller may have changed.
    pub(crate) fn without_written(self) -> Self {
        Self { written: BTreeMap::new(), ..self }
    }

    /// Moves `psn` past a request that was sent.
    pub(crate) fn note_sent(&mut self, request: &Packet<'_>, mtu: u32) {
        self.psn = Some(Psn::new(request.get(Bth::PSN).unwrap_or(0)) + psns_used(request, mtu));
        self.written.remove(&Variable::Psn);
    }

    /// Follows the peer's requests, so that responses get the right PSN and MSN.
    pub(crate) fn note_received(&mut self, packet: &Packet<'_>, mtu: u32) {
        let is_request = packet.operation().is_some_and(Operation::is_request)
            && !matches!(packet.kind(), Kind::Mad(_));
        let Some(psn) = packet.get(Bth::PSN).filter(|_| is_request).map(Psn::new) else { return };
        self.last_request = Some(psn);
        if self.peer_psn.is_none_or(|expected| expected == psn) {
            self.peer_psn = Some(psn + psns_used(packet, mtu));
            self.written.remove(&Variable::PeerPsn);
            self.msn += packet.position().is_some_and(Position::ends).into();
        }
    }

    /// The fields by which a frame is known to be someone else's.
    pub(crate) fn mismatches(&self, frame: Addressing) -> impl Iterator<Item = Identifier> + Clone {
        fn differ<T: PartialEq>(own: Option<T>, found: Option<T>) -> bool {
            own.zip(found).is_some_and(|(own, found)| own != found)
        }
        let peer = self.peer.map(|peer| peer.to_canonical()).filter(|peer| !peer.is_multicast());
        [
            differ(peer, frame.source).then_some(Identifier::Source),
            differ(self.qpn, frame.qp).then_some(Identifier::Qp),
            differ(self.comm_id, frame.comm_id).then_some(Identifier::CommId),
        ]
        .into_iter()
        .flatten()
    }

    /// Whether the frame comes from the peer, and names this connection's QP or ID.
    fn is_named_by(&self, frame: Addressing) -> bool {
        (self.qpn.and(frame.qp).is_some() || self.comm_id.and(frame.comm_id).is_some())
            && self.mismatches(frame).next().is_none()
    }
}

/// What a frame says of the connection that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Addressing {
    source: Option<IpAddr>,
    /// Not a special or multicast QP, since connections share those.
    qp: Option<u32>,
    comm_id: Option<u32>,
}

impl Addressing {
    pub(crate) fn of(packet: &Packet<'_>) -> Self {
        let comm_id = packet
            .layers()
            .find_map(|layer| layer.layout.field("remote_comm_id")?.get(layer.bytes));
        Self {
            source: packet.addresses().map(|(source, _)| source.to_canonical()),
            qp: packet.get(Bth::DEST_QP).filter(|qp| *qp > GSI_QP && *qp != MULTICAST_QP),
            comm_id: comm_id.map(|id| id as u32).filter(|id| *id != 0),
        }
    }
}

/// One of the parts of [`Addressing`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Identifier {
    Source,
    Qp,
    CommId,
}

impl Identifier {
    /// A test of whether the field with a given name holds it.
    pub(crate) fn is_field(self) -> fn(&str) -> bool {
        match self {
            Self::Source => |name| ["ip.src", "grh.sgid"].contains(&name),
            Self::Qp => |name| name == "bth.dest_qp",
            Self::CommId => |name| name.ends_with(".remote_comm_id"),
        }
    }
}
