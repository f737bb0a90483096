//! What each operation does: the facts that builders, checkers and peers share.

/// What a packet asks for or answers, whatever its transport and place in the message.
///
/// ```
/// use ibraw_packets::headers::Operation;
///
/// assert_eq!(Operation::Flush.response(), Some(Operation::ReadResponse));
/// assert!(Operation::Flush.fetches());
/// assert_eq!(Operation::ReadRequest.psn_count(2500, 1024), 3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// SEND.
    Send,
    /// RDMA WRITE.
    Write,
    /// RDMA READ request.
    ReadRequest,
    /// RDMA READ response.
    ReadResponse,
    /// ACK or NAK.
    Ack,
    /// The answer to an atomic.
    AtomicAck,
    /// Compare and swap.
    CmpSwap,
    /// Fetch and add.
    FetchAdd,
    /// RD's resynchronisation.
    Resync,
    /// FLUSH.
    Flush,
    /// ATOMIC WRITE.
    AtomicWrite,
    /// Congestion notification.
    Cnp,
    /// A DC initiator attaches itself to a target.
    Connect,
    /// A DC initiator leaves a target.
    Disconnect,
}

/// What a request does to the memory that its remote key names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryAccess {
    /// Reads it.
    Read,
    /// Writes it.
    Write,
    /// Reads and changes eight bytes of it in one step.
    Atomic,
    /// Makes earlier writes to it visible or persistent.
    Flush,
}

#[derive(Clone, Copy)]
enum Role {
    /// With the operation that answers it on a reliable transport.
    Request(Operation),
    Response,
    /// It is no part of a message, or of the answer to one.
    Control,
}

/// The message's data, and so how many PSNs it takes.
#[derive(Clone, Copy)]
enum Data {
    Nothing,
    /// Eight bytes of payload, in one packet.
    Word,
    /// A payload that is split at the MTU.
    Carried,
    /// A length, which the response splits at the MTU.
    Asked,
}

struct Facts {
    label: &'static str,
    role: Role,
    data: Data,
    access: Option<MemoryAccess>,
}

impl Operation {
    #[inline(always)]
    const fn facts(self) -> Facts {
        use {Data::*, MemoryAccess as Memory, Operation::*, Role::*};
        let (label, role, data, access) = match self {
            Send => ("SEND", Request(Ack), Carried, None),
            Write => ("WRITE", Request(Ack), Carried, Some(Memory::Write)),
            ReadRequest => ("READ", Request(ReadResponse), Asked, Some(Memory::Read)),
            CmpSwap => ("CMP_SWAP", Request(AtomicAck), Nothing, Some(Memory::Atomic)),
            FetchAdd => ("FETCH_ADD", Request(AtomicAck), Nothing, Some(Memory::Atomic)),
            Flush => ("FLUSH", Request(ReadResponse), Nothing, Some(Memory::Flush)),
            AtomicWrite => ("ATOMIC WRITE", Request(ReadResponse), Word, Some(Memory::Write)),
            Resync => ("RESYNC", Request(Ack), Nothing, None),
            ReadResponse => ("READ response", Response, Carried, None),
            Ack => ("ACK", Response, Nothing, None),
            AtomicAck => ("atomic ACK", Response, Nothing, None),
            Cnp => ("CNP", Control, Nothing, None),
            Connect => ("DC connect", Control, Nothing, None),
            Disconnect => ("DC disconnect", Control, Nothing, None),
        };
        Facts { label, role, data, access }
    }

    /// What a sentence calls it: `WRITE`, `READ response`.
    pub const fn label(self) -> &'static str {
        self.facts().label
    }

    /// Whether a responder sends it.
    #[inline]
    pub const fn is_response(self) -> bool {
        matches!(self.facts().role, Role::Response)
    }

    /// Whether a requester sends it.
    #[inline]
    pub const fn is_request(self) -> bool {
        self.response().is_some()
    }

    /// What answers this request on a reliable transport, when it succeeds.
    #[inline]
    pub const fn response(self) -> Option<Self> {
        match self.facts().role {
            Role::Request(response) => Some(response),
            Role::Response | Role::Control => None,
        }
    }

    /// Whether this request needs a response of its own, which no ACK can replace. Such requests
    /// count against the responder's resources for READs and atomics.
    #[inline]
    pub const fn fetches(self) -> bool {
        matches!(self.response(), Some(Self::ReadResponse | Self::AtomicAck))
    }

    /// What it does to the responder's memory; `None` if it names no remote key.
    #[inline]
    pub const fn memory_access(self) -> Option<MemoryAccess> {
        self.facts().access
    }

    /// Whether it has an AtomicETH and returns the old value. ATOMIC WRITE does neither.
    #[inline]
    pub const fn is_atomic(self) -> bool {
        matches!(self.memory_access(), Some(MemoryAccess::Atomic))
    }

    /// Whether its address must be a multiple of eight.
    #[inline]
    pub const fn needs_alignment(self) -> bool {
        self.is_atomic() || matches!(self.facts().data, Data::Word)
    }

    /// Whether its packets may carry a payload.
    #[inline]
    pub const fn has_payload(self) -> bool {
        matches!(self.facts().data, Data::Word | Data::Carried)
    }

    /// The only payload length that it may have; `None` if that varies.
    #[inline]
    pub const fn fixed_payload_len(self) -> Option<usize> {
        match self.facts().data {
            Data::Nothing | Data::Asked => Some(0),
            Data::Word => Some(8),
            Data::Carried => None,
        }
    }

    /// Whether a long message is split into First, Middle and Last packets.
    #[inline]
    pub const fn is_segmented(self) -> bool {
        matches!(self.facts().data, Data::Carried)
    }

    /// How many PSNs a whole message of `length` bytes takes: at least one. A READ request takes
    /// one for each packet of its response. An `mtu` of 0 counts as 1.
    #[inline]
    pub const fn psn_count(self, length: u32, mtu: u32) -> u32 {
        match self.facts().data {
            Data::Carried | Data::Asked if length > 0 => {
                length.div_ceil(if mtu == 0 { 1 } else { mtu })
            }
            _ => 1,
        }
    }
}
