//! Composed frames against Linux soft-RoCE, tshark, scapy and real captures.
#![cfg(target_os = "linux")]

mod catalogue;
mod dc;
mod declared;
mod oracles;
mod recordings;
mod soft_roce;
mod tunnels;

use std::path::Path;

use ibraw_captures::Reader;
use ibraw_packets::Batch;
use ibraw_tests::{Run, command, ibraw};

/// Writes the frames that `lines` describe to `file`.
fn compose(lines: &str, file: &Path) {
    let mut send = command(ibraw()).words("send -f - -w").arg(file).start();
    send.write(lines);
    send.wait().success();
}

fn read(file: &Path) -> Batch {
    Reader::open(file).unwrap().read_all().unwrap()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
