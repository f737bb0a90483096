//! A request that another port sent, as this port would send it.

use ibraw_packets::headers::{Bth, Deth, Grh, Ipv4, Ipv6, Lrh, Opcode};
use ibraw_packets::mad::{self, Dr, DrSmp, Mad, Smp};
use ibraw_packets::{Batch, BuildError, Frame, Packet, Wire};

use super::admission::{qkey_of, vl_of};
use super::translate::rmpp_of;
use crate::hca::HcaPort;
use crate::verbs::datagram::{self, as_gid};
use crate::{Error, ErrorKind};

/// Appends the frames that take the MAD or whole transfer in `packet` from `port` to its destination.
pub(super) fn adopt(
    packet: &Packet<'_>,
    port: &HcaPort,
    raw_rmpp: bool,
    frames: &mut Batch,
) -> Result<(), Error> {
    let Some((header, frame)) = packet.header::<Mad>().zip(envelope(packet, port)) else {
        return Err(datagram::refusal(port, format!("a {} frame holds no MAD", packet.kind())));
    };
    let unfit = |error: BuildError| Error::new(ErrorKind::Refused, error.to_string());
    let route = datagram::route(port, &frame.route_query().map_err(unfit)?)?;
    let frame = frame.route(route).time(packet.record().time);
    let message = as_posted(packet, header);
    let in_transfer = rmpp_of(&message).is_some_and(|rmpp| rmpp.is_segment()) && !raw_rmpp;
    let mut build = |mad: &[u8]| frame.clone().payload(mad.to_vec()).build(frames).map(drop);
    match mad::split_transfer(&message).filter(|_| in_transfer) {
        Some(mut segments) => segments.try_for_each(|segment| build(&segment)),
        None => build(&message),
    }
    .map_err(unfit)
}

/// The headers that umad takes from the frame. A source address stays only if it is the port's.
fn envelope(packet: &Packet<'_>, port: &HcaPort) -> Option<Frame<'static>> {
    let (wire, bth, class) = (packet.wire()?, packet.bth()?, packet.get(Mad::CLASS)?);
    let mut frame = Frame::new(Opcode::UD_SEND_ONLY)
        .wire(wire)
        .set(Bth::PKEY, bth.pkey())
        .set(Bth::DEST_QP, bth.dest_qp())
        .set(Deth::QKEY, qkey_of(class))
        .set(Deth::SRC_QP, class.qp());
    if let Some(lrh) = packet.header::<Lrh>() {
        frame = frame.set(Lrh::VL, vl_of(class)).set(Lrh::SL, lrh.sl()).set(Lrh::DLID, lrh.dlid());
        if lrh.slid() == Lrh::PERMISSIVE_LID || lrh.slid() >> port.lmc == port.lid >> port.lmc {
            frame = frame.set(Lrh::SLID, lrh.slid());
        }
    }
    let Some((source, destination)) = packet.addresses() else { return Some(frame) };
    if let Some(grh) = packet.header::<Grh>() {
        frame = frame.set(Grh::DGID, grh.dgid()).set(Grh::TCLASS, grh.tclass());
        if wire == Wire::Ib {
            frame = frame.set(Grh::FLOW, grh.flow()).set(Grh::HOP_LIMIT, grh.hop_limit());
        }
    } else if let Some(ip) = packet.header::<Ipv6>() {
        frame = frame.destination_ip(destination).set(Ipv6::DSCP, ip.dscp());
    } else {
        frame = frame.destination_ip(destination).set(Ipv4::DSCP, packet.get(Ipv4::DSCP)?);
    }
    Some(match port.gids_for(wire, Some(as_gid(source))).next() {
        Some(_) if wire == Wire::Roce2 => frame.source_ip(source),
        Some(own) => frame.set(Grh::SGID, own.gid),
        None => frame,
    })
}

/// The MAD without what its sender's kernel and the switches on its way wrote into it.
fn as_posted(packet: &Packet<'_>, header: &Mad) -> Vec<u8> {
    let mut message = packet.payload().to_vec();
    let start = packet.layer(Mad::LAYOUT, 0).map_or(0, |layer| layer.offset);
    let offset = |layout| Some(packet.layer(layout, 0)?.offset - start);
    if let Some(mad) = Mad::view_mut(&mut message).filter(|_| !header.is_response()) {
        mad.set_tid(header.tid() & u64::from(u32::MAX));
    }
    if let (Some(state), Some(route)) = (offset(DrSmp::LAYOUT), offset(Dr::LAYOUT))
        && packet.get(Smp::DR_SLID) == Some(Lrh::PERMISSIVE_LID)
    {
        DrSmp::view_mut(&mut message[state..]).into_iter().for_each(|smp| smp.set_hop_pointer(0));
        for hop in (0..).map_while(|hop| Dr::RETURN_PATH.path().element(hop)) {
            let _ = hop.set(&mut message[route..], 0);
        }
    }
    message
}
