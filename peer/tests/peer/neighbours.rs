//! ARP and neighbour discovery. The interop suite has Linux as the asker.

use ibraw_packets::{Batch, Link, Mac, Record, Timestamp};
use ibraw_peer::NeighbourResponder;

fn bytes(hex: &str) -> Vec<u8> {
    let digits: String = hex.split_whitespace().collect();
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..][..2], 16).unwrap())
        .collect()
}

fn answer(question: &[u8]) -> Option<Vec<u8>> {
    let addresses = ["::ffff:10.0.0.9", "fd00::9"].map(|it| it.parse().unwrap());
    let responder = NeighbourResponder::new(Mac([2, 0, 0, 0, 0, 9]), &addresses);
    let mut out = Batch::new();
    responder.answer(Timestamp(0), Record::new(Link::ETHERNET, question), &mut out);
    out.get(0).map(|frame| frame.bytes.to_vec())
}

#[test]
fn arp_is_answered_in_its_vlan_and_only_for_its_addresses() {
    let arp = |operation, target| {
        let header = "ffffffffffff 020000000001 8100 0005 0806 0001 0800 06 04";
        bytes(&format!("{header} {operation} 020000000001 0a000001 000000000000 {target}"))
    };
    let mut reply = bytes(
        "020000000001 020000000009 8100 0005 0806 0001 0800 06 04 0002 \
         020000000009 0a000009 020000000001 0a000001",
    );
    reply.resize(60, 0);
    let request = arp("0001", "0a000009");
    assert_eq!(answer(&request), Some(reply));
    assert_eq!([answer(&arp("0001", "0a000008")), answer(&arp("0002", "0a000009"))], [None, None]);
    assert!((0..request.len()).all(|len| answer(&request[..len]).is_none()));
}
