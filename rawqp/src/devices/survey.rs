//! What a port supports, and which routes this user can open on it. Nothing is sent.

use std::fs::OpenOptions;

use ibraw_packets::Wire;
use ibraw_packets::headers::Transport;
use socket2::{Domain, Socket, Type};

use super::{Hca, HcaPort, Interface, Limits, LinkLayer, SIMULATOR};
use crate::hca::Sysfs;
use crate::verbs::{probe, sniff};
use crate::{Error, ErrorKind, PortName, ipath, socket};

/// What was found by trying an HCA's port.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The limits, or why libibverbs could not tell them.
    pub limits: Result<Limits, Error>,
    /// What the port supports.
    pub supports: Supports,
    /// The routes through the HCA. Its interfaces have more.
    pub routes: Vec<Availability>,
}

/// What a port supports. `None` means that it could not be tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Supports {
    /// Subnet management, on QP0.
    pub smi: bool,
    /// Subnet administration.
    pub sa: bool,
    /// InfiniBand's connection manager.
    pub cm: bool,
    /// Multicast to UD QPs.
    pub multicast: Option<bool>,
    /// RoCE v1.
    pub roce_v1: bool,
    /// RoCE v2.
    pub roce_v2: bool,
    /// Raw-Ethernet QPs.
    pub raw_packet: Option<bool>,
}

/// Whether a port can be opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Availability {
    /// The port.
    pub name: PortName,
    /// Why it cannot, if so.
    pub obstacle: Option<Error>,
    /// It can be opened only with
    /// [`SniffOptions::allow_firmware_command`](crate::sniff::SniffOptions::allow_firmware_command).
    pub needs_firmware_command: bool,
}

impl Availability {
    fn new(name: PortName, outcome: Result<(), Error>) -> Self {
        Self { name, obstacle: outcome.err(), needs_firmware_command: false }
    }
}

impl Hca {
    /// Tries each route on one of this HCA's ports.
    pub fn survey(&self, port: &HcaPort) -> Survey {
        let limits = has_verbs(port).and_then(|()| probe::limits(port));
        let [rc, uc, ud] = [Transport::Rc, Transport::Uc, Transport::Ud]
            .map(|transport| has_verbs(port).and_then(|()| probe::ordinary_qp(port, transport)));
        let sniff = has_verbs(port).and_then(|()| sniff::probe(port));
        let raw = probe::raw_qp(port);
        let native = port.link_layer == LinkLayer::InfiniBand;
        // iWARP and usNIC devices have GID tables too.
        let infiniband_transport = matches!(self.node_type.as_str(), "CA" | "switch" | "router");
        let speaks = |wire| infiniband_transport && port.gids_for(wire, None).next().is_some();
        let supports = Supports {
            smi: native && !self.virtual_function && !Sysfs::system().lacks_qp0(port),
            sa: native,
            cm: infiniband_transport,
            multicast: limits.as_ref().ok().map(|limits| limits.multicast_groups > 0),
            roce_v1: speaks(Wire::Roce1),
            roce_v2: speaks(Wire::Roce2),
            raw_packet: match raw.as_ref().map_err(Error::kind) {
                Ok(()) | Err(ErrorKind::Unreachable) => Some(true),
                Err(ErrorKind::Unsupported) => Some(false),
                Err(_) => None,
            },
        };
        let (device, number) = (|| self.name.clone(), port.number);
        let unit = ipath::unit_of(&self.name);
        let routes = vec![
            Availability::new(PortName::Raw { device: device(), port: number }, raw),
            Availability::new(PortName::Ud { device: device(), port: number }, ud),
            Availability::new(PortName::Mad { device: device(), port: number }, try_umad(port)),
            Availability::new(
                PortName::Ipath { unit: unit.unwrap_or(0), port: number },
                self.try_ipath(),
            ),
            Availability::new(PortName::Rc { device: device(), port: number }, rc),
            Availability::new(PortName::Uc { device: device(), port: number }, uc),
            Availability {
                needs_firmware_command: matches!(sniff, Ok(true)),
                ..Availability::new(
                    PortName::Sniff { device: device(), port: number },
                    sniff.map(drop),
                )
            },
        ];
        Survey { limits, supports, routes }
    }

    fn try_ipath(&self) -> Result<(), Error> {
        if self.driver != "qib" {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{} is no QLogic card", self.name),
            ));
        }
        ipath::open_device().map(drop)
    }
}

fn has_verbs(port: &HcaPort) -> Result<(), Error> {
    match port.driver.as_str() {
        SIMULATOR => Err(Error::new(ErrorKind::Unsupported, "a simulator carries only MADs")),
        _ => Ok(()),
    }
}

fn try_umad(port: &HcaPort) -> Result<(), Error> {
    if port.driver == SIMULATOR {
        return Ok(());
    }
    let Some(node) = Sysfs::system().umad_node(port) else {
        let cause = format!("{} has no umad device", port.label());
        return Err(
            Error::new(ErrorKind::NotFound, cause).with_fix("load the kernel module ib_umad")
        );
    };
    let path = format!("/dev/infiniband/{node}");
    OpenOptions::new().read(true).write(true).open(&path).map_err(|error| {
        Error::io(&path, &error).with_fix("run as root, or give your user access to it")
    })?;
    // SAFETY: libibumad runs nothing when it is loaded or unloaded.
    unsafe { libloading::Library::new("libibumad.so.3") }.map(drop).map_err(|error| {
        Error::new(ErrorKind::NotFound, format!("libibumad cannot be loaded: {error}"))
            .with_source(error)
            .with_fix("install rdma-core (on Debian: libibumad3)")
    })
}

impl Interface {
    /// Tries the packet socket and AF_XDP. Neither is bound, since binding may reset a card.
    pub fn routes(&self) -> Vec<Availability> {
        vec![
            Availability::new(
                PortName::Interface(self.name.clone()),
                self.try_socket(libc::AF_PACKET),
            ),
            Availability::new(PortName::Xdp(self.name.clone()), self.try_socket(libc::AF_XDP)),
        ]
    }

    fn try_socket(&self, family: libc::c_int) -> Result<(), Error> {
        let name = &self.name;
        if name.contains(char::REPLACEMENT_CHARACTER) {
            let cause = format!("the name of interface {} is not UTF-8", self.index);
            return Err(
                Error::new(ErrorKind::BadName, cause).with_fix("rename it with `ip link set`")
            );
        }
        socket::interface::Interface::named(name)?;
        let unreachable = |state| Error::new(ErrorKind::Unreachable, format!("{name} {state}"));
        if !self.up {
            return Err(unreachable("is down").with_fix(format!("`ip link set {name} up`")));
        }
        if !self.carrier {
            return Err(unreachable("has no carrier").with_fix("check the cable"));
        }
        Socket::new(Domain::from(family), Type::RAW, None).map(drop).map_err(|error| {
            let error = Error::io("socket", &error);
            match error.kind() {
                ErrorKind::Permission => error.with_fix("it needs CAP_NET_RAW"),
                _ => error.with_fix("this kernel was built without such sockets"),
            }
        })
    }
}
