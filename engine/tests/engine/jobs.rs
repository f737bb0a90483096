//! A job's events, its stop token and its errors.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};

use ibraw_captures::{ReadError, Reader};
use ibraw_engine::capture::Capture;
use ibraw_engine::{Composer, Error, Event, Input, Job, Output, Recorder, Stop};
use ibraw_packets::{Faults, Link};
use ibraw_rawqp::{Port, memory};

use crate::{acks, psns};

#[test]
fn events_go_to_the_sink() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = heard.clone();
    let job = Job::new().with_events(move |event| sink.lock().unwrap().push(event.to_string()));
    let mut faults = Faults::new(0);
    faults.add("drop@9").unwrap();
    let mut composer = Composer::new(Output::new(&job).with_faults(faults).unwrap());
    composer.send_line("rc-ack").unwrap();
    assert_eq!(composer.finish().unwrap().frames, 1);
    assert_eq!(*heard.lock().unwrap(), ["drop@9 changed no frame"]);
}

#[test]
fn a_stopped_capture_takes_what_is_queued_and_accounts_for_every_frame() {
    let (folder, stop) = (tempfile::tempdir().unwrap(), Stop::new());
    let job = Job::new().with_stop(stop.clone()).with_events(move |event| {
        if matches!(event, Event::Listening(_)) {
            stop.request();
        }
    });
    let (mut near, mut far) = memory::pair(Link::ETHERNET);
    far.send(&acks("1..10")).unwrap();
    let mut capture = Capture::default();
    capture.filter = Some(ibraw_packets::Filter::parse("bth.psn < 9").unwrap());
    capture.last = NonZeroU64::new(3);
    let path = folder.path().join("last.pcapng");
    let totals = capture.run(&mut near, Recorder::new(&path, &job).ok(), None, &job).unwrap();
    assert_eq!((totals.frames, totals.filtered_out, totals.forgotten), (3, 2, 5));
    assert_eq!(psns(&Reader::open(path).unwrap().read_all().unwrap()), [6, 7, 8]);
}

#[test]
fn an_error_keeps_the_systems_reason() {
    let Err(Error::Open { source: ReadError::Io(reason), .. }) =
        Input::open("absent", None, &Job::new())
    else {
        panic!("not the error of a missing file");
    };
    assert_eq!(reason.kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn a_job_guards_its_own_files_only() {
    let (folder, job) = (tempfile::tempdir().unwrap(), Job::new());
    let path = folder.path().join("a.pcap");
    let recorder = Recorder::new(&path, &job).unwrap();
    assert!(matches!(Recorder::new(&path, &job), Err(Error::SharedOutput { .. })));
    recorder.finish().unwrap();
    Input::open(&path, None, &job).unwrap();
    assert!(matches!(Recorder::new(&path, &job), Err(Error::Write(_))));
    Recorder::new(&path, &Job::new()).unwrap();
}
