//! HCAs as sysfs describes them. The routes stand on this, and `devices` stands on the routes.

mod sysfs;
mod types;

pub(crate) use sysfs::Sysfs;
pub use types::{Gid, Hca, HcaPort, Limits, LinkLayer, PortState};

use crate::{Error, ErrorKind};

/// One port of an HCA. The error lists what there is instead.
pub fn hca_port(device: &str, number: u8) -> Result<HcaPort, Error> {
    find_port(&Sysfs::system(), device, number)
}

/// The HCA port that carries a network interface's RDMA traffic.
pub fn hca_of(interface: &str) -> Option<HcaPort> {
    let mut ports = Sysfs::system().hcas().into_iter().flat_map(|hca| hca.ports);
    ports.find(|port| port.interfaces.iter().any(|name| name == interface))
}

fn find_port(sysfs: &Sysfs, device: &str, number: u8) -> Result<HcaPort, Error> {
    let names = sysfs.hca_names();
    if !names.iter().any(|name| name == device) {
        let fix = match names.as_slice() {
            [] => "this machine has none: load the card's driver, or name an Ethernet interface \
                   such as eth0"
                .to_owned(),
            names => format!("this machine has {}", names.join(", ")),
        };
        let cause = format!("there is no HCA named {}", device.escape_debug());
        return Err(Error::new(ErrorKind::NotFound, cause).with_fix(fix));
    }
    let ports = sysfs.hca(device).ports;
    let numbers: Vec<_> = ports.iter().map(|port| port.number.to_string()).collect();
    ports.into_iter().find(|port| port.number == number).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("{device} has no port {number}"))
            .with_fix(format!("its ports are: {}", numbers.join(", ")))
    })
}

#[cfg(test)]
mod tests;
