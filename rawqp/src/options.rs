//! How a port is opened.

use crate::connected::ConnectedOptions;
use crate::mad::MadOptions;
use crate::sniff::SniffOptions;
use crate::ud::UdOptions;

/// What a port is opened for. Start from one of the constructors and change fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Frames will be sent.
    pub send: bool,
    /// Frames will be received.
    pub receive: bool,
    /// Receive as a monitor: both directions, whatever their destination.
    pub monitor: bool,
    /// Receive all traffic, not only RoCE and flow control.
    pub all_traffic: bool,
    /// Receive each frame as a cable would have carried it, so that it can be sent on: checksums
    /// that the host left to a card are completed, and its oversized TCP and UDP segments are split.
    /// Only a plain interface sees frames that need this.
    pub complete_offloads: bool,
    /// Keep at most this many bytes of each received frame.
    pub snaplen: Option<u32>,
    /// The receive ring's size in bytes.
    pub ring_bytes: Option<usize>,
    /// Which transmit queue to use, when several threads each open the port.
    pub queue: u32,
    /// Settings of the `mad:` route.
    pub mad: MadOptions,
    /// Settings of the `ud:` route.
    pub ud: UdOptions,
    /// Settings of the `rc:` and `uc:` routes.
    pub connected: ConnectedOptions,
    /// Settings of the `sniff:` route.
    pub sniff: SniffOptions,
}

impl Options {
    /// Send only.
    pub fn sender() -> Self {
        Self { send: true, ..Self::default() }
    }

    /// Watch the traffic in both directions.
    pub fn monitor() -> Self {
        Self { receive: true, monitor: true, ..Self::default() }
    }

    /// Send, and receive each incoming frame without delay.
    pub fn endpoint() -> Self {
        Self { send: true, receive: true, ..Self::default() }
    }

    /// One side of a bridge: an endpoint that receives all incoming traffic, fit to be sent on.
    pub fn bridge() -> Self {
        Self { all_traffic: true, complete_offloads: true, ..Self::endpoint() }
    }
}
