//! Scripts, read and then run against the software peer. The head is the script, and the frames
//! wait on its port.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fastrand::Rng;
use ibraw_fuzz::model::{self, Model};
use ibraw_fuzz::vocabulary::{self, pick};
use ibraw_fuzz::{catalogue, input, invariants, mutate::mutate};
use ibraw_packets::Link;
use ibraw_script::Script;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, Some(word))
});

const MAIN: &str = "main.ibs";
static INCLUDES: LazyLock<Vec<(PathBuf, String)>> = LazyLock::new(|| model::scripts("setup"));

fn seeds() -> Vec<Vec<u8>> {
    const WITH_FRAMES: &[(&str, &str)] = &[
        ("accept port=1 psn=0xfffffe private=hex:0102\ndisconnect", "cm-req cm_service.port=1"),
        (
            "await rc-write payload=count:600\nsend rc-ack",
            "cnp\nrc-write mtu=256 payload=count:600",
        ),
        ("expect rc-read-request\nsend rc-read-response payload=zero:$reth.len", "rc-read-request"),
        ("expect rc-send\nprint $(payload[1..3]) $ip.src", "rc-send payload=text:hello"),
        ("expect smp\nlet a=$node_description.node_string", "smp node_description.node_string=a"),
        ("repeat 3 i\nlet a=$(1 << $i | 7 % 2 * (3 - 4))\nprint $a\nend", ""),
        (
            "expect\nif kind == rc-ack && !(bth.psn > 1ms)\nassert payload != text:a\nelse if 1\nelse\nend",
            "rc-ack",
        ),
        ("connect port=7175 as a\nsend rc-fetch-add atomic.va=0,8\nconnection b\non a await", ""),
        ("option a=1\nignore cnp\nwait 1ms\nexpect nothing for=1ms", "cnp\nrc-ack"),
        ("default within=1s bth.psn=3\nexpect rc-ack bth.psn=1..5\ninclude main.ibs", "rc-ack"),
    ];
    let own = WITH_FRAMES
        .iter()
        .map(|(script, frames)| input::encode(script.as_bytes(), catalogue::build(frames).iter()));
    let suite = model::scripts("").into_iter().chain(INCLUDES.clone());
    // Mutating a comment teaches nothing.
    let statements = |text: &str| {
        text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n")
    };
    own.chain(suite.map(|(_, text)| statements(&text).into_bytes())).collect()
}

fn word(rng: &mut Rng, line: &str) -> String {
    const VERBS: &[&str] = &[
        "send",
        "expect",
        "await",
        "ignore",
        "wait",
        "default",
        "let",
        "option",
        "print",
        "connect",
        "accept",
        "disconnect",
        "repeat",
        "end",
        "include",
        "expect nothing",
        "assert",
        "if",
        "else",
        "else if",
        "connection a",
        "use a",
        "on a",
        "need rc",
        "need read|peek",
        "skip",
        "fail",
        "peek 0",
        "include setup/ask.ibs with",
    ];
    const NAMES: &[&str] = &[
        "a",
        "psn",
        "peer_psn",
        "qpn",
        "peer_qpn",
        "mtu",
        "peer",
        "port",
        "private",
        "within",
        "for",
        "payload",
        "payload_len",
        "random",
        "bth.psn",
        "reth.len",
        "ip.src",
        "kind",
        "time",
        "arrival",
    ];
    const OPERATORS: &[&str] =
        &["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", ">=", "&&", "||!"];
    let (name, other) = (pick(rng, NAMES), pick(rng, NAMES));
    let (operator, value) = (pick(rng, OPERATORS), vocabulary::odd_value(rng));
    match rng.u8(..10) {
        0 => format!("\n{}", pick(rng, VERBS)),
        1 => format!("\n{} {}", pick(rng, &VERBS[..4]), vocabulary::kind(rng)),
        2 => format!("\nlet {name}={value}\n"),
        3 => format!("{name}={value}"),
        4 => format!("{name}=$({other}{operator}{value})"),
        5 => format!("{name}=$(number({other}[{}..{}]))", rng.u8(..9), rng.u8(..20)),
        6 => format!("{operator}${name}"),
        _ => vocabulary::assignment(rng, line),
    }
}

fn check(data: &[u8]) {
    let (head, frames) = input::decode(data);
    let text = String::from_utf8_lossy(head);
    let mut files = |path: &Path| match INCLUDES.iter().find(|(known, _)| known == path) {
        Some((_, text)) => Ok(text.clone()),
        None if path == Path::new(MAIN) => Ok(text.to_string()),
        None => Err("no such file".to_owned()),
    };
    let is_native = frames.get(0).is_some_and(|frame| frame.link == Link::INFINIBAND);
    let link = if is_native { Link::INFINIBAND } else { Link::ETHERNET };
    let outcome = Script::load(Path::new(MAIN), &mut files)
        .inspect(|script| assert!(script.inputs(&[]).contains(&MAIN.into())))
        .and_then(|script| Model::new(link, frames).run(&script));
    if let Err(error) = outcome {
        invariants::assert_plain_lines(&error.to_string());
        if let Some(line) = error.lines().first() {
            invariants::assert_points_into(error.diagnostic(), line.text());
        }
    }
}
