//! What a responder tells its user: at the start, as connections come and go, and at the end.

use std::fmt;

use ibraw_packets::headers::Transport;
use ibraw_peer::{Config, Path};
use ibraw_rawqp::PortName;

use super::Served;
use crate::print::counted;

/// What a responder with these settings serves. Its last line tells a harness that frames are being received.
pub fn greeting(port: &PortName, config: &Config) -> String {
    let (region, mut lines) = (&config.region, Vec::new());
    if !config.as_target {
        let size = counted(region.bytes.len() as u64, "byte");
        lines.push(format!("region: {size} at {:#x}, rkey {:#x}", region.va, region.rkey));
    }
    lines.extend(config.qp.map(|qp| match qp.transport {
        Transport::Ud => format!("QP {:#x}: UD, Q_Key {:#x}", qp.qpn, qp.qkey),
        transport => format!(
            "QP {:#x}: {} to QP {:#x}; MTU {}, expecting PSN {}",
            qp.qpn,
            if transport == Transport::Uc { "UC" } else { "RC" },
            qp.remote_qpn,
            qp.mtu,
            qp.expected_psn,
        ),
    }));
    lines
        .extend(config.cm_port.map(|port| format!("CM port {port}: MTU up to {}", config.max_mtu)));
    let addresses: Vec<_> = config.addresses.iter().map(ToString::to_string).collect();
    lines.push(format!("responding on {port} as {}", addresses.join(", ")));
    lines.join("\n")
}

/// Words an event of the peer.
pub(crate) fn describe(event: &ibraw_peer::Event, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    use ibraw_peer::Event::{Accepted, Ended, Failed, Rejected};

    let requester = |path: &Path| match path.remote_ip {
        Some(address) => address.to_string(),
        None => format!("LID {}", path.remote_lid.unwrap_or(0)),
    };
    match event {
        Accepted(it) => write!(
            out,
            "QP {:#x}: accepted {} QP {:#x} of {}; MTU {}, expecting PSN {}, sending from PSN {}",
            it.local_qpn,
            if it.transport == Transport::Uc { "UC" } else { "RC" },
            it.remote_qpn,
            requester(&it.path),
            it.mtu,
            it.expected_psn,
            it.send_psn,
        ),
        Rejected { path, reason } => write!(out, "rejected a REQ of {}: {reason}", requester(path)),
        Ended { qpn, ending } => write!(out, "QP {qpn:#x}: {ending}"),
        Failed { qpn, failure: failure @ ibraw_peer::Failure::NotRping } => {
            write!(out, "QP {qpn:#x}: {failure}")
        }
        Failed { qpn, failure } => write!(out, "QP {qpn:#x}: in the error state: {failure}"),
        other => write!(out, "{other:?}"),
    }
}

/// A line of totals, and one for each cause of frames that were not served.
impl fmt::Display for Served {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (received, duplicates) =
            (counted(self.received, "frame"), counted(self.duplicates, "duplicate"));
        write!(out, "received {received} ({duplicates}), sent {}", self.sent)?;
        for (verb, counts) in [("dropped", &self.dropped), ("refused", &self.refused)] {
            counts
                .iter()
                .try_for_each(|(cause, count)| write!(out, "\n  {verb} {count}: {cause}"))?;
        }
        if self.foreign > 0 {
            let frames = counted(self.foreign, "frame");
            write!(out, "\n  passed over {frames}: not RDMA, or for another address")?;
        }
        Ok(())
    }
}
