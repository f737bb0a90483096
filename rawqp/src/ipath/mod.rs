//! `ipath:`, the diagnostic packet device of QLogic's `qib` driver.

mod request;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use ibraw_packets::{Batch, Link, Record, Route, RouteQuery};

use crate::hca::{self, HcaPort, PortState};
use crate::verbs::datagram;
use crate::{Controls, Error, ErrorKind, Options, Port, PortInfo, PortName};
use request::{Request, Target};

const DEVICE: &str = "/dev/ipath_diagpkt";
/// How long to retry while the card has no free send buffer.
const BUSY_LIMIT: Duration = Duration::from_secs(10);
const BUSY_NAP: Duration = Duration::from_micros(50);
/// The chips before this one have one port and one data VL.
const CHIP_7322: u16 = 0x7322;

struct IpathPort {
    info: PortInfo,
    device: File,
    target: Target,
    /// The same port as the RDMA stack sees it, unless the card was renamed.
    hca_port: Option<HcaPort>,
}

pub(crate) fn open(unit: u16, port: u8, options: &Options) -> Result<Box<dyn Port>, Error> {
    let mut info = PortInfo::new(PortName::Ipath { unit, port }.to_string(), Link::INFINIBAND);
    if options.receive {
        return Err(send_only(&info));
    }
    if !(1..=2).contains(&port) {
        let cause = format!("{}: a QLogic card has port 1, and at most a port 2", info.name);
        return Err(Error::new(ErrorKind::NotFound, cause));
    }
    let device = open_device()?;
    let hca = hca::Sysfs::system().hcas().into_iter().find(|hca| unit_of(&hca.name) == Some(unit));
    let old_chip = hca.as_ref().and_then(|hca| hca.part).is_some_and(|part| part != CHIP_7322);
    let hca_port = hca.map(|hca| hca::hca_port(&hca.name, port)).transpose()?;
    if hca_port.as_ref().is_some_and(|port| port.state == PortState::Down) {
        let cause = format!("{}: the link is down", info.name);
        return Err(Error::new(ErrorKind::Unreachable, cause).with_fix("check the cable"));
    }
    info.controls = Controls::Partial(why_not);
    let target = Target { unit, port, last_data_vl: if old_chip { 0 } else { 7 } };
    Ok(Box::new(IpathPort { info, device, target, hca_port }))
}

/// The number that the driver knows a card by, which is in the name that it gave it.
pub(crate) fn unit_of(hca: &str) -> Option<u16> {
    hca.strip_prefix("qib")?.parse().ok()
}

pub(crate) fn open_device() -> Result<File, Error> {
    OpenOptions::new().write(true).open(DEVICE).map_err(|error| {
        let fix = match error.kind() {
            io::ErrorKind::PermissionDenied => "run as root",
            _ => {
                "ipath: needs a QLogic InfiniPath or TrueScale card and the ib_qib driver, which \
                 Linux has up to 6.16 (hfi1 has no such device); on other cards use ud: or mad:"
            }
        };
        Error::io(DEVICE, &error).with_fix(fix)
    })
}

fn why_not(field: &str, _: Link) -> Option<String> {
    matches!(field, "icrc" | "vcrc" | "flip" | "truncate" | "trailer")
        .then(|| request::CRC_RULE.to_owned())
}

fn send_only(info: &PortInfo) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{} only sends", info.name))
        .with_fix("ud: receives datagrams, and mad: management datagrams")
}

impl IpathPort {
    fn write(&mut self, request: &Request<'_>) -> Result<(), Error> {
        let mut busy_since = None;
        loop {
            let Err(error) = self.device.write_all(&request.to_bytes()) else { return Ok(()) };
            let busy = error.kind() == io::ErrorKind::ResourceBusy;
            if !busy || busy_since.get_or_insert_with(Instant::now).elapsed() > BUSY_LIMIT {
                return Err(self.failure(&error));
            }
            thread::sleep(BUSY_NAP);
        }
    }

    fn failure(&self, error: &io::Error) -> Error {
        let fix = match error.raw_os_error() {
            Some(libc::ENODEV) => "there is no such unit, or it is frozen: see `ibraw devices`",
            Some(libc::EINVAL) => "the card lacks that port, or the frame is over the port's MTU",
            Some(libc::EBUSY) => "no send buffer came free: the link is down or has no credits",
            _ => "the kernel's log may say more",
        };
        Error::io(format_args!("{}: writing to {DEVICE}", self.info.name), error).with_fix(fix)
    }
}

impl Port for IpathPort {
    fn info(&self) -> &PortInfo {
        &self.info
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        frames.iter().try_for_each(|record| {
            let request = Request::new(self.target, record).map_err(|cause| {
                Error::new(ErrorKind::Refused, format!("{}: {cause}", self.info.name))
            })?;
            self.write(&request)
        })
    }

    fn receive(&mut self, _: Duration, _: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        Err(send_only(&self.info))
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        self.hca_port.as_ref().map_or(Ok(Route::default()), |port| datagram::route(port, query))
    }
}
