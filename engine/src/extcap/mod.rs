//! Appearing in Wireshark's list of interfaces, through its external-capture protocol.
//!
//! Wireshark runs each program in its `extcap` folder to ask for interfaces, and again to capture.

mod launcher;

use std::fs::File;
use std::path::Path;

use ibraw_packets::{Filter, Link};
use ibraw_rawqp::devices::{self, Availability, Interface};
use ibraw_rawqp::{ErrorKind, Options, PortName};

pub use self::launcher::{folders, install, uninstall};
use crate::capture::Capture;
use crate::{Error, Event, Job, Recorder, Result};

/// Keeps our names apart from Wireshark's own for the same interfaces.
const PREFIX: &str = "ibraw:";

/// The routes that have an option, and the option in Wireshark's words. A plain interface is `eth`.
const OPTIONS: &[(&str, &str)] = &[
    ("eth raw", "{call=--all}{display=All traffic, not only RoCE, PFC and PAUSE}{type=boolflag}"),
    ("eth raw sniff ud mad", "{call=--snaplen}{display=Bytes kept of each frame}{type=string}"),
    ("eth raw sniff ud", "{call=--ring-size}{display=Ring size, such as 64M}{type=string}"),
    (
        "sniff",
        "{call=--allow-firmware-command}{display=Allow the firmware command}{type=boolflag}\
         {tooltip=From ConnectX-4 on, capturing writes to the card's configuration space}",
    ),
    ("ud", "{call=--ud-qkey}{display=Q_Key}{type=string}"),
    ("ud", "{call=--ud-pkey}{display=P_Key}{type=string}"),
    ("ud", "{call=--ud-join}{display=Multicast group: an address, or MGID,MLID}{type=string}"),
    ("mad", "{call=--class}{display=Classes, such as sa,0x31}{type=string}{required=true}"),
    ("mad", "{call=--method}{display=Methods, such as trap,report}{type=string}"),
    ("mad", "{call=--oui}{display=Vendor of the classes 0x30 to 0x4f}{type=string}"),
];

/// The answer to Wireshark's question for interfaces: every port that receives. One that only lacks
/// a privilege or a link is listed too, so that capturing on it says so.
pub fn interfaces() -> String {
    let hcas = devices::hcas();
    let of_hcas =
        hcas.iter().flat_map(|hca| hca.ports.iter().flat_map(|port| hca.survey(port).routes));
    let routes =
        devices::interfaces().iter().flat_map(Interface::routes).chain(of_hcas).collect::<Vec<_>>();
    let could_work = |route: &Availability| {
        let kind = route.obstacle.as_ref().map(ibraw_rawqp::Error::kind);
        matches!(kind, None | Some(ErrorKind::Permission | ErrorKind::Unreachable))
    };
    let names = routes.into_iter().filter(could_work).map(|route| route.name);
    let mut text = format!("extcap {{version={}}}\n", env!("CARGO_PKG_VERSION"));
    for name in names.chain([PortName::Interface("any".to_owned())]) {
        let what = match name {
            PortName::Interface(_) => "RoCE that the kernel sees",
            PortName::Raw { .. } => "RoCE that the card handles",
            PortName::Sniff { .. } => "Native InfiniBand",
            PortName::Ud { .. } => "Datagrams to a UD QP",
            PortName::Mad { .. } => "MADs to this port",
            _ => continue,
        };
        // The protocol has no way to quote.
        if !name.to_string().contains(|letter: char| letter.is_control() || "{}".contains(letter)) {
            text += &format!("interface {{value={PREFIX}{name}}}{{display={what}, {name}}}\n");
        }
    }
    text
}

/// The port behind one of the names in [`interfaces`].
pub fn port(interface: &str) -> Result<PortName, ibraw_rawqp::Error> {
    interface.strip_prefix(PREFIX).unwrap_or(interface).parse()
}

/// The answer to Wireshark's question for a port's link type.
pub fn link_types(name: &PortName) -> &'static str {
    let port = name.hca().and_then(|(device, number)| devices::hca_port(device, number).ok());
    match port.map(|port| port.link_layer.link()) {
        Some(Link::INFINIBAND) => "dlt {number=197}{name=ERF}{display=InfiniBand}\n",
        _ => "dlt {number=1}{name=EN10MB}{display=Ethernet}\n",
    }
}

/// The answer to Wireshark's question for a port's options.
pub fn options(name: &PortName) -> String {
    let name = name.to_string();
    let route = name.split_once(':').map_or("eth", |(route, _)| route);
    let offered = OPTIONS.iter().filter(|(routes, _)| routes.split(' ').any(|it| it == route));
    let line =
        |(number, (_, option)): (usize, &(_, &str))| format!("arg {{number={number}}}{option}\n");
    offered.enumerate().map(line).collect()
}

/// The pipe that Wireshark reads a capture from.
pub struct Pipe<'a> {
    path: &'a Path,
    _held: File,
}

impl<'a> Pipe<'a> {
    /// Do this before all that can fail: Wireshark waits until the pipe has been opened.
    pub fn open(path: &'a Path) -> Result<Self> {
        let opened = File::options().append(true).open(path);
        Ok(Self { path, _held: opened.map_err(|error| Error::cannot_write(path, error))? })
    }

    /// Captures until the job is stopped. Wireshark shows all of standard error as an error, so
    /// the job hears only of losses.
    pub fn capture(
        self,
        name: &PortName,
        options: &Options,
        filter: Option<Filter>,
        job: &Job,
    ) -> Result<()> {
        let capture = Capture { filter, snaplen: options.snaplen, ..Capture::default() };
        let quiet = Job::new().with_stop(job.stop().clone());
        let mut port = ibraw_rawqp::open(name, options)?;
        let recorder = Recorder::new(self.path, &quiet)?;
        let captured = capture.run(port.as_mut(), Some(recorder), None, &quiet)?;
        if let Some(dropped @ 1..) = captured.dropped {
            let warning = format!("{name} dropped {dropped} frames; a larger ring helps");
            job.emit(Event::Warning(&warning));
        }
        captured.cut_short.map_or(Ok(()), Err)
    }
}
