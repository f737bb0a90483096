//! One loop for any participant.

use std::time::Duration;

use ibraw_captures::Reader;
use ibraw_engine::{Driver, Ending, FaultStage, Job, Recorder};
use ibraw_packets::{Batch, Faults, Link};
use ibraw_rawqp::Port;
use ibraw_rawqp::memory::{self, MemoryPort};

use crate::{acks, psns};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// A fault stage on a port sends back what it gets.
fn mirror(faults: &[&str], job: &Job) -> (Driver<FaultStage>, MemoryPort) {
    let (near, far) = memory::pair(Link::ETHERNET);
    let mut stage = Faults::new(0);
    faults.iter().for_each(|fault| stage.add(fault).unwrap());
    (Driver::new(Box::new(near), FaultStage::new(stage), job), far)
}

fn waiting(port: &mut MemoryPort) -> Batch {
    let mut frames = Batch::new();
    port.receive(Duration::ZERO, &mut |frame| _ = frames.push(frame)).unwrap();
    frames
}

#[test]
fn a_burst_of_many_batches_is_answered_in_order_and_recorded_both_ways() {
    let (folder, job) = (tempfile::tempdir().unwrap(), Job::new());
    let path = folder.path().join("both.pcap");
    let (mut driver, mut far) = mirror(&[], &job);
    driver.record(Recorder::new(&path, &job).unwrap()).unwrap();
    far.send(&acks("0..999")).unwrap();
    driver.turn(Duration::ZERO).unwrap();
    assert_eq!(psns(&waiting(&mut far)), Vec::from_iter(0..1000));

    let (_, traffic, closed) = driver.finish();
    closed.unwrap();
    assert_eq!((traffic.received, traffic.sent), (1000, 1000));
    let recorded = Reader::open(path).unwrap().read_all().unwrap();
    assert_eq!(recorded.len(), 2000);
    assert!(recorded.iter().is_sorted_by_key(|frame| frame.time));
}

#[test]
fn a_deadline_wakes_the_participant_and_not_before_its_time() {
    let (mut driver, mut far) = mirror(&["delay:20ms@1"], &Job::new());
    far.send(&acks("7")).unwrap();
    let (start, mut echoed_at) = (driver.now(), None);
    let ending = driver.run(PATIENCE, |_, now| {
        echoed_at = (!waiting(&mut far).is_empty()).then_some(now);
        echoed_at.is_some()
    });
    assert_eq!(ending.unwrap(), Ending::Done);
    assert!(echoed_at.unwrap().since(start) >= Duration::from_millis(20));
}

#[test]
fn a_stop_from_another_thread_ends_a_run_but_not_the_winding_down() {
    let job = Job::new();
    let (mut driver, _far) = mirror(&[], &job);
    let stop = job.stop().clone();
    std::thread::spawn(move || stop.request());
    assert_eq!(driver.run(PATIENCE, |_, _| false).unwrap(), Ending::Stopped);
    assert_eq!(driver.wind_down(Duration::from_millis(1), |_, _| false).unwrap(), Ending::TimeUp);
}
