//! Records a WRITE of five packets, replays the file without the third, and checks the copy.
//!
//! `cargo run -p ibraw-engine --example replay_with_a_fault`

use ibraw_check::{Checker, Rule};
use ibraw_engine::check::Check;
use ibraw_engine::replay::Replay;
use ibraw_engine::{Composer, Input, Job, Output, Recorder};
use ibraw_packets::Faults;

#[cfg_attr(test, test)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (whole, lossy) = (folder.path().join("whole.pcap"), folder.path().join("lossy.pcap"));
    let job = Job::new().with_events(|event| eprintln!("{event}"));

    let mut composer = Composer::new(Output::new(&job).with_recorder(Recorder::new(&whole, &job)?));
    composer.send_line("rc-write reth.va=0x1000 payload=count:5000")?;
    composer.finish()?;

    let mut faults = Faults::new(0);
    faults.add("drop@3")?;
    let output =
        Output::new(&job).with_recorder(Recorder::new(&lossy, &job)?).with_faults(faults)?;
    let mut replay = Replay::default();
    replay.edits.set("bth.psn+=100")?;
    let replayed = replay.run(Input::open(&whole, None, &job)?, output)?;
    assert_eq!(replayed.sent.frames, 4);

    let mut check = Check::new(Checker::new(), Vec::new(), &job);
    check.read(Input::open(&lossy, None, &job)?)?;
    let (_, findings) = check.finish();
    assert_eq!((findings[0].frame, findings[0].rule), (3, Rule::PsnGap));
    println!("{}", findings[0].message);
    Ok(())
}
