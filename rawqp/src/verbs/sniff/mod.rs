//! `sniff:`, whole native frames from a ConnectX.
//!
//! The card copies each frame of a port, from its LRH on, into the receive buffers of a UD QP. A
//! ConnectX-3 is told to by a sniffer flow, and later cards by a firmware command.

mod firmware;
mod guardian;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use ibraw_packets::crc::{ICRC_SIZE, VCRC_SIZE, Verdict};
use ibraw_packets::headers::Lrh;
use ibraw_packets::{Batch, Link, Packet, Record};

use self::firmware::Mstflint;
use self::guardian::Guardian;
use super::qp::QueuePair;
use super::{abi, raw};
use crate::hca::{self, HcaPort, LinkLayer, Sysfs};
use crate::{Error, ErrorKind, Options, PollHandle, Port, PortInfo, PortName};

/// Whole pages, with room for the longest frame that an LRH can describe.
const FRAME_BYTES: usize = 8 << 10;
const DEFAULT_RING_BYTES: usize = 32 << 20;
/// Any would do: the card's copies are not checked against it.
const QKEY: u32 = 0x12345;
/// The first ConnectX-3 firmware whose sniffer works on InfiniBand.
const FIRST_FLOW_FIRMWARE: [u32; 3] = [2, 33, 1330];

/// How a card is told to copy its frames.
enum Method {
    Flow,
    Firmware { library: &'static Mstflint, pci_address: String },
}

struct SniffPort {
    info: PortInfo,
    /// Before the QP, so that the card is detached while the QP still exists.
    guardian: Option<Guardian>,
    qp: QueuePair,
    snaplen: usize,
}

pub(crate) fn open(device: &str, number: u8, options: &Options) -> Result<Box<dyn Port>, Error> {
    let port = hca::hca_port(device, number)?;
    let label = port.label();
    if options.send {
        return Err(only_receives(&port));
    }
    // The guardian is forked before any memory is registered, which a fork could unshare.
    let guardian = match method(&port)? {
        Method::Flow => None,
        Method::Firmware { pci_address, .. } if !options.sniff.allow_firmware_command => {
            let cause = format!(
                "sniff:{label} would lift the write protection in the configuration space of the card \
                 at {pci_address}, and send its firmware the vendor's sniffer command, as ibdump does. \
                 That has never run on a card from ibraw, and a card that stays attached can need a \
                 reboot. Nothing was written"
            );
            return Err(Error::new(ErrorKind::Refused, cause)
                .with_fix("add `SniffOptions::allow_firmware_command` to go ahead"));
        }
        Method::Firmware { library, pci_address } => {
            Some(Guardian::start(library, &pci_address, &port)?)
        }
    };
    let ring_bytes = options.ring_bytes.unwrap_or(DEFAULT_RING_BYTES);
    let (mut qp, stamped) =
        QueuePair::for_capture(&port, abi::QPT_UD, None, FRAME_BYTES, ring_bytes)?;
    let attr = abi::QpAttr { qkey: QKEY, ..Default::default() };
    qp.enter(abi::QPS_INIT, attr, abi::QP_PORT | abi::QP_PKEY_INDEX | abi::QP_QKEY)?;
    qp.fill()?;
    qp.enter(abi::QPS_RTR, attr, 0)?;
    qp.watch_arrivals()?;

    let name = PortName::Sniff { device: device.to_owned(), port: number };
    let mut info = PortInfo::new(name.to_string(), Link::INFINIBAND);
    let times = if stamped { "the card's" } else { "the host's, as the card offers none" };
    info.notes.push(format!(
        "sniffing {label} into a ring of {} frames: timestamps are {times}; drops are unknown, \
         since the card does not count them",
        qp.receive_depth()
    ));
    if guardian.is_none() {
        qp.sniff().map_err(|error| no_flow(&port, &error))?;
    }
    let snaplen = options.snaplen.map_or(usize::MAX, |bytes| bytes as usize);
    // From here on the fields' order holds, also if attaching fails halfway.
    let mut opened = SniffPort { info, guardian, qp, snaplen };
    if let Some(guardian) = &mut opened.guardian {
        // SAFETY: the context is open, and keeps this descriptor open with it.
        let verbs = unsafe { BorrowedFd::borrow_raw((*opened.qp.device.context()).cmd_fd) };
        guardian.attach(opened.qp.number(), verbs)?;
        opened.info.notes.push(guardian.description());
    }
    Ok(Box::new(opened))
}

/// Whether this user can sniff on the port, and if so whether that takes the firmware command. The
/// card is not touched.
pub(crate) fn probe(port: &HcaPort) -> Result<bool, Error> {
    let method = method(port)?;
    super::device::Device::open(port)?;
    Ok(matches!(method, Method::Firmware { .. }))
}

fn method(port: &HcaPort) -> Result<Method, Error> {
    let (label, sysfs) = (port.label(), Sysfs::system());
    let unsupported =
        |cause: String, fix: String| Err(Error::new(ErrorKind::Unsupported, cause).with_fix(fix));
    if port.link_layer == LinkLayer::Ethernet {
        let route = match port.interfaces.first() {
            Some(interface) if port.is_software() => interface.clone(),
            _ => format!("raw:{label}"),
        };
        let cause = format!("{label} is an Ethernet port, and sniff: is for native InfiniBand");
        return unsupported(cause, format!("the route `{route}` captures its RoCE"));
    }
    if !matches!(port.driver.as_str(), "mlx4" | "mlx5") {
        return unsupported(format!("{label} is no ConnectX"), partial_routes(port));
    }
    let hca = sysfs.hca(&port.device);
    let pci_address = sysfs.pci_address(&port.device);
    if hca.virtual_function || (port.driver == "mlx5" && pci_address.is_none()) {
        let cause = format!("{label} is a virtual function or a sub-function, which cannot sniff");
        let fix = format!("capture on the host's physical function; {}", partial_routes(port));
        return unsupported(cause, fix);
    }
    let Some(pci_address) = pci_address.filter(|_| port.driver == "mlx5") else {
        let firmware = hca.firmware.unwrap_or_default();
        let version: Result<Vec<u32>, _> = firmware.split('.').map(str::parse).collect();
        if version.is_ok_and(|version| version[..] < FIRST_FLOW_FIRMWARE[..]) {
            let cause = format!("the firmware {firmware} of {label} cannot sniff InfiniBand");
            return unsupported(cause, "update it to 2.33.5000 or later".to_owned());
        }
        return Ok(Method::Flow);
    };
    // SAFETY: it takes no arguments.
    if unsafe { libc::geteuid() } != 0 {
        let cause =
            format!("sniff:{label} needs root, since mstflint opens a card for nobody else");
        return Err(Error::new(ErrorKind::Permission, cause)
            .with_source(std::io::Error::from_raw_os_error(libc::EPERM))
            .with_fix(format!("run it with sudo; {}", partial_routes(port))));
    }
    let library = Mstflint::get().map_err(|error| {
        let fix = format!("{}; {}", error.fix().unwrap_or_default(), partial_routes(port));
        error.with_fix(fix)
    })?;
    Ok(Method::Firmware { library, pci_address })
}

/// Words that name what can be received on a port that cannot sniff.
fn partial_routes(port: &HcaPort) -> String {
    let label = port.label();
    format!(
        "without sniffing, the route `ud:{label}` receives datagrams, and the route `mad:{label}` MADs"
    )
}

fn no_flow(port: &HcaPort, error: &std::io::Error) -> Error {
    let error = raw::no_sniffer(port, error);
    let fix = match error.kind() {
        ErrorKind::Permission => "a sniffer flow needs CAP_NET_RAW: run as root".to_owned(),
        _ => format!("{}, and with SR-IOV off", error.fix().unwrap_or_default()),
    };
    error.with_fix(format!("{fix}; {}", partial_routes(port)))
}

fn only_receives(port: &HcaPort) -> Error {
    let label = port.label();
    Error::new(ErrorKind::Unsupported, format!("sniff:{label} only receives")).with_fix(format!(
        "the route `rc:{label}` sends requests, the route `ud:{label}` datagrams, and the route \
         `mad:{label}` MADs"
    ))
}

/// Marks as unrecorded the CRCs that the card did not deliver, so that nothing judges other bytes in
/// their place. Returns what to tell the user if there are such.
fn mark_missing_crcs(record: &mut Record<'_>, port: &HcaPort) -> Option<&'static str> {
    let lrh = Lrh::view(record.bytes)?;
    // The length field counts the words from the LRH through the ICRC.
    let through_icrc = usize::from(lrh.pkt_len()) * 4;
    let own_lid = lrh.slid() >> port.lmc == port.lid >> port.lmc;
    let note = match record.bytes.len() {
        len if len == through_icrc => "the card delivers frames without their VCRC",
        len if len + ICRC_SIZE == through_icrc => "the card delivers frames without their CRCs",
        _ => "",
    };
    if !note.is_empty() {
        record.orig_len = (through_icrc + VCRC_SIZE) as u32;
    }
    // The card seals its own frames itself, so wrong CRCs on one mean that it was copied before that.
    if own_lid || lrh.slid() == Lrh::PERMISSIVE_LID {
        let packet = Packet::new(*record);
        let unsealed = match (packet.icrc(), packet.vcrc()) {
            (Some(Verdict::Bad), Some(Verdict::Ok)) => None,
            (Some(Verdict::Bad), _) => Some(through_icrc.saturating_sub(ICRC_SIZE)),
            (_, Some(Verdict::Bad)) => Some(through_icrc),
            _ => None,
        };
        if let Some(kept) = unsealed.and_then(|len| record.bytes.get(..len)) {
            (record.bytes, record.orig_len) = (kept, (through_icrc + VCRC_SIZE) as u32);
            return Some("the card copies its outgoing frames before it has computed their CRCs");
        }
    }
    Some(note).filter(|note| !note.is_empty())
}

impl Port for SniffPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn send(&mut self, _: &Batch) -> Result<(), Error> {
        Err(only_receives(&self.qp.device.port))
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        let Self { info, qp, snaplen, .. } = self;
        qp.receive(wait, &mut |port, _, bytes, time| {
            let mut record = Record::new(Link::INFINIBAND, bytes).at(time);
            if let Some(cause) = mark_missing_crcs(&mut record, port)
                && !info.notes.iter().any(|note| note.starts_with(cause))
            {
                info.notes
                    .push(format!("{cause}: those are left unchecked, as in a snapped frame"));
            }
            record.bytes = &record.bytes[..record.bytes.len().min(*snaplen)];
            deliver(record);
        })
    }

    fn poll_handle(&self) -> Option<PollHandle<'_>> {
        self.qp.poll_handle()
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        let detached = self.guardian.as_mut().map_or(Ok(()), Guardian::detach);
        self.qp.stop_steering();
        let count = self.receive(Duration::ZERO, deliver);
        detached.and(count)
    }
}
