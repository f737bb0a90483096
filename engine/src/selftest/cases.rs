//! The frames that the test sends. Each probes one thing that a card or a driver may change.

use ibraw_packets::language::{Environment, Offline, Spec};
use ibraw_packets::{Batch, Diagnostic, Mac, RouteQuery};
use ibraw_rawqp::{Port, PortName};

use super::compare::{Case, Fate};
use crate::{Error, Host, Job, Result};

/// A QP number that no card hands out.
pub(super) const NO_QP: u32 = 0xff_fff0;

/// A name and a line. Each goes to [`NO_QP`], from documentation addresses.
const WHOLE_FRAMES: &[(&str, &str)] = &[
    ("RoCE v2, IPv4", "rc-write-only reth.va=0x1000 reth.rkey=0x22 payload=count:64"),
    ("RoCE v2, IPv6", "rc-send-only ip.dst=2001:db8::2 ip.flow=0x12345 payload=count:64"),
    ("RoCE v1", "rc-send-only wire=roce1 payload=count:64"),
    ("VLAN tag with a priority", "rc-send-only vlan.id=0 vlan.pcp=3 payload=count:48"),
    ("ACK", "rc-ack aeth.msn=7"),
    ("CNP", "cnp"),
    ("atomic", "rc-cmp-swap atomic.va=0x1000 atomic.compare=1 atomic.swap_add=2"),
    ("datagram with immediate data", "ud-send-only-imm imm.data=0x01020304 payload=count:16"),
    ("shorter than 60 bytes", "rc-send-only"),
    ("padded payload", "rc-send-only payload=count:21"),
    ("1024 bytes of payload", "rc-send-only payload=count:1024"),
    ("4096 bytes of payload", "rc-send-only payload=count:4096"),
    (
        "chosen IP id, DSCP and ECN",
        "rc-send-only ip.id=0xbeef ip.dscp=26 ip.ecn=1 payload=count:72",
    ),
    ("reserved bits", "rc-send-only bth.reserved1=0x2a bth.reserved2=0x55 payload=count:80"),
    ("wrong ICRC", "rc-send-only icrc=bad payload=count:88"),
    ("wrong IPv4 checksum", "rc-send-only ip.checksum=0x1234 payload=count:96"),
    ("wrong UDP checksum", "rc-send-only udp.checksum=0x1234 payload=count:104"),
    ("wrong IP length", "rc-send-only ip.len=100 payload=count:112"),
    ("foreign source MAC", "rc-send-only eth.src=00:00:5e:00:53:01 payload=count:120"),
];

/// All but the last fit the smallest MTU.
const DATAGRAMS: &[(&str, &str)] = &[
    ("padded payload", "ud-send-only payload=random:21"),
    ("immediate data", "ud-send-only-imm imm.data=0x01020304 payload=random:64"),
    ("256 bytes of payload", "ud-send-only payload=random:256"),
    ("1024 bytes of payload", "ud-send-only payload=random:1024"),
];

/// Frames to the peer's MAC, to be compared byte for byte.
pub(super) fn whole_frames(sender: &mut dyn Port, peer: &mut dyn Port) -> Result<Vec<Case>> {
    let mac = |port: &mut dyn Port| -> Result<Mac> {
        let mac = port.route(&RouteQuery::default())?.source_mac;
        let name = &port.info().name;
        mac.ok_or_else(|| Error::Invalid(format!("{name} has no interface to take its MAC from")))
    };
    let addresses = format!("eth.src={} eth.dst={} bth.dest_qp={NO_QP}", mac(sender)?, mac(peer)?);
    let case = |(number, (name, line)): (u32, &(&str, &str))| {
        let common = format!("{addresses} bth.psn={}", number * 0x01_0101);
        let frame = build(line, &common, 0, &mut Offline);
        Ok(Case::whole((*name).to_owned(), frame.map_err(|it| Error::in_line(it, line, None))?))
    };
    (0..).zip(WHOLE_FRAMES).map(case).collect()
}

/// Datagrams to the peer's QP, at each kind of address that it has.
pub(super) fn datagrams(
    sender: &mut dyn Port,
    peer: &PortName,
    qp: u32,
    qkey: u32,
    job: &Job,
) -> Result<Vec<Case>> {
    let (link, mut cases) = (sender.info().link, Vec::new());
    for (wire, addresses) in destinations(peer)? {
        let common = format!("{addresses} bth.dest_qp={qp} deth.qkey={qkey}");
        for (name, line) in DATAGRAMS {
            let frame = build(line, &common, cases.len() as u64, &mut Host::new(Some(sender), job));
            let fate =
                frame.as_ref().map_or_else(|why| Fate::Skipped(why.to_string()), |_| Fate::Lost);
            let mut case =
                Case::datagram(format!("{wire}, {name}"), link, frame.unwrap_or_default());
            case.fate = fate;
            cases.push(case);
        }
    }
    Ok(cases)
}

/// The frame of `line`, whose own words override those of `common`.
fn build(
    line: &str,
    common: &str,
    seed: u64,
    host: &mut dyn Environment,
) -> Result<Vec<u8>, Diagnostic> {
    let (kind, own) = line.split_once(' ').unwrap_or((line, ""));
    let name = |word: &str| word.split('=').next().map(str::to_owned);
    let common = common.split(' ').filter(|word| own.split(' ').all(|own| name(own) != name(word)));
    let line = format!("{kind} {own} {}", common.collect::<Vec<_>>().join(" "));
    let mut frames = Batch::new();
    if let Some(spec) = Spec::parse(&line)? {
        spec.generator(None, seed, host)?.fill(&mut frames, 1, host)?;
    }
    Ok(frames.iter().flat_map(|record| record.bytes).copied().collect())
}

/// One address of each kind that an HCA's port has: its name, and the words that lead there.
#[cfg(target_os = "linux")]
pub(super) fn destinations(
    peer: &PortName,
) -> Result<std::collections::BTreeMap<&'static str, String>> {
    use ibraw_packets::Wire;

    let Some((device, port)) = peer.hca() else {
        return Err(Error::Invalid(format!("{peer} is no port of an HCA")));
    };
    let port = ibraw_rawqp::devices::hca_port(device, port)?;
    let lid = port.lid;
    let local = (lid != 0).then(|| ("local", format!("lrh.dlid={lid}")));
    // Of each kind the last stays, so a link-local address is used only if there is no other.
    let global = port.gids.iter().map(|entry| match (entry.wire, entry.address()) {
        (Wire::Roce2, address) if address.is_ipv4() => {
            ("RoCE v2, IPv4", format!("ip.dst={address}"))
        }
        (Wire::Roce2, address) => ("RoCE v2, IPv6", format!("ip.dst={address}")),
        (Wire::Roce1, address) => ("RoCE v1", format!("grh.dgid={address}")),
        (_, address) => ("global", format!("lrh.dlid={lid} grh.dgid={address}")),
    });
    Ok(global.chain(local).collect())
}

#[cfg(not(target_os = "linux"))]
fn destinations(peer: &PortName) -> Result<Vec<(&'static str, String)>> {
    Err(Error::Invalid(format!("{peer}: ports need Linux")))
}

#[cfg(test)]
mod tests {
    use ibraw_packets::Link;
    use ibraw_rawqp::memory;

    use super::*;

    #[test]
    fn every_frame_builds_and_goes_to_the_peers_mac() {
        let (mut sender, mut peer) = memory::pair(Link::ETHERNET);
        let cases = whole_frames(&mut sender, &mut peer).unwrap();
        assert_eq!(cases.len(), WHOLE_FRAMES.len());
        assert!(cases.iter().all(|case| case.frame.starts_with(&[2, 0, 0, 0, 0, 2])));
        assert_eq!(cases.iter().filter(|case| case.frame[6..12] != [2, 0, 0, 0, 0, 1]).count(), 1);
    }
}
