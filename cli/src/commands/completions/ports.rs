//! The `-i` values of this machine. None is opened, so some may not work.

use super::Candidate;

#[cfg(target_os = "linux")]
pub(super) fn all() -> Vec<Candidate> {
    use ibraw_rawqp::devices::{self, LinkLayer};

    let mut ports = Vec::new();
    for interface in devices::interfaces() {
        ports.push(Candidate::new(&interface.name, "Packet socket"));
        ports.push(Candidate::new(format!("xdp:{}", interface.name), "AF_XDP"));
    }
    for port in devices::hcas().into_iter().flat_map(|hca| hca.ports) {
        let on = |route| format!("{route}:{}/{}", port.device, port.number);
        ports.push(Candidate::new(on("mad"), "The special QPs"));
        ports.push(Candidate::new(on("ud"), "UD QP"));
        ports.push(Candidate::new(on("rc"), "RC QP"));
        ports.push(Candidate::new(on("uc"), "UC QP"));
        ports.push(match port.link_layer {
            LinkLayer::Ethernet => Candidate::new(on("raw"), "Raw-Ethernet QP"),
            _ => Candidate::new(on("sniff"), "Native capture"),
        });
    }
    // A name can hold anything, and bash would put it on the line unquoted.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.:/@".contains(letter);
    ports.retain(|port| port.word.chars().all(is_plain));
    ports
}

#[cfg(not(target_os = "linux"))]
pub(super) fn all() -> Vec<Candidate> {
    Vec::new()
}
