//! Serves one CM connection, ignoring its second packet, while a requester writes to it. The two
//! run on a pair of ports in memory; `Station::open` takes a real one.
//!
//! `cargo run -p ibraw-engine --example serve_a_connection`

use std::time::Duration;

use ibraw_engine::respond::{Responder, ResponderFaults, Server, Station};
use ibraw_engine::{Driver, Job};
use ibraw_packets::{Link, Route, Wire};
use ibraw_peer::{Config, Event, Path, Peer, Region, Requester, Status, WorkRequest, cm};
use ibraw_rawqp::{Port, memory};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const CM_PORT: u16 = 7174;
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

#[cfg_attr(test, test)]
fn main() -> Result<()> {
    let (near, far) = memory::pair(Link::ETHERNET);
    let client = std::thread::spawn(|| write_once(Box::new(far)));

    let job = Job::new().with_events(|event| eprintln!("{event}"));
    let mut config = Config::default();
    config.cm_port = Some(CM_PORT);
    let mut faults = ResponderFaults::default();
    faults.add("ignore@2")?;
    let responder = Responder::new(Peer::new(config)?, faults, &job);
    let mut server = Server::new(Station::new(Box::new(near), &[]), responder);
    server.serve(PATIENCE, Some(1))?;
    let (responder, closed) = server.finish();
    closed?;

    assert_eq!(responder.totals().ended_connections, 1);
    assert_eq!(responder.peer().region().bytes[..3000], [7; 3000]);
    assert_eq!(client.join().unwrap()?, 1, "NAKs");
    Ok(())
}

/// Connects, writes 3,000 bytes and disconnects. Returns the number of NAKs that it got.
fn write_once(port: Box<dyn Port>) -> Result<u64> {
    let mut driver = Driver::new(port, Requester::new(Default::default())?, &Job::new());
    let mut request = cm::Settings::default();
    request.port = CM_PORT;
    let (qpn, path) = (request.qpn, Path::new(Wire::Roce2, &Route::default()));
    driver.act(|it, now, out| it.connect(now, path, &request, Default::default(), out))??;
    driver.run(PATIENCE, |it, _| matches!(it.next_event(), Some(Event::Connected(_))))?;

    let write = WorkRequest::write(vec![7; 3000], Region::DEFAULT_VA, Region::DEFAULT_RKEY);
    driver.participant_mut().post(qpn, write)?;
    driver.run(PATIENCE, |it, _| {
        it.next_completion().is_some_and(|it| it.status == Status::Success)
    })?;

    let naks = driver.participant().counters(qpn).map_or(0, |counters| counters.naks);
    driver.act(|it, now, out| it.disconnect(now, qpn, out))?;
    Ok(naks)
}
