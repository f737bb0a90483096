//! Times a requester that WRITEs to a peer in memory, and a `memcpy` of the same data between the
//! same places. Prints the bytes, and the seconds of each.

use std::hint::black_box;
use std::time::Instant;

use ibraw_packets::{Batch, Route, Timestamp, Wire};
use ibraw_peer::{
    Config, Error, Path, Peer, QpSettings, Region, Requester, RequesterConfig, Status, WorkRequest,
};

const MEMORY: usize = 256 << 20;
const MESSAGE: usize = 64 << 10;
const PASSES: usize = 8;
const DEPTH: usize = 4;

fn main() -> Result<(), Error> {
    let mut qp = QpSettings::default();
    qp.mtu = 4096;
    let mut served = Config::default();
    (served.qp, served.region) = (Some(qp), Region::new(vec![1; MEMORY]));
    let mut peer = Peer::new(served)?;
    let mut own = RequesterConfig::default();
    own.region.bytes = (0..MEMORY).map(|at| (at % 251) as u8).collect();
    let mut requester = Requester::new(own)?;
    requester.add_qp(Path::new(Wire::Roce2, &Route::default()), qp)?;

    let places = (0..PASSES).flat_map(|_| (0..MEMORY).step_by(MESSAGE));
    let mut writes = places.clone().map(|at| {
        WorkRequest::write(at..at + MESSAGE, Region::DEFAULT_VA + at as u64, Region::DEFAULT_RKEY)
    });
    let (mut requests, mut answers) = (Batch::new(), Batch::new());
    let (mut now, mut in_flight) = (Timestamp(0), 0);
    let start = Instant::now();
    loop {
        for write in writes.by_ref().take(DEPTH - in_flight) {
            requester.post(qp.qpn, write)?;
            in_flight += 1;
        }
        if in_flight == 0 {
            break;
        }
        now.0 += 1000;
        requester.advance(now, &mut requests);
        requests.iter().for_each(|frame| _ = peer.receive(now, frame, &mut answers));
        requests.clear();
        answers.iter().for_each(|frame| _ = requester.receive(now, frame, &mut requests));
        answers.clear();
        while let Some(completion) = requester.next_completion() {
            assert_eq!(completion.status, Status::Success);
            in_flight -= 1;
        }
    }
    let writing = start.elapsed();
    assert!(peer.region().bytes == requester.memory(), "the data did not arrive");

    let start = Instant::now();
    for at in places {
        let source = &requester.memory()[at..at + MESSAGE];
        black_box(peer.memory_mut())[at..at + MESSAGE].copy_from_slice(source);
    }
    println!("{} {} {}", PASSES * MEMORY, writing.as_secs_f64(), start.elapsed().as_secs_f64());
    Ok(())
}
