//! The requester against the peer, over a bad link, with `ibraw-check` as the judge.

use ibraw_check::{Report, Severity};
use ibraw_packets::headers::Operation;
use ibraw_packets::{Batch, Wire};
use ibraw_peer::{
    Buffer, Config, Event, Peer, QpSettings, Region, Requester, ResumedRead, Status, WorkRequest,
    cm,
};
use proptest::prelude::*;

use crate::link::{Simulation, Trouble, path};
use crate::properties::seeded;

const SIZE: usize = 8192;
const QPN: u32 = 0x22;
const KEY: u32 = Region::DEFAULT_RKEY;

/// An operation, and the place and length of its data.
fn work() -> impl Strategy<Value = (Operation, usize, usize)> {
    use Operation::{CmpSwap, FetchAdd, ReadRequest, Send, Write};
    let len = prop_oneof![0..3000usize, (0..8usize).prop_map(|packets| packets * 256)];
    (prop::sample::select(&[Send, Write, ReadRequest, FetchAdd, CmpSwap]), 0..SIZE - 3000, len)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_request_is_executed_once_and_in_order(
        works in prop::collection::vec(work(), 1..40),
        (lost, repeated, late) in (0..6u32, 0..4u32, 0..4u32),
        (window, outstanding_reads) in (1..80u32, 1..9u8),
        psn in prop_oneof![0..0xff_ffffu32, 0xff_ffc0..=0xff_ffffu32],
        resumed_read in prop::sample::select(&[ResumedRead::First, ResumedRead::Middle]),
        wire in prop::sample::select(&[Wire::Roce2, Wire::Roce1, Wire::Ib]),
        seed: u64,
    ) {
        let mut config = Config::default();
        (config.cm_port, config.cm_psn) = (Some(7), Some(psn));
        (config.cm_qp.echo, config.cm_qp.resumed_read) = (true, resumed_read);
        config.region = Region::new(vec![0; SIZE]);
        let requester = Requester::new(Default::default()).unwrap();
        let mut link = Simulation::new(requester, Peer::new(config).unwrap(), seed);
        link.trouble = Trouble { lost, repeated, late };

        let (mut request, mut qp, mut path) = (cm::Settings::default(), QpSettings::default(), path());
        (request.port, request.qpn, request.mtu, path.wire) = (7, QPN, 256, wire);
        (qp.window, qp.outstanding_reads) = (window, outstanding_reads);
        let mut req = Batch::new();
        link.near.connect(link.now, path, &request, qp, &mut req).unwrap();
        link.send(true, &req);
        link.run();
        prop_assert!(matches!(link.near.next_event(), Some(Event::Connected(_))));

        // What each request must find, and the peer's memory after it.
        let (mut model, mut expected, mut sends) = (vec![0; SIZE], Vec::new(), Vec::new());
        for (id, &(operation, start, len)) in works.iter().enumerate() {
            let data: Vec<u8> = (0..len).map(|at| (at * 7 + at / 256 + id) as u8).collect();
            let start = if operation.is_atomic() { start / 8 * 8 } else { start };
            let va = Region::DEFAULT_VA + start as u64;
            let word = u64::from_le_bytes(*model[start..].first_chunk().unwrap());
            let (request, bytes) = match operation {
                Operation::Send => {
                    sends.push((Buffer::Owned(data.clone()), Some(id as u32)));
                    (WorkRequest::send(data.clone()).immediate(id as u32), data)
                }
                Operation::ReadRequest => {
                    (WorkRequest::read(data, va, KEY), model[start..][..len].to_vec())
                }
                // The fence keeps what follows out of a READ that is sent again.
                Operation::Write => {
                    model[start..][..len].copy_from_slice(&data);
                    (WorkRequest::write(data.clone(), va, KEY).fenced(), data)
                }
                _ => {
                    let sum = word.wrapping_add(len as u64);
                    model[start..][..8].copy_from_slice(&sum.to_le_bytes());
                    let request = match operation {
                        Operation::FetchAdd => WorkRequest::fetch_add(va, KEY, len as u64),
                        _ => WorkRequest::cmp_swap(va, KEY, word, sum),
                    };
                    let may_spoil_a_read = works[..id].iter().any(|&(earlier, from, len)| {
                        earlier == Operation::ReadRequest && from < start + 8 && start < from + len
                    });
                    (if may_spoil_a_read { request.fenced() } else { request }, Vec::new())
                }
            };
            link.near.post(QPN, request.id(id as u64)).unwrap();
            let original = operation.is_atomic().then_some(word);
            expected.push((id as u64, Status::Success, Buffer::Owned(bytes), original));
        }
        link.run();

        let (echoes, own): (Vec<_>, Vec<_>) =
            std::iter::from_fn(|| link.near.next_completion()).partition(|it| it.incoming);
        let own: Vec<_> = own.into_iter().map(|it| (it.id, it.status, it.buffer, it.original)).collect();
        prop_assert_eq!(own, expected);
        let echoes: Vec<_> = echoes.into_iter().map(|it| (it.buffer, it.immediate)).collect();
        prop_assert_eq!(echoes, sends);
        prop_assert_eq!(&link.far.region().bytes, &model);
        if lost + repeated + late == 0 {
            prop_assert_eq!(link.near.counters(QPN).unwrap().resent, 0);
        }
        let report = Report::of(link.recording.iter());
        let errors = report.findings.iter().filter(|it| it.severity == Severity::Error);
        prop_assert_eq!(errors.map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    }
}
