//! This machine's HCAs and interfaces, and the routes that work on each, as text or JSON.

mod json;
mod text;

use std::fmt::{self, Write};

use ibraw_rawqp::devices::{self, Availability, Hca, HcaPort, Interface, LinkLayer, Survey};

/// All that is listed, gathered once for either format.
#[derive(Debug)]
pub struct Machine {
    /// Each HCA, with a survey of each of its ports.
    hcas: Vec<(Hca, Vec<Survey>)>,
    interfaces: Vec<Interface>,
    wording: Wording,
}

/// How a front end's user names a route, and reads a port's message.
#[derive(Clone, Copy, Debug)]
struct Wording {
    route: fn(&Availability) -> String,
    message: fn(&ibraw_rawqp::Error) -> String,
}

impl Machine {
    /// Tries every route. Nothing is sent.
    pub fn survey() -> Self {
        let interfaces = devices::interfaces();
        let survey_port = |hca: &Hca, port: &HcaPort| {
            let mut survey = hca.survey(port);
            let own = port.interfaces.first().filter(|_| port.link_layer == LinkLayer::Ethernet);
            let own = interfaces.iter().filter(|interface| Some(&interface.name) == own);
            survey.routes.extend(own.flat_map(Interface::routes));
            survey
        };
        let hcas = devices::hcas().into_iter().map(|hca| {
            let surveys = hca.ports.iter().map(|port| survey_port(&hca, port)).collect();
            (hca, surveys)
        });
        let wording =
            Wording { route: |route| route.name.to_string(), message: |it| it.to_string() };
        Self { hcas: hcas.collect(), interfaces, wording }
    }

    /// Words each route, and each obstacle's message, as a front end's user knows them.
    #[must_use]
    pub fn worded(
        self,
        route: fn(&Availability) -> String,
        message: fn(&ibraw_rawqp::Error) -> String,
    ) -> Self {
        Self { wording: Wording { route, message }, ..self }
    }

    /// Writes a paragraph for each HCA port and each interface.
    pub fn write_text(&self, out: &mut impl Write) -> fmt::Result {
        text::print(self, out)
    }

    /// Writes a line of JSON for each HCA and each interface.
    pub fn write_json(&self, out: &mut impl Write) -> fmt::Result {
        json::print(self, out)
    }

    /// The HCA port under an interface.
    fn port_of(&self, interface: &Interface) -> Option<&HcaPort> {
        let mut ports = self.hcas.iter().flat_map(|(hca, _)| &hca.ports);
        ports.find(|port| port.interfaces.contains(&interface.name))
    }
}

/// The P_Key table's entries that are in use, with their indexes.
fn pkeys(port: &HcaPort) -> impl Iterator<Item = (usize, u16)> {
    port.pkeys.iter().copied().enumerate().filter(|(_, pkey)| pkey & 0x7fff != 0)
}

/// Each feature's JSON key and name, and whether the port has it, if that is known.
fn features(survey: &Survey) -> [(&'static str, &'static str, Option<bool>); 7] {
    let supports = survey.supports;
    [
        ("smi", "SMI", Some(supports.smi)),
        ("sa", "SA", Some(supports.sa)),
        ("cm", "CM", Some(supports.cm)),
        ("multicast", "multicast", supports.multicast),
        ("roce_v1", "RoCE v1", Some(supports.roce_v1)),
        ("roce_v2", "RoCE v2", Some(supports.roce_v2)),
        ("raw_packet", "raw packet", supports.raw_packet),
    ]
}

fn addresses(interface: &Interface) -> Vec<String> {
    interface.addresses.iter().map(|(address, prefix)| format!("{address}/{prefix}")).collect()
}
