//! Between frames and what umad takes and gives: an address, and a MAD or a whole RMPP message.

use std::time::SystemTime;

use ibraw_packets::Batch;
use ibraw_packets::headers::Lrh;
use ibraw_packets::mad::{self, Class, MAD_SIZE, MAX_TRANSFER_BYTES, Mad, Rmpp};
use ibraw_packets::{Packet, Record};

use super::abi::MadAddr;
use super::admission::{RAW_RMPP_FIX, qkey_of};
use crate::hca::{HcaPort, LinkLayer};
use crate::verbs::datagram::{Arrival, Datagram, Global, Path};
use crate::{Error, ErrorKind};

/// The RMPP header, if the MAD's class has one.
pub(super) fn rmpp_of(mad: &[u8]) -> Option<&Rmpp> {
    Rmpp::view(mad.get(Mad::SIZE..)?)
        .filter(|_| Mad::view(mad).is_some_and(|m| m.class().has_rmpp()))
}

pub(super) fn address_of(datagram: &Datagram<'_>) -> MadAddr {
    let Path { lid, sl, path_bits, global } = datagram.path;
    let local = MadAddr {
        qpn: datagram.qpn.to_be(),
        qkey: datagram.qkey.to_be(),
        lid: lid.to_be(),
        sl,
        path_bits,
        pkey_index: datagram.pkey_index,
        ..MadAddr::default()
    };
    global.map_or(local, |global| MadAddr {
        grh_present: 1,
        gid: global.gid.octets(),
        gid_index: global.gid_index,
        hop_limit: global.hop_limit,
        traffic_class: global.traffic_class,
        flow_label: global.flow_label.to_be(),
        ..local
    })
}

fn path_of(addr: &MadAddr, port: &HcaPort) -> Path {
    let gid = std::net::Ipv6Addr::from(addr.gid);
    // The kernel reads these two as if an IPv4 header were a GRH.
    let is_ipv4 = port.link_layer == LinkLayer::Ethernet && gid.to_ipv4_mapped().is_some();
    let global = (addr.grh_present != 0).then(|| Global {
        gid,
        gid_index: addr.gid_index,
        traffic_class: if is_ipv4 { 0 } else { addr.traffic_class },
        flow_label: if is_ipv4 { 0 } else { u32::from_be(addr.flow_label) },
        hop_limit: addr.hop_limit,
    });
    Path { lid: u16::from_be(addr.lid), sl: addr.sl, path_bits: addr.path_bits, global }
}

/// The message that the kernel splits into exactly these segments.
pub(super) fn join(segments: &Batch, class: Class) -> Result<Vec<u8>, Error> {
    let mads = || segments.iter().map(|frame| Packet::new(frame).payload());
    let mut message = Vec::new();
    for mad in mads() {
        message.extend_from_slice(&mad[if message.is_empty() { 0 } else { class.header_size() }..]);
    }
    let last_payload = mads().next_back().and_then(rmpp_of).map_or(0, Rmpp::payload_length);
    let unused = (MAD_SIZE - Mad::SIZE - Rmpp::SIZE).saturating_sub(last_payload as usize);
    message.truncate((message.len() - unused).max(class.header_size()));
    let timeless = |mad: &[u8]| {
        let mut copy = mad.to_vec();
        Rmpp::view_mut(&mut copy[Mad::SIZE..])
            .into_iter()
            .for_each(|rmpp| rmpp.set_response_time(0));
        copy
    };
    match mad::split_transfer(&message)
        .into_iter()
        .flatten()
        .map(|mad| timeless(&mad))
        .eq(mads().map(timeless))
    {
        true => Ok(message),
        false => Err(broken_transfer("are not those of one whole, regular transfer")),
    }
}

/// Adds a segment to those of its transfer.
pub(super) fn gather(segments: &mut Batch, frame: Record<'_>, class: Class) -> Result<(), Error> {
    if segments.len() * (MAD_SIZE - class.header_size()) >= MAX_TRANSFER_BYTES {
        let cause = format!("an RMPP transfer holds at most {MAX_TRANSFER_BYTES} bytes");
        return Err(Error::new(ErrorKind::Refused, cause));
    }
    segments.push(frame);
    Ok(())
}

pub(super) fn broken_transfer(fault: &str) -> Error {
    let cause = format!("the kernel splits a message itself, and these RMPP segments {fault}");
    Error::new(ErrorKind::Refused, cause).with_fix(RAW_RMPP_FIX)
}

/// Turns what umad gives back into frames.
#[derive(Default)]
pub(super) struct Rebuilder {
    pub(super) frames: Batch,
    frame: Vec<u8>,
}

impl Rebuilder {
    /// Replaces the frames with those of a message that starts with `header`, or would if the
    /// kernel had left it alone. Returns whether it is a table that was cut.
    pub(super) fn rebuild(
        &mut self,
        port: &HcaPort,
        (addr, header, message): (&MadAddr, &Mad, &[u8]),
        raw_rmpp: bool,
    ) -> bool {
        let (class, path) = (header.class(), path_of(addr, port));
        let permissive = class == Class::DR_SMP && path.lid == Lrh::PERMISSIVE_LID;
        let lid = permissive.then_some(Lrh::PERMISSIVE_LID);
        let arrival = Arrival { qpn: class.qp(), lid, ..Arrival::default() };
        let time = SystemTime::now().into();
        self.frames.clear();
        let mut push = |mut mad: [u8; MAD_SIZE]| {
            mad[..Mad::SIZE].copy_from_slice(header.as_bytes());
            let datagram = Datagram {
                path,
                pkey_index: addr.pkey_index,
                qpn: u32::from_be(addr.qpn),
                qkey: qkey_of(class),
                solicited: false,
                immediate: None,
                payload: &mad,
            };
            self.frames.push(datagram.rebuild(port, arrival, &mut self.frame).at(time));
        };
        let rmpp = rmpp_of(message).filter(|rmpp| rmpp.active() && !raw_rmpp);
        // A simulator without RMPP passes on the sender's unfinished header, and as much of the
        // message as one MAD holds.
        let cut = rmpp.is_some_and(|rmpp| !rmpp.last()) && message.len() == MAD_SIZE;
        match rmpp.and_then(|_| mad::split_transfer(message)) {
            Some(_) if cut => push(first_of_unknown_length(message)),
            Some(segments) => segments.for_each(push),
            None => push(padded(message)),
        }
        cut
    }
}

fn padded(message: &[u8]) -> [u8; MAD_SIZE] {
    let (mut mad, length) = ([0; MAD_SIZE], message.len().min(MAD_SIZE));
    mad[..length].copy_from_slice(&message[..length]);
    mad
}

/// A first segment that no other follows, so that a recording shows the cut too.
fn first_of_unknown_length(message: &[u8]) -> [u8; MAD_SIZE] {
    let mut rmpp = Rmpp::of_type(mad::RmppType::DATA);
    rmpp.set_first(true);
    rmpp.set_segment(1);
    let mut mad = padded(message);
    mad[Mad::SIZE..][..Rmpp::SIZE].copy_from_slice(rmpp.as_bytes());
    mad
}
