//! The rules, and how much each one weighs.

use std::fmt;

/// How much a finding weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Loss, its recovery, congestion, or a refusal that the protocol provides for.
    Warning,
    /// A frame that is wrong in itself, or a protocol violation.
    Error,
}

impl Severity {
    /// `warning` or `error`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

macro_rules! rules {
    ($($rule:ident $name:literal $severity:ident $meaning:literal,)*) => {
        /// What a finding is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Rule {$(
            #[doc = $meaning]
            $rule,
        )*}

        impl Rule {
            /// Every rule, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            /// The name in reports and on the command line.
            pub fn name(self) -> &'static str {
                match self {$(Self::$rule => $name,)*}
            }

            /// The severity of its findings, but for the exceptions that [`Rule::meaning`] names.
            pub fn severity(self) -> Severity {
                match self {$(Self::$rule => Severity::$severity,)*}
            }

            /// What it finds, in a sentence.
            pub fn meaning(self) -> &'static str {
                match self {$(Self::$rule => $meaning,)*}
            }
        }
    };
}

rules! {
    BadIcrc "bad-icrc" Error
        "The ICRC is wrong. The finding gives both values and the likely mistake.",
    BadVcrc "bad-vcrc" Error "The VCRC of a native frame is wrong.",
    BadLength "bad-length" Error
        "A length field disagrees with the frame, a header is cut short, or the opcode allows no such payload.",
    BadPad "bad-pad" Error "The pad count does not bring the payload to a multiple of four bytes.",
    BadVersion "bad-version" Error "A version field, or the GRH's next header, is not the defined one.",
    BadChecksum "bad-checksum" Warning
        "The IPv4 or UDP checksum is wrong. An offload may still fill it in after the capture.",
    ReservedBits "reserved-bits" Error "Reserved bits of a link or transport header are set.",
    UnknownOpcode "unknown-opcode" Error "The opcode is reserved. Those from 0xc0 on belong to manufacturers, and get only a note.",
    BadSyndrome "bad-syndrome" Error "The AETH syndrome is reserved, or a response with data carries a NAK.",
    UnalignedAtomic "unaligned-atomic" Error "An atomic's address is not a multiple of eight.",
    PayloadSize "payload-size" Error
        "A First or Middle packet does not carry exactly the path MTU, a Last packet is empty, or a packet exceeds the MTU.",
    OpcodeSequence "opcode-sequence" Error
        "Consecutive PSNs break the order First, Middle, Last, or change the operation inside a message.",
    RethLength "reth-length" Error "A WRITE, or the response to a READ, disagrees with the length in its RETH.",
    PsnOverlap "psn-overlap" Error "A request uses a PSN that belongs to the responses of the READ before it.",
    PsnGap "psn-gap" Warning
        "Requests or responses are missing before this frame, inside a go-back-N pass too.",
    Reorder "reorder" Warning "The packet was missing at an earlier gap, and has come late.",
    Retransmit "retransmit" Warning
        "The first frame of a go-back-N pass, a reissued READ or a duplicate, with its cause.",
    Timeout "timeout" Warning "The requester resends after a silence, with no NAK to ask for it.",
    Nak "nak" Warning
        "A NAK, by name. Any but a PSN sequence error ends the connection, and is an error.",
    RnrNak "rnr-nak" Warning "The receiver had no buffer ready. The finding gives the wait that it asks for.",
    AckUnseen "ack-unseen" Warning
        "The responder acknowledges packets that are not in the capture, so the recorder missed them or they were never sent.",
    Ecn "ecn" Warning "A switch marked the packet: ECN congestion experienced, or FECN.",
    Cnp "cnp" Warning "A congestion notification: a CNP, or BECN.",
    PfcPause "pfc-pause" Warning "A PFC or PAUSE frame stops the link.",
    MadStatus "mad-status" Warning "A management response carries an error status.",
    MadUnanswered "mad-unanswered" Warning "A management request got no response.",
    CmReject "cm-reject" Warning "The CM refuses a connection. The finding gives the reason.",
    BadMgid "bad-mgid" Error "A multicast GID does not start with 0xff.",
    MulticastKey "multicast-key" Error
        "A multicast packet's Q_Key or P_Key differs from the one that the SA gave for its group.",
    Rmpp "rmpp" Error
        "An RMPP segment is malformed or contradicts its transfer. A lost segment, a STOP, an ABORT and an unfinished transfer are warnings.",
    NothingChecked "nothing-checked" Warning
        "No frame could be judged as RDMA. The finding gives the likely cause. An error if strict.",
    AckUnsent "ack-unsent" Error
        "Only if strict: a response names a PSN that was never sent, or a NAK one that it cannot name.",
    Unanswered "unanswered" Error "Only if strict: a request that asked for a response never got one.",
    RnrTooSoon "rnr-too-soon" Error "A retry came before the RNR NAK's wait was over.",
    RetryExceeded "retry-exceeded" Warning "A packet was retried more often than the CM allows.",
    RetransmitDiffers "retransmit-differs" Error
        "A resent packet differs from its earlier copy in operation, address, key or length. Other data is a warning.",
    MsnOrder "msn-order" Error "A response to a later PSN has an earlier MSN.",
    Undeliverable "undeliverable" Error
        "The frame is well formed, but no receiver takes it. A clear DF bit on RoCE v2 is a warning.",
    BadFcs "bad-fcs" Warning
        "The four bytes after an Ethernet frame are not its FCS. A tap may have put a time stamp there. An error if strict.",
    StaleRkey "stale-rkey" Warning
        "A key is used after its invalidation, and no later message advertised it anew.",
    IoError "io-error" Warning "A command of a storage protocol failed.",
    BridgeFault "bridge-fault" Warning
        "The bridge that made the recording dropped, altered, repeated or held the frame.",
}

impl Rule {
    /// The rule with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
