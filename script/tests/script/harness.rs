//! How a test harness uses a session. The far end stands in for the device under test.

use std::time::Duration;

use ibraw_packets::Link;
use ibraw_packets::headers::{Aeth, Bth, Syndrome};
use ibraw_rawqp::memory::{self, MemoryPort};
use ibraw_script::{Error, ErrorKind, Script, Session};

const PATIENCE: Duration = Duration::from_secs(60);

fn patient(port: &mut MemoryPort) -> Session<'_> {
    Session::new(port).with_times(PATIENCE, Duration::ZERO)
}

fn device(mut port: MemoryPort, script: &str) -> std::thread::JoinHandle<Result<(), Error>> {
    let script = Script::parse(script).unwrap();
    std::thread::spawn(move || patient(&mut port).run(&script))
}

#[test]
fn a_gap_gets_a_nak() -> Result<(), Error> {
    let (mut near, far) = memory::pair(Link::ETHERNET);
    let device = device(
        far,
        "accept port=7174
         expect rc-send bth.psn=$peer_psn+1
         send rc-ack aeth.syndrome=nak-psn-sequence bth.psn=$peer_psn
         expect cm-dreq",
    );

    let mut session = patient(&mut near);
    session.connect("ip.dst=192.0.2.2 port=7174")?;
    let expected = session.number("psn")? as u32;
    session.send("rc-send bth.psn=$psn+1 payload=text:too-soon")?;
    let nak = session.expect("rc-ack")?;
    assert_eq!(nak.get(Aeth::SYNDROME), Some(Syndrome::NAK_PSN_SEQUENCE));
    assert_eq!(nak.get(Bth::PSN), Some(expected));
    session.disconnect()?;
    device.join().unwrap()
}

#[test]
fn connections_work_on_every_wire_and_across_the_wrap() -> Result<(), Error> {
    for (link, address) in [
        (Link::ETHERNET, "ip.dst=2001:db8::2 vlan.id=5"),
        (Link::ETHERNET, "grh.dgid=2001:db8::2"),
        (Link::INFINIBAND, "lrh.dlid=2"),
    ] {
        let (mut near, far) = memory::pair(link);
        let device = device(
            far,
            "accept port=1 psn=0xfffffe private=hex:0102
             expect rc-write bth.psn=0xfffffe payload=count:600
             send rc-ack
             expect rc-read-request bth.psn=1
             send rc-read-response payload=zero:$reth.len",
        );
        let mut session = patient(&mut near);
        session.connect(&format!("{address} port=1 mtu=256"))?;
        assert_eq!(session.number("number(private[0..2])")?, 0x102);
        session.send("rc-write payload=count:600")?;
        session.expect("rc-ack bth.psn=0 aeth.msn=1")?;
        session.send("rc-read-request reth.len=1000")?;
        session.expect("rc-read-response bth.psn=1 aeth.msn=2 payload_len=1000")?;
        assert_eq!((session.received().len(), session.number("psn")?), (4, 5));
        device.join().unwrap()?;
    }
    Ok(())
}

#[test]
fn a_rejection_names_its_reason() {
    let (mut near, far) = memory::pair(Link::ETHERNET);
    let device = device(far, "accept port=1");
    let mut session = patient(&mut near);
    let error = session.connect("ip.dst=192.0.2.2 port=2").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert!(error.to_string().contains("invalid-service-id"), "{error}");
    session.connect("ip.dst=192.0.2.2 port=1").unwrap();
    device.join().unwrap().unwrap();
}

#[test]
fn a_harness_owns_its_port_sends_typed_frames_and_keeps_whole_messages() -> Result<(), Error> {
    use ibraw_script::prelude::*;

    let (near, far) = memory::pair(Link::ETHERNET);
    let device = device(
        far,
        "accept port=1 psn=0xffffff
         expect rc-write bth.psn=0xffffff reth.va=0x40 vlan.id=5
         send rc-ack
         send rc-send-imm imm.data=9 payload=$payload",
    );
    let port: Box<dyn Port> = Box::new(near);
    let mut session = Session::from_port(port).with_times(PATIENCE, Duration::ZERO);
    session.connect("ip.dst=2001:db8::2 vlan.id=5 port=1 mtu=256")?;
    let data = Payload::Random { len: 700, seed: 3 };
    session.send_frame(&Frame::new(Kind::RC_WRITE).set(Reth::VA, 0x40).payload(data.clone()))?;
    let (ack, echo) = (session.expect_message("rc-ack")?, session.await_message("rc-send-imm")?);
    assert_eq!((ack.get(Bth::PSN), session.connection().psn), (Some(1), Some(Psn::new(2))));
    assert_eq!((echo.packets().len(), echo.get(ImmDt::DATA)), (3, Some(9)));
    assert_eq!(echo.payload(), data.to_vec().unwrap());
    device.join().unwrap()
}

#[test]
fn a_ports_error_keeps_its_kind_as_the_source() {
    let (mut near, _far) = memory::pair(Link::ETHERNET);
    let error = patient(&mut near).send("rc-ack lrh.dlid=2").unwrap_err();
    let source = std::error::Error::source(&error).and_then(|source| source.downcast_ref());
    assert_eq!(source.map(ibraw_rawqp::Error::kind), Some(ibraw_rawqp::ErrorKind::Refused));
    assert_eq!((error.kind(), error.lines()[0].text()), (ErrorKind::Port, "rc-ack lrh.dlid=2"));
}
