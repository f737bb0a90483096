//! The report, written to be pasted into a bug.

use std::fmt::{self, Write};

use ibraw_rawqp::PortName;

use super::Selftest;
use super::compare::{Case, Fate};

pub(super) fn write(test: &Selftest, out: &mut impl Write) -> fmt::Result {
    let Selftest { sender, peer: peer_name, notes, cases, dropped } = test;
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let (version, machine) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    writeln!(out, "ibraw {version} selftest, Linux {} on {machine}", kernel.trim())?;
    let is_qp = matches!(sender, PortName::Rc { .. } | PortName::Uc { .. });
    let verb = if is_qp { "received" } else { "captured" };
    writeln!(out, "sent on     {sender}{}", hardware(sender))?;
    writeln!(out, "{verb} on {peer_name}{}", hardware(peer_name))?;
    notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    if sender == peer_name {
        writeln!(
            out,
            "One port did both, so the frames may not have crossed a cable; name a peer to test that."
        )?;
    }
    writeln!(out)?;
    cases.iter().try_for_each(|case| write_case(case, out))?;

    let (intact, sent) = (test.intact(), test.sent());
    let skipped = cases.len() - sent;
    let verdict = if test.passed() { "PASS" } else { "FAIL" };
    if is_qp {
        return writeln!(
            out,
            "\n{verdict}: {intact} of {sent} requests had their effect; {skipped} skipped"
        );
    }
    let dropped = dropped.map_or("unknown".to_owned(), |count| count.to_string());
    writeln!(
        out,
        "\n{verdict}: {intact} of {sent} frames arrived intact; {skipped} skipped; dropped by the capture: {dropped}"
    )
}

fn write_case(case: &Case, out: &mut impl Write) -> fmt::Result {
    let name = &case.name;
    match &case.fate {
        Fate::Intact => writeln!(out, "ok       {name}"),
        Fate::Lost => writeln!(out, "lost     {name}"),
        Fate::Failed(how) => writeln!(out, "failed   {name}: {how}"),
        Fate::Skipped(why) => writeln!(out, "skipped  {name}: {why}"),
        Fate::Altered(arrived) => {
            writeln!(out, "altered  {name}: {}", case.difference(arrived))?;
            writeln!(out, "  sent     {}\n  arrived  {}", hex(&case.expected), hex(arrived))
        }
    }
}

/// The start of a frame, which holds all of its headers.
fn hex(bytes: &[u8]) -> String {
    const SHOWN: usize = 128;
    let digits = bytes.iter().take(SHOWN).map(|byte| format!("{byte:02x}"));
    digits.chain((bytes.len() > SHOWN).then(|| "...".to_owned())).collect()
}

/// The card behind a port, in brackets; nothing if it has no HCA.
#[cfg(target_os = "linux")]
fn hardware(name: &PortName) -> String {
    use ibraw_rawqp::devices;
    let port = match name {
        PortName::Interface(interface) | PortName::Xdp(interface) => devices::hca_of(interface),
        PortName::Ipath { unit, port } => devices::hca_port(&format!("qib{unit}"), *port).ok(),
        _ => name.hca().and_then(|(device, port)| devices::hca_port(device, port).ok()),
    };
    let Some(port) = port else { return String::new() };
    let hca = devices::hcas().into_iter().find(|hca| hca.name == port.device).unwrap_or_default();
    let facts = [
        Some(format!("driver {}", hca.driver)),
        hca.part.map(|part| format!("part {part:#06x}")),
        hca.board,
        hca.firmware.map(|version| format!("firmware {version}")),
        hca.virtual_function.then(|| "virtual function".to_owned()),
        port.rate,
    ];
    format!(" ({})", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

#[cfg(not(target_os = "linux"))]
fn hardware(_: &PortName) -> String {
    String::new()
}
