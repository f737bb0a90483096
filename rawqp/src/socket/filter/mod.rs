//! Kernel filters. The one for RDMA traffic walks a frame the way the dissector does.

mod bpf;
#[cfg(test)]
mod tests;
mod tunnel;

use ibraw_packets::headers::{Eth, EtherType, IpProtocol, Ipv4, Ipv6, Udp, Vlan};
use ibraw_packets::{MAX_TUNNELS, decode_as};
use socket2::SockFilter;

use self::bpf::{Label, Program};
use self::tunnel::Entries;
use crate::Options;

// A filter has no loops, so each repeating header has a limit.
const MAX_VLAN_TAGS: usize = 4;
const MAX_IPV6_EXTENSIONS: usize = 3;

const WHOLE_FRAME: u32 = u32::MAX;

pub(super) fn for_options(options: &Options) -> Vec<SockFilter> {
    // A VLAN tag can be put back only if the addresses before it were kept.
    let kept = options.snaplen.map_or(WHOLE_FRAME, |len| len.max(Eth::SIZE as u32));
    if options.all_traffic { always(kept) } else { rdma(kept) }
}

pub(super) fn nothing() -> Vec<SockFilter> {
    always(0)
}

/// ARP and ICMPv6. The kernel has already taken the VLAN tag off an incoming frame.
pub(super) fn neighbour_discovery() -> Vec<SockFilter> {
    let mut program = Program::default();
    let [accept, reject] = program.labels();
    program.rewind();
    program.load(Eth::TYPE);
    program.if_equal(EtherType::ARP.0, accept);
    program.unless_equal(EtherType::IPV6.0, reject);
    program.skip(Eth::SIZE);
    program.load(Ipv6::PROTO);
    program.if_equal(IpProtocol::ICMPV6.0, accept);
    verdicts(&mut program, accept, reject, WHOLE_FRAME);
    program.assemble()
}

fn always(kept: u32) -> Vec<SockFilter> {
    let mut program = Program::default();
    program.finish(kept);
    program.assemble()
}

/// RoCE v1, RoCE v2, PFC and PAUSE. The code is repeated for each depth of tunnels.
fn rdma(kept: u32) -> Vec<SockFilter> {
    let mut code = Program::default();
    let program = &mut code;
    program.rewind();
    let depths: Vec<Entries> = (0..=MAX_TUNNELS).map(|_| Entries::new(program)).collect();
    for (depth, entries) in depths.iter().enumerate() {
        let inner = depths.get(depth + 1);
        let [accept, reject, not_udp] = program.labels();
        if depth > 0 {
            tunnel::before_link(program, entries, accept, reject);
        }
        program.place(entries.ethernet);
        ethernet(program);
        program.if_equal(EtherType::IPV4.0, entries.ipv4);
        program.if_equal(EtherType::ROCE.0, accept);
        program.if_equal(EtherType::MAC_CONTROL.0, accept);
        inner.into_iter().for_each(|inner| tunnel::if_mpls(program, inner));
        program.unless_equal(EtherType::IPV6.0, reject);
        ip(program, entries, reject);
        program.unless_equal(IpProtocol::UDP.0, inner.map_or(reject, |_| not_udp));
        program.load(Udp::DPORT);
        decode_as::roce_ports().for_each(|port| program.if_equal(port, accept));
        if let Some(inner) = inner {
            tunnel::after_udp(program, inner, reject);
            program.place(not_udp);
            tunnel::after_ip(program, inner, reject);
        }
        verdicts(program, accept, reject, kept);
    }
    code.assemble()
}

fn verdicts(program: &mut Program, accept: Label, reject: Label, kept: u32) {
    program.place(reject);
    program.finish(0);
    program.place(accept);
    program.finish(kept);
}

/// Runs `body` while the value is one of `values`, at most `limit` times.
fn repeat(program: &mut Program, limit: usize, values: [u32; 3], body: fn(&mut Program)) {
    let [end] = program.labels();
    for _ in 0..limit {
        let [again] = program.labels();
        program.if_equal(values[0], again);
        program.if_equal(values[1], again);
        program.unless_equal(values[2], end);
        program.place(again);
        body(program);
    }
    program.place(end);
}

/// Passes the Ethernet header and its tags, and loads the type of what follows.
fn ethernet(program: &mut Program) {
    program.load(Eth::TYPE);
    program.skip(Eth::SIZE);
    let tags = [EtherType::VLAN, EtherType::SERVICE_VLAN, EtherType::OLD_SERVICE_VLAN];
    repeat(program, MAX_VLAN_TAGS, tags.map(|tag| tag.0.into()), |program| {
        program.load(Vlan::TYPE);
        program.skip(Vlan::SIZE);
    });
}

/// Passes either IP header, and loads the protocol that follows.
fn ip(program: &mut Program, entries: &Entries, reject: Label) {
    let [end] = program.labels();
    program.place(entries.ipv6);
    program.load(Ipv6::PROTO);
    program.skip(Ipv6::SIZE);
    ipv6_extensions(program, reject);
    program.jump(end);

    program.place(entries.ipv4);
    program.load(Ipv4::FRAG_OFFSET);
    program.unless_equal(0_u32, reject);
    program.load(Ipv4::PROTO);
    program.keep();
    program.load(Ipv4::IHL);
    program.raise_to(Ipv4::SIZE as u32 / 4);
    program.skip_units(4, 0);
    program.recall();
    program.place(end);
}

/// Passes the extension headers, in the order of RFC 8200, and loads the protocol that follows.
fn ipv6_extensions(program: &mut Program, reject: Label) {
    // Each starts with the next protocol, and with its length past its first 8 bytes.
    fn pass<const UNIT: usize>(program: &mut Program) {
        program.load_bits(0, 8);
        program.keep();
        program.load_bits(8, 8);
        program.skip_units(UNIT, 8);
        program.recall();
    }
    let [unfragmented, unauthenticated] = program.labels();
    let options = [IpProtocol::HOP_BY_HOP, IpProtocol::ROUTING, IpProtocol::DESTINATION_OPTIONS];
    let options = options.map(|kind| kind.0.into());
    repeat(program, MAX_IPV6_EXTENSIONS, options, pass::<8>);

    program.unless_equal(IpProtocol::FRAGMENT.0, unfragmented);
    // Only the fragment at offset 0 has the headers.
    program.load_bits(16, 13);
    program.unless_equal(0_u32, reject);
    program.load_bits(0, 8);
    program.skip(8);
    program.place(unfragmented);

    program.unless_equal(IpProtocol::AUTHENTICATION.0, unauthenticated);
    pass::<4>(program);
    program.place(unauthenticated);
    repeat(program, 1, options, pass::<8>);
}
