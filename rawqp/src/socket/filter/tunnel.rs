//! The filter's way through tunnels and mirrors.

use ibraw_packets::headers::{
    Erspan2, Erspan3, ErspanPlatform, Eth, EtherType, GENEVE_PORT, Geneve, Gre, GreChecksum,
    GreKey, GreSequence, IpProtocol, Ipv4, Ipv6, LINUX_VXLAN_PORT, MPLS_PORT, MellanoxMirror, Mpls,
    MplsControlWord, Udp, VXLAN_PORT, Vxlan,
};
use ibraw_packets::layout::FieldPath;

use super::bpf::{Label, Program};

/// A filter has no loops.
pub(super) const MAX_MPLS_LABELS: usize = 8;

/// Where the code for one frame, the outer one or one inside a tunnel, can be entered.
pub(super) struct Entries {
    pub(super) ethernet: Label,
    pub(super) ipv4: Label,
    pub(super) ipv6: Label,
    mpls: Label,
    mellanox_mirror: Label,
}

impl Entries {
    pub(super) fn new(program: &mut Program) -> Self {
        let [ethernet, ipv4, ipv6, mpls, mellanox_mirror] = program.labels();
        Self { ethernet, ipv4, ipv6, mpls, mellanox_mirror }
    }
}

/// The entries that only a frame inside a tunnel has.
pub(super) fn before_link(program: &mut Program, entries: &Entries, accept: Label, reject: Label) {
    let [bottom] = program.labels();
    program.place(entries.mpls);
    for _ in 0..MAX_MPLS_LABELS {
        program.load(Mpls::BOTTOM);
        program.skip(Mpls::SIZE);
        program.if_equal(1_u32, bottom);
    }
    program.jump(reject);
    program.place(bottom);
    program.load(Ipv4::VERSION);
    program.if_equal(Ipv4::default().version(), entries.ipv4);
    program.if_equal(Ipv6::default().version(), entries.ipv6);
    program.unless_equal(0_u32, entries.ethernet);
    optional_header(program, MplsControlWord::SIZE, entries, accept);

    program.place(entries.mellanox_mirror);
    optional_header(program, MellanoxMirror::SIZE, entries, accept);
}

/// Passes a header that nothing announces, if an EtherType stands where it would put one. If one
/// also stands where it would without the header, the frame is kept: a filter cannot try both.
fn optional_header(program: &mut Program, size: usize, entries: &Entries, accept: Label) {
    let followed = || EtherType::FOLLOWED.iter().map(|kind| kind.0);
    let ether_type = Eth::TYPE.path();
    program.load_bits(size * 8 + ether_type.offset(), ether_type.width());
    program.unless_among(followed(), entries.ethernet);
    program.load(ether_type);
    followed().for_each(|kind| program.if_equal(kind, accept));
    program.skip(size);
    program.jump(entries.ethernet);
}

/// Enters an MPLS stack, if the value is its EtherType.
pub(super) fn if_mpls(program: &mut Program, inner: &Entries) {
    program.if_equal(EtherType::MPLS.0, inner.mpls);
    program.if_equal(EtherType::MPLS_MULTICAST.0, inner.mpls);
}

/// Enters what a tunnel carries, if the value is an EtherType that it may carry.
fn if_carried(program: &mut Program, inner: &Entries) {
    program.if_equal(EtherType::BRIDGED.0, inner.ethernet);
    program.if_equal(EtherType::IPV4.0, inner.ipv4);
    program.if_equal(EtherType::IPV6.0, inner.ipv6);
    if_mpls(program, inner);
}

/// The cursor is at a UDP header, and the value is its destination port.
pub(super) fn after_udp(program: &mut Program, inner: &Entries, reject: Label) {
    let [geneve] = program.labels();
    program.skip(Udp::SIZE);
    program.if_equal(MPLS_PORT, inner.mpls);
    program.if_equal(GENEVE_PORT, geneve);
    program.unless_among([VXLAN_PORT, LINUX_VXLAN_PORT], reject);
    program.skip(Vxlan::SIZE);
    program.jump(inner.ethernet);

    program.place(geneve);
    program.load(Geneve::TYPE);
    program.keep();
    program.load(Geneve::OPTIONS_LEN);
    program.skip_units(Geneve::LEN_UNIT, Geneve::SIZE);
    program.recall();
    if_carried(program, inner);
    program.jump(reject);
}

/// The cursor is after an IP header, and the value is its protocol.
pub(super) fn after_ip(program: &mut Program, inner: &Entries, reject: Label) {
    program.if_equal(IpProtocol::IPV4.0, inner.ipv4);
    program.if_equal(IpProtocol::IPV6.0, inner.ipv6);
    program.if_equal(IpProtocol::ETHERNET.0, inner.ethernet);
    program.unless_equal(IpProtocol::GRE.0, reject);

    let [erspan3] = program.labels();
    gre(program);
    program.recall_from(TYPE_SLOT);
    if_carried(program, inner);
    program.if_equal(EtherType::MELLANOX_MIRROR.0, inner.mellanox_mirror);
    program.if_equal(EtherType::ERSPAN3.0, erspan3);
    program.unless_equal(EtherType::ERSPAN.0, reject);
    program.recall_from(FLAGS_SLOT);
    program.unless_set(flag(Gre::HAS_SEQUENCE), inner.ethernet);
    program.skip(Erspan2::SIZE);
    program.jump(inner.ethernet);

    program.place(erspan3);
    program.load(Erspan3::FRAME_TYPE);
    program.keep();
    program.load(Erspan3::HAS_PLATFORM);
    program.skip_units(ErspanPlatform::SIZE, Erspan3::SIZE);
    program.recall();
    program.if_equal(0_u32, inner.ethernet);
    program.load(Ipv6::VERSION);
    program.if_equal(Ipv6::default().version(), inner.ipv6);
    program.jump(inner.ipv4);
}

const TYPE_SLOT: u32 = 1;
const FLAGS_SLOT: u32 = 2;

/// Passes GRE and its options, and keeps its type and the byte with its flags in their slots.
fn gre(program: &mut Program) {
    program.load(Gre::TYPE);
    program.keep_in(TYPE_SLOT);
    program.load_bits(0, 8);
    program.keep_in(FLAGS_SLOT);
    program.skip(Gre::SIZE);
    for (present, size) in [
        (flag(Gre::HAS_CHECKSUM), GreChecksum::SIZE),
        (flag(Gre::HAS_KEY), GreKey::SIZE),
        (flag(Gre::HAS_SEQUENCE), GreSequence::SIZE),
    ] {
        let [absent] = program.labels();
        program.unless_set(present, absent);
        program.skip(size);
        program.place(absent);
    }
}

/// A flag's bit within its byte.
fn flag(field: impl Into<FieldPath>) -> u32 {
    0x80 >> (field.into().offset() % 8)
}
