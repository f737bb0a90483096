//! Kinds: the first word of a frame.

use core::fmt;

use crate::headers::{DcOpcode, Ieth, ImmDt, Opcode, Operation, Position, Transport};
use crate::layout::{Layout, same_name};
use crate::mad::MadKind;

/// What to build, or what a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// One packet with this opcode. [`Opcode::CNP`] stands for the CNP of every wire.
    Packet(Opcode),
    /// One packet of the DC transport.
    Dc(DcOpcode),
    /// A message, split at the MTU.
    Message(Message),
    /// A management datagram.
    Mad(MadKind),
    /// Priority flow control.
    Pfc,
    /// Link-wide flow control.
    Pause,
    /// A native packet with an RWH and no transport headers.
    RawEthertype,
    /// A native packet with an IPv6 header and no transport headers.
    RawIpv6,
    /// The payload is the frame.
    Raw,
}

/// A message that is split into First, Middle and Last packets, or fits one Only packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Message {
    name: &'static str,
    transport: Transport,
    operation: Operation,
    /// ImmDt or IETH, on the last packet.
    suffix: Option<&'static Layout>,
}

macro_rules! messages {
    ($($constant:ident $name:literal: $transport:ident $operation:ident $($suffix:ident)?,)*) => {
        impl Kind {$(
            #[doc = concat!("The message `", $name, "`.")]
            pub const $constant: Self = Self::Message(Message {
                name: $name,
                transport: Transport::$transport,
                operation: Operation::$operation,
                suffix: messages!(@suffix $($suffix)?),
            });
        )*}
        const MESSAGES: &[Kind] = &[$(Kind::$constant),*];
    };
    (@suffix) => { None };
    (@suffix $header:ident) => { Some($header::LAYOUT) };
}

messages! {
    RC_SEND "rc-send": Rc Send,
    RC_SEND_IMM "rc-send-imm": Rc Send ImmDt,
    RC_SEND_INV "rc-send-inv": Rc Send Ieth,
    RC_WRITE "rc-write": Rc Write,
    RC_WRITE_IMM "rc-write-imm": Rc Write ImmDt,
    RC_READ_RESPONSE "rc-read-response": Rc ReadResponse,
    UC_SEND "uc-send": Uc Send,
    UC_SEND_IMM "uc-send-imm": Uc Send ImmDt,
    UC_WRITE "uc-write": Uc Write,
    UC_WRITE_IMM "uc-write-imm": Uc Write ImmDt,
    RD_SEND "rd-send": Rd Send,
    RD_SEND_IMM "rd-send-imm": Rd Send ImmDt,
    RD_WRITE "rd-write": Rd Write,
    RD_WRITE_IMM "rd-write-imm": Rd Write ImmDt,
    RD_READ_RESPONSE "rd-read-response": Rd ReadResponse,
    UD_SEND "ud-send": Ud Send,
    UD_SEND_IMM "ud-send-imm": Ud Send ImmDt,
    XRC_SEND "xrc-send": Xrc Send,
    XRC_SEND_IMM "xrc-send-imm": Xrc Send ImmDt,
    XRC_SEND_INV "xrc-send-inv": Xrc Send Ieth,
    XRC_WRITE "xrc-write": Xrc Write,
    XRC_WRITE_IMM "xrc-write-imm": Xrc Write ImmDt,
    XRC_READ_RESPONSE "xrc-read-response": Xrc ReadResponse,
    DC_SEND "dc-send": Dc Send,
    DC_SEND_IMM "dc-send-imm": Dc Send ImmDt,
    DC_WRITE "dc-write": Dc Write,
    DC_WRITE_IMM "dc-write-imm": Dc Write ImmDt,
    DC_READ_RESPONSE "dc-read-response": Dc ReadResponse,
}

impl Message {
    /// The opcode of the packet at `position`. A UD message has only [`Position::Only`].
    pub fn opcode(self, position: Position) -> Option<Opcode> {
        let suffix = self.suffix.filter(|_| position.ends());
        Opcode::find_with(self.transport, self.operation, position, suffix)
    }

    /// The same message with ImmDt or IETH on its last packet, if there is such a one.
    #[cfg(feature = "std")]
    pub(crate) fn with_suffix(self, suffix: &'static Layout) -> Option<Self> {
        let message = Self { suffix: self.suffix.or(Some(suffix)), ..self };
        message.opcode(Position::Only).map(|_| message)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl Kind {
    /// Every kind; those of header files last.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (Opcode::all().filter(|opcode| *opcode != Opcode::IB_CNP).map(Self::Packet))
            .chain(DcOpcode::all().map(Self::Dc))
            .chain(MESSAGES.iter().copied())
            .chain(MadKind::all().map(Self::Mad))
            .chain([Self::Pfc, Self::Pause, Self::RawEthertype, Self::RawIpv6, Self::Raw])
            .chain(
                (0..=u8::MAX).map(Opcode).filter(|opcode| opcode.is_declared()).map(Self::Packet),
            )
    }

    /// The kind with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| same_name(kind.name(), name))
    }

    /// The name in the frame language; `unknown` for an opcode that has none.
    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Self::Packet(opcode) => {
                opcode.name().or_else(|| Some(opcode.declaration()?.0)).unwrap_or("unknown")
            }
            Self::Dc(opcode) => opcode.name().unwrap_or("unknown"),
            Self::Message(message) => message.name,
            Self::Mad(kind) => kind.name(),
            Self::Pfc => "pfc",
            Self::Pause => "pause",
            Self::RawEthertype => "raw-ethertype",
            Self::RawIpv6 => "raw-ipv6",
            Self::Raw => "raw",
        }
    }

    /// The transport; `None` for a CNP, an unknown opcode and a frame with no BTH.
    #[inline]
    pub fn transport(self) -> Option<Transport> {
        match self {
            Self::Packet(opcode) => opcode.transport(),
            Self::Dc(_) => Some(Transport::Dc),
            Self::Message(message) => Some(message.transport),
            Self::Mad(_) => Some(Transport::Ud),
            _ => None,
        }
    }

    /// The operation; `None` for an unknown opcode and a frame with no BTH.
    #[inline]
    pub fn operation(self) -> Option<Operation> {
        match self {
            Self::Packet(opcode) => opcode.operation(),
            Self::Dc(opcode) => opcode.operation(),
            Self::Message(message) => Some(message.operation),
            Self::Mad(_) => Some(Operation::Send),
            _ => None,
        }
    }

    /// The management headers that a frame of this kind can hold.
    #[cfg(feature = "std")]
    pub fn management_layouts(self) -> Vec<&'static Layout> {
        if let Self::Mad(kind) = self { kind.layouts() } else { Vec::new() }
    }

    /// Whether a frame of the kind `found` is one of these. A message kind covers each of its
    /// packets, and `ud-send-only` covers MADs.
    pub fn covers(self, found: Self) -> bool {
        use Position::{First, Last, Middle, Only};
        let is_part = |message: Message, opcode| {
            found.transport() == Some(message.transport)
                && found.operation() == Some(message.operation)
                && (message.suffix.is_none()
                    || [First, Middle, Last, Only]
                        .iter()
                        .any(|at| message.opcode(*at) == Some(opcode)))
        };
        match (self, found) {
            (Self::Message(message), Self::Packet(opcode)) => is_part(message, opcode),
            (Self::Message(message), Self::Dc(dc)) => is_part(message, dc.opcode()),
            (Self::Mad(kind), Self::Mad(found)) => kind.covers(found),
            (_, Self::Mad(_)) => self.covers(Opcode::UD_SEND_ONLY.into()),
            _ => self == found,
        }
    }
}

impl From<Opcode> for Kind {
    #[inline]
    fn from(opcode: Opcode) -> Self {
        Self::Packet(if opcode == Opcode::IB_CNP { Opcode::CNP } else { opcode })
    }
}

impl From<DcOpcode> for Kind {
    fn from(opcode: DcOpcode) -> Self {
        Self::Dc(opcode)
    }
}

impl From<MadKind> for Kind {
    fn from(kind: MadKind) -> Self {
        Self::Mad(kind)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
