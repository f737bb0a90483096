//! The part of a check that needs no other frame, so that other threads can do it ahead.

use ibraw_packets::headers::MULTICAST_QP;
use ibraw_packets::{Batch, Kind, Packet, PlainRoce, Record};

use crate::address::Hosts;
use crate::headers::Headers;
use crate::recorder::{Length, Sighting};
use crate::transport::Arrival;
use crate::{congestion, frame};

/// The work on a batch of frames that needs no other frame, CRCs above all. Other threads can do
/// it ahead, and hand it to [`Checker::check_screened`](crate::Checker::check_screened).
#[derive(Debug, Default)]
pub struct Screening {
    /// `None` for a frame that is not RDMA.
    pub(crate) frames: Vec<Option<Screened>>,
}

impl Screening {
    /// Replaces the results with those of `frames`.
    pub fn screen(&mut self, frames: &Batch) {
        self.frames.clear();
        for record in frames.iter() {
            match Screened::plain(record) {
                Some(screened) => self.frames.push(Some(screened)),
                None => self.frames.push(Screened::dissected(record)),
            }
        }
    }
}

/// What an RDMA frame shows by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Screened {
    pub(crate) length: Length,
    pub(crate) sighting: Option<Sighting>,
    /// All that the rules need, if the frame has no finding and only concerns its connection. Any
    /// other frame is dissected again in its turn.
    pub(crate) arrival: Option<Arrival>,
}

impl Screened {
    /// What [`Self::of`] would give, for an ordinary frame of the commonest sort.
    #[inline(always)]
    pub(crate) fn plain(record: Record<'_>) -> Option<Self> {
        let plain = &PlainRoce::of(record).filter(|it| !it.is_marked() && !it.bth().becn())?;
        let icrc = frame::icrc_if_flawless(plain)?;
        let (hosts, bth) = (Hosts::of_ipv4(plain.header()?), plain.bth());
        let screened = Self {
            length: Length::whole(record),
            sighting: Some(Sighting::of(plain, hosts, bth, Some(icrc), true)),
            arrival: Some(Arrival::of(plain, hosts, bth)?),
        };
        debug_assert_eq!(Some(screened), Self::dissected(record), "the short cut is wrong");
        Some(screened)
    }

    #[inline(never)]
    fn dissected(record: Record<'_>) -> Option<Self> {
        Packet::with(record, Self::of)
    }

    #[inline(always)]
    pub(crate) fn of(packet: &Packet<'_>) -> Option<Self> {
        packet.wire()?;
        let mut screened = Self { length: Length::of(packet), sighting: None, arrival: None };
        let (Some(hosts), Some(bth)) = (Hosts::of(packet), packet.bth()) else {
            return Some(screened);
        };
        let inspected = frame::screen(packet);
        let is_sound = inspected.soundness == frame::Soundness::Sound;
        let sighting = Sighting::of(packet, hosts, bth, inspected.icrc, is_sound);
        screened.sighting = Some(sighting).filter(|_| !packet.record().reconstructed);
        let is_ordinary = !inspected.has_remarks
            && !matches!(packet.kind(), Kind::Mad(_))
            && bth.dest_qp() != MULTICAST_QP
            && !sighting.is_marked
            && !congestion::is_notification(bth);
        if is_ordinary {
            screened.arrival = Arrival::of(packet, hosts, bth);
        }
        Some(screened)
    }
}

#[cfg(test)]
mod tests {
    use ibraw_packets::edit::reseal;
    use ibraw_packets::{Link, Record, language};

    use super::Screened;

    /// Whether the frame takes the short cut, which must then agree with the rules.
    #[track_caller]
    fn is_plain(record: Record<'_>) -> bool {
        let plain = Screened::plain(record);
        assert!(plain.is_none() || plain == Screened::dissected(record), "{record:02x?}");
        plain.is_some()
    }

    #[test]
    fn the_short_cut_agrees_with_the_rules_whichever_bit_is_flipped() {
        for line in [
            "rc-write-only-imm payload=count:5 bth.pkey=1",
            "rc-write-only vlan.id=3 udp.checksum=0 ip.ecn=2",
            "rc-send-only-inv ieth.rkey=7 bth.dest_qp=0xfffffe ip.dst=96.0.0.1",
            "rc-send-middle mtu=256 eth.src=02:00:00:00:00:03",
            "rc-read-request reth.len=0x80000000",
            "rc-read-response-only payload=count:8",
            "rc-ack aeth.msn=9",
        ] {
            let frames = language::build(line).unwrap();
            let record = frames.get(0).unwrap();
            assert!(is_plain(record), "{line}");
            for bit in 0..8 * record.bytes.len().min(90) {
                let mut bytes = record.bytes.to_vec();
                bytes[bit / 8] ^= 1 << (bit % 8);
                is_plain(record.with_bytes(&bytes));
                reseal(Link::ETHERNET, &mut bytes);
                is_plain(record.with_bytes(&bytes));
            }
        }
    }

    #[test]
    fn the_short_cut_agrees_with_the_rules_on_every_opcode_and_length() {
        for (opcode, len) in (0..0x20).flat_map(|opcode| (0..40).map(move |len| (opcode, len))) {
            let line = format!("rc-send-only bth.opcode={opcode} payload=zero:{len}");
            is_plain(language::build(&line).unwrap().get(0).unwrap());
        }
        for odd in ["orig_len=200", "fcs=ok", "truncate=57", "padding=hex:00", "link=raw-ip"] {
            let frames = language::build(&format!("rc-send-only {odd}")).unwrap();
            assert!(!is_plain(frames.get(0).unwrap()), "{odd}");
        }
    }
}
