//! What happens at the limits.

use ibraw_packets::headers::Bth;
use ibraw_packets::storage::{Protocol, SrpCmd};
use ibraw_packets::{Batch, Frame, Kind, Link, Packet};
use ibraw_storage::{Io, MAX_COMMANDS, Observer, Tracker};

#[derive(Default)]
struct Listed(Vec<(u64, String)>);

impl Observer for Listed {
    fn io(&mut self, io: Io) {
        self.0.push((io.frame, io.status.into_owned()));
    }
}

#[test]
fn commands_that_never_complete_are_listed_as_they_are_given_up_on() {
    let mut frames = Batch::new();
    Frame::new(Kind::RC_SEND).set(SrpCmd::TAG, 0).build(&mut frames).unwrap();
    let mut bytes = frames.get(0).unwrap().bytes.to_vec();
    let bth = bytes.len() - 4 - 48 - Bth::SIZE;
    let (mut tracker, mut listed) = (Tracker::new().assuming(Protocol::Srp), Listed::default());
    let waiting = MAX_COMMANDS + ibraw_check::messages::MAX_WAITING_MESSAGES;
    for number in 1..=waiting as u32 + 2 {
        Bth::view_mut(&mut bytes[bth..]).unwrap().set_psn(number);
        SrpCmd::view_mut(&mut bytes[bth + Bth::SIZE..]).unwrap().set_tag(number.into());
        // Without its ICRC the frame counts as snapped, and needs no new seal.
        let mut record = ibraw_packets::Record::new(Link::ETHERNET, &bytes);
        record.bytes = &bytes[..bytes.len() - 4];
        tracker.push(number.into(), &Packet::new(record), &mut listed);
    }
    let status = "given up on: too many commands are in flight";
    assert_eq!(listed.0, [(1, status.into()), (2, status.into())]);
    tracker.finish(&mut listed);
    assert_eq!(listed.0.len(), waiting + 2);
}
