//! Scripts with the headers and kinds of a header file.

use ibraw_packets::language::HeaderFile;

use crate::language::{blamed, fields, run};

const FILE: &str = "
header sack
  base_psn 32
kind my-sack opcode=0xdc headers=sack
header app
  seq 32
payload app if bth.pkey == 0x11";

#[test]
fn a_script_expects_reads_and_sends_them() {
    HeaderFile::parse(FILE).unwrap().declare().unwrap();
    let incoming = "rc-send bth.pkey=0x11 app.seq=7 payload=count:1500\nmy-sack sack.base_psn=3";
    let script = "default ip.dst=192.0.2.2 icrc=bad
        expect rc-send app.seq=7 payload=count:1500
        send my-sack sack.base_psn=$app.seq+1
        expect my-sack sack.base_psn=3";
    let sent = run(script, incoming).unwrap();
    assert_eq!(fields(&sent, "kind sack.base_psn icrc"), ["my-sack|8|bad|"]);
    assert_eq!(blamed(&run("expect rc-send app.seq=8", incoming).unwrap_err()), "app.seq=8");
    // With no field of the header named, the payload is all of it.
    run(
        "expect rc-send payload=hex:000000076869",
        "rc-send bth.pkey=0x11 app.seq=7 payload=text:hi",
    )
    .unwrap();
}
