//! Builds frames from a kind and field values.
//!
//! A field gets its default, then what the kind implies, then the user's value. Checksums and CRCs
//! come last, so that a frame with one wrong field is right in every other.

mod describe;
mod error;
mod freedom;
mod links;
mod payload;
mod plain;
mod plan;
pub(crate) mod seal;
mod stack;
mod storage;
mod tunnel;
mod value;
mod verify;
mod write;

use core::net::IpAddr;

pub use error::BuildError;
pub use payload::{MAX_MESSAGE_BYTES, Payload, PayloadSource};
pub use plain::PlainRoce;
pub(crate) use plan::Plan;
pub use seal::Crc;
pub use stack::MAX_VLANS;
pub use tunnel::Inner;
pub(crate) use tunnel::TunnelSettings;
pub(crate) use value::Assignment;
pub use value::{Assignable, Value};
pub use verify::reseal;
pub(crate) use write::Outline;

use crate::headers::{Ipv4, Ipv6};
use crate::layout::{FieldPath, Key, Layout};
use crate::{Batch, Kind, Link, Route, RouteQuery, Timestamp, Wire};

/// The payload sizes that InfiniBand splits messages at.
pub const MTUS: [usize; 5] = [256, 512, 1024, 2048, 4096];

/// The longest frame that is built, which is the longest that capture files hold.
pub const MAX_FRAME_BYTES: usize = 256 * 1024;

/// A frame or a message to be built. It is valid in all that is left unset.
///
/// ```
/// use ibraw_packets::headers::{Bth, Opcode, Reth};
/// use ibraw_packets::{Batch, Frame, Kind, Packet};
///
/// let data = vec![7; 2500];
/// let mut frames = Batch::new();
/// Frame::new(Kind::RC_WRITE)
///     .destination_ip([10, 0, 0, 2])
///     .set(Bth::DEST_QP, 0x11)
///     .set(Bth::PSN, 100)
///     .set(Reth::VA, 0x1000)
///     .set(Reth::RKEY, 0x22)
///     .payload(&data)
///     .build(&mut frames)?;
///
/// let last = Packet::new(frames.get(2).unwrap());
/// assert_eq!(last.get(Bth::OPCODE), Some(Opcode::RC_WRITE_LAST));
/// assert_eq!(last.get(Bth::PSN), Some(102));
/// assert_eq!(last.payload().len(), 2500 - 2 * 1024);
/// # Ok::<(), ibraw_packets::BuildError>(())
/// ```
///
/// It prints as the line of the frame language that rebuilds it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Frame<'a> {
    pub(crate) kind: Kind,
    pub(crate) wire: Option<Wire>,
    pub(crate) mtu: Option<usize>,
    pub(crate) values: Vec<Assignment>,
    pub(crate) payload: Option<Payload<'a>>,
    pub(crate) padding: Option<Vec<u8>>,
    pub(crate) ip_options: Vec<u8>,
    pub(crate) tunnel: TunnelSettings,
    pub(crate) icrc: Option<Crc<u32>>,
    pub(crate) vcrc: Option<Crc<u16>>,
    pub(crate) damage: Damage,
    pub(crate) link: Option<Link>,
    pub(crate) trailer: Vec<u8>,
    pub(crate) fcs: Option<Crc<u32>>,
    pub(crate) preamble: bool,
    pub(crate) orig_len: Option<u32>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) route: Route,
}

/// What is done to a frame after its CRCs are sealed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Damage {
    /// Byte offsets, each with a bit from 0, the least significant.
    pub(crate) flips: Vec<(usize, u8)>,
    pub(crate) truncate: Option<usize>,
}

impl Damage {
    #[inline]
    pub(crate) fn apply(&self, frame: &mut Vec<u8>) -> Result<(), BuildError> {
        let len = frame.len();
        for (byte, bit) in &self.flips {
            let (Some(place), Some(mask)) = (frame.get_mut(*byte), 1u8.checked_shl((*bit).into()))
            else {
                return Err(BuildError::new(format!("the frame has no bit {byte}.{bit} to flip"))
                    .help(format!("it has {len} bytes, counted from 0, with bits 0 to 7"))
                    .about("flip"));
            };
            *place ^= mask;
        }
        match self.truncate {
            Some(keep) if keep > len => Err(BuildError::new(format!(
                "the frame has {len} bytes, so it cannot be cut to {keep}"
            ))
            .help("`trailer` adds bytes")
            .about("truncate")),
            keep => {
                frame.truncate(keep.unwrap_or(len));
                Ok(())
            }
        }
    }
}

impl<'a> Frame<'a> {
    /// A frame of a [`Kind`], an [`Opcode`](crate::headers::Opcode) or a
    /// [`MadKind`](crate::mad::MadKind).
    pub fn new(kind: impl Into<Kind>) -> Self {
        Self {
            kind: kind.into(),
            wire: None,
            mtu: None,
            values: Vec::new(),
            payload: None,
            padding: None,
            ip_options: Vec::new(),
            tunnel: TunnelSettings::default(),
            icrc: None,
            vcrc: None,
            damage: Damage::default(),
            link: None,
            trailer: Vec::new(),
            fcs: None,
            preamble: false,
            orig_len: None,
            time: None,
            route: Route::default(),
        }
    }

    /// Chooses the wire. Otherwise an LRH field or an SMP means native InfiniBand, a GRH field
    /// RoCE v1, and anything else RoCE v2.
    pub fn wire(mut self, wire: Wire) -> Self {
        self.wire = Some(wire);
        self
    }

    /// Sets a field. A derived field keeps this value, right or wrong. A value that does not fit
    /// is an error when the frame is built.
    pub fn set<T: Assignable>(self, key: Key<T>, value: T::Value<'_>) -> Self {
        self.set_value(key.path(), T::into_value(value))
    }

    /// Sets a field that was looked up by name.
    pub fn set_value(mut self, field: FieldPath, value: Value) -> Self {
        self.assign(Assignment { path: field, value });
        self
    }

    /// Sets `ip.src`, and with it the IP version.
    pub fn source_ip(self, address: impl Into<IpAddr>) -> Self {
        match address.into() {
            IpAddr::V4(address) => self.set(Ipv4::SRC, address),
            IpAddr::V6(address) => self.set(Ipv6::SRC, address),
        }
    }

    /// Sets `ip.dst`, and with it the IP version.
    pub fn destination_ip(self, address: impl Into<IpAddr>) -> Self {
        match address.into() {
            IpAddr::V4(address) => self.set(Ipv4::DST, address),
            IpAddr::V6(address) => self.set(Ipv6::DST, address),
        }
    }

    /// The payload bytes in each packet of a message: one of [`MTUS`], 1024 unless set.
    pub fn mtu(mut self, mtu: usize) -> Self {
        self.mtu = Some(mtu);
        self
    }

    /// Sets the payload: a byte slice, a `Vec<u8>` or any [`Payload`].
    pub fn payload(mut self, payload: impl Into<Payload<'a>>) -> Self {
        self.payload = Some(payload.into());
        self
    }

    /// Puts these bytes after the payload, in place of the zeros that fill its last word.
    pub fn padding(mut self, bytes: &[u8]) -> Self {
        self.padding = Some(bytes.to_vec());
        self
    }

    /// Puts IPv4 options or IPv6 extension headers after the IP header.
    pub fn ip_options(mut self, bytes: &[u8]) -> Self {
        self.ip_options = bytes.to_vec();
        self
    }

    /// Chooses what a tunnel carries. Unless set, that is IP in SRv6 and MPLS, and Ethernet in the
    /// others. [`Inner::Ip`] with no tunnel header's field set gives IP-in-IP.
    pub fn inner(mut self, inner: Inner) -> Self {
        self.tunnel.inner = Some(inner);
        self
    }

    /// Puts IPv4 options or IPv6 extension headers after a tunnel's outer IP header.
    pub fn outer_ip_options(mut self, bytes: &[u8]) -> Self {
        self.tunnel.ip_options = bytes.to_vec();
        self
    }

    /// Puts TLVs at the end of an SRH or, if there is none, options after a Geneve header.
    pub fn tunnel_options(mut self, bytes: &[u8]) -> Self {
        self.tunnel.options = bytes.to_vec();
        self
    }

    /// Chooses the ICRC.
    pub fn icrc(mut self, icrc: Crc<u32>) -> Self {
        self.icrc = Some(icrc);
        self
    }

    /// Chooses a native frame's VCRC.
    pub fn vcrc(mut self, vcrc: Crc<u16>) -> Self {
        self.vcrc = Some(vcrc);
        self
    }

    /// Inverts a bit after the CRCs are sealed. Bit 0 is the byte's least significant.
    pub fn flip(mut self, byte: usize, bit: u8) -> Self {
        self.damage.flips.push((byte, bit));
        self
    }

    /// Cuts the frame to `len` bytes after the CRCs are sealed.
    pub fn truncate(mut self, len: usize) -> Self {
        self.damage.truncate = Some(len);
        self
    }

    /// Chooses the link type, as a recording on `any` or on a tunnel interface would have it.
    pub fn link(mut self, link: Link) -> Self {
        self.link = Some(link);
        self
    }

    /// Puts bytes after the packet, as Ethernet's padding and FCS are.
    pub fn trailer(mut self, bytes: &[u8]) -> Self {
        self.trailer = bytes.to_vec();
        self
    }

    /// Ends the frame as a MAC does: pads it to Ethernet's minimum, and appends an FCS. The FCS
    /// covers the frame as [`Self::flip`] and [`Self::truncate`] left it, and a truncated frame is
    /// not padded.
    pub fn fcs(mut self, fcs: Crc<u32>) -> Self {
        self.fcs = Some(fcs);
        self
    }

    /// Puts Ethernet's preamble and start delimiter before the frame, as GMII and XGMII carry them.
    pub fn preamble(mut self, preamble: bool) -> Self {
        self.preamble = preamble;
        self
    }

    /// Records the frame as snapped from one of `len` bytes.
    pub fn orig_len(mut self, len: u32) -> Self {
        self.orig_len = Some(len);
        self
    }

    /// Sets the records' time.
    pub fn time(mut self, time: Timestamp) -> Self {
        self.time = Some(time);
        self
    }

    /// Takes the addresses that are not set from a port's answer to [`Frame::route_query`].
    pub fn route(mut self, route: Route) -> Self {
        self.route = route;
        self
    }

    /// What to ask a port, so that it supplies the addresses that are not set.
    pub fn route_query(&self) -> Result<RouteQuery, BuildError> {
        Ok(Plan::new(self)?.route_query())
    }

    /// The headers of the frame, or of any packet of the message, before a MAD's own.
    pub fn layouts(&self) -> Result<Vec<&'static Layout>, BuildError> {
        Ok(Plan::new(self)?.layouts().collect())
    }

    /// Appends the frame, or each packet of the message, to `batch`, and returns how many.
    pub fn build(&self, batch: &mut Batch) -> Result<usize, BuildError> {
        let plan = Plan::new(self)?;
        let mut bytes = Vec::new();
        for packet in 0..plan.packets {
            batch.push(plan.write(self, packet, &mut bytes)?);
        }
        Ok(plan.packets as usize)
    }

    /// The bytes of a frame that is one packet.
    pub fn to_vec(&self) -> Result<Vec<u8>, BuildError> {
        let plan = Plan::new(self)?;
        if plan.packets > 1 {
            return Err(BuildError::new(format!("this {} is {} packets", self.kind, plan.packets))
                .help("build it into a Batch"));
        }
        let mut bytes = Vec::new();
        plan.write(self, 0, &mut bytes)?;
        Ok(bytes)
    }

    /// Writes a frame that is one packet to the start of `buffer`, and returns its length.
    pub fn write_to(&self, buffer: &mut [u8]) -> Result<usize, BuildError> {
        let bytes = self.to_vec()?;
        let room = buffer.len();
        let place = buffer.get_mut(..bytes.len()).ok_or_else(|| {
            BuildError::new(format!("the frame has {} bytes, and the buffer {room}", bytes.len()))
        })?;
        place.copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    /// A field's last value counts.
    pub(crate) fn assign(&mut self, assignment: Assignment) {
        if let Some(index) = self.values.iter().position(|earlier| earlier.path == assignment.path)
        {
            if assignment.path.layout().is_storage() {
                // The order of the fields can be the order of the headers.
                return self.values[index] = assignment;
            }
            self.values.remove(index);
        }
        self.values.push(assignment);
    }
}
