//! This machine's HCAs and interfaces, and what their ports can do.
//!
//! HCAs are read from sysfs, which needs neither rdma-core nor a privilege; only [`Hca::survey`]
//! tries libibverbs. As there, `$SYSFS_PATH` takes the place of `/sys` when it is set.

mod interface;
mod survey;

pub use interface::{Interface, interfaces};
pub use survey::{Availability, Supports, Survey};

use crate::hca::Sysfs;
pub use crate::hca::{Gid, Hca, HcaPort, Limits, LinkLayer, PortState, hca_of, hca_port};
use crate::mad::discovery::simulated_ports;

/// The driver of an HCA that only libibumad knows, as under ibsim.
const SIMULATOR: &str = "simulator";

/// Every HCA, in order of name; where there is none, those of a fabric simulator.
pub fn hcas() -> Vec<Hca> {
    let hcas = Sysfs::system().hcas();
    if hcas.is_empty() { simulated_ports().into_iter().map(simulated).collect() } else { hcas }
}

fn simulated(port: HcaPort) -> Hca {
    Hca {
        name: port.device.clone(),
        driver: SIMULATOR.to_owned(),
        node_type: if port.number == 0 { "switch" } else { "CA" }.to_owned(),
        ports: vec![HcaPort { driver: SIMULATOR.to_owned(), ..port }],
        ..Hca::default()
    }
}
