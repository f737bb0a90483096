//! What the user is told at the start and at the end.

use ibraw_engine::respond::Served;
use ibraw_packets::headers::Transport;
use ibraw_peer::Config;
use ibraw_rawqp::PortName;

use crate::report::{self, counted};

pub(super) fn totals(served: &Served) {
    let (received, duplicates) =
        (counted(served.received, "frame"), counted(served.duplicates, "duplicate"));
    report::status(format_args!("received {received} ({duplicates}), sent {}", served.sent));
    for (verb, counts) in [("dropped", &served.dropped), ("refused", &served.refused)] {
        counts
            .iter()
            .for_each(|(cause, count)| report::status(format_args!("  {verb} {count}: {cause}")));
    }
    if served.foreign > 0 {
        let frames = counted(served.foreign, "frame");
        report::status(format_args!("  passed over {frames}: not RDMA, or for another address"));
    }
    if let Some(lost @ 1..) = served.lost {
        report::warning(format_args!("the port lost {} on arrival", counted(lost, "frame")));
    }
}

/// Its last line tells a harness that frames are being received.
pub(super) fn greeting(port: &PortName, config: &Config) -> String {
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
