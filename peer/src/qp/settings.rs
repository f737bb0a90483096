//! The attributes of a QP.

use std::net::IpAddr;
use std::time::Duration;

use ibraw_packets::headers::{PSN_MASK, Transport};
use ibraw_packets::mad::GSI_QP;

use crate::limits::{MAX_ECHO_BYTES, MAX_MESSAGE_BYTES, MAX_WINDOW};
use crate::units::{self, MAX_QPN, MAX_RETRIES, MAX_TIMER_CODE};
use crate::{Access, Error, Path};

/// The attributes of a QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QpSettings {
    /// RC, UC or UD.
    pub transport: Transport,
    /// The QP's own number.
    pub qpn: u32,
    /// The peer's QP number; for a UD QP, where its own datagrams go unless they say otherwise.
    pub remote_qpn: u32,
    /// The only sender that is heard. If unset, an RC or UC QP keeps to the first.
    pub remote_ip: Option<IpAddr>,
    /// The PSN of the peer's first request.
    pub expected_psn: u32,
    /// The PSN of the first own request or echo.
    pub send_psn: u32,
    /// The path MTU, in bytes of payload.
    pub mtu: u16,
    /// The partition.
    pub pkey: u16,
    /// The Q_Key of a UD QP.
    pub qkey: u32,
    /// Whether each SEND is sent back.
    pub echo: bool,
    /// How many receives are posted, once; `None` for as many as it takes.
    pub receives: Option<u32>,
    /// Bytes in each receive buffer.
    pub receive_size: u32,
    /// The operations that the QP accepts at all. Another is an invalid request.
    pub access: Access,
    /// The timer code in its RNR NAKs.
    pub rnr_timer: u8,
    /// How long an own request waits for its response; `None` for ever.
    pub ack_timeout: Option<Duration>,
    /// How often an own request is sent again with no progress.
    pub retries: u8,
    /// The same after RNR NAKs; 7 means no limit.
    pub rnr_retries: u8,
    /// The own packets that may be in flight. A READ counts with its responses, and may pass it.
    pub window: u32,
    /// The own READs and atomics that may be in flight.
    pub outstanding_reads: u8,
    /// How it answers a request for the rest of a READ.
    pub resumed_read: ResumedRead,
    /// Whether incoming SENDs and immediate data become completions, unless they are echoed.
    pub(crate) reports_messages: bool,
    /// Whether a WRITE's immediate data comes back too, in an empty SEND.
    pub(crate) echo_write_immediates: bool,
}

/// How the response to the rest of a READ starts. Requesters differ in what they accept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResumedRead {
    /// With First or Only, as a new response.
    #[default]
    First,
    /// With Middle or Last, as the packets that were lost.
    Middle,
}

impl Default for QpSettings {
    fn default() -> Self {
        Self {
            transport: Transport::Rc,
            qpn: 2,
            remote_qpn: 2,
            remote_ip: None,
            expected_psn: 0,
            send_psn: 0,
            mtu: 1024,
            pkey: Path::DEFAULT_PKEY,
            qkey: 0x1111_1111,
            echo: false,
            receives: None,
            receive_size: MAX_MESSAGE_BYTES,
            access: Access::ALL,
            rnr_timer: 12,
            ack_timeout: Some(Duration::from_millis(500)),
            retries: MAX_RETRIES,
            rnr_retries: MAX_RETRIES,
            window: 64,
            outstanding_reads: 8,
            resumed_read: ResumedRead::First,
            reports_messages: false,
            echo_write_immediates: false,
        }
    }
}

impl QpSettings {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if !matches!(self.transport, Transport::Rc | Transport::Uc | Transport::Ud) {
            return Err(Error::new("a QP's transport is RC, UC or UD"));
        }
        if self.qpn <= GSI_QP {
            return Err(Error::new("QP 0 and QP 1 belong to management: use a number from 2 on"));
        }
        Error::at_most("the QP number", self.qpn, MAX_QPN)?;
        Error::at_most("the peer's QP number", self.remote_qpn, MAX_QPN)?;
        Error::at_most("the expected PSN", self.expected_psn, PSN_MASK)?;
        Error::at_most("the send PSN", self.send_psn, PSN_MASK)?;
        Error::at_most("the RNR timer code", self.rnr_timer, MAX_TIMER_CODE.into())?;
        Error::at_most("the retry count", self.retries, MAX_RETRIES.into())?;
        Error::at_most("the RNR retry count", self.rnr_retries, MAX_RETRIES.into())?;
        Error::at_most("the window", self.window, MAX_WINDOW)?;
        if self.window == 0 {
            return Err(Error::new("the window must be at least one packet"));
        }
        units::mtu_code(self.mtu).map(drop)
    }

    /// Bytes in the longest SEND that the QP takes.
    pub(super) fn longest_send(&self) -> usize {
        let limit = if self.keeps_sends() { MAX_ECHO_BYTES } else { MAX_MESSAGE_BYTES };
        self.receive_size.min(limit) as usize
    }

    /// Whether the bytes of a SEND are needed once it has arrived.
    pub(super) fn keeps_sends(&self) -> bool {
        self.echo || self.reports_messages
    }

    /// The same for the immediate data of a WRITE.
    pub(super) fn keeps_write_immediates(&self) -> bool {
        if self.echo { self.echo_write_immediates } else { self.reports_messages }
    }
}
