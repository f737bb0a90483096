//! Two captures, which take the stream's frames by the bits of the head's first two bytes. Its
//! third byte is the window.
#![no_main]

use ibraw_check::compare::{Comparer, Side};
use ibraw_fuzz::{catalogue, input, invariants, mutate::mutate};
use ibraw_packets::Batch;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: ibraw_fuzz::sow(seeds), |data: &[u8]| check(data));
fuzz_mutator!(|data: &mut [u8], len: usize, room: usize, seed: u32| {
    mutate(data, len, room, seed, None)
});

fn seeds() -> Vec<Vec<u8>> {
    let repeated = ["rc-send-only bth.psn=1,2,2,3,1,2", "cnp ip.ttl=1,1,2,2 ip.id=1,2"];
    let lines = repeated.map(str::to_owned).into_iter().chain(catalogue::lines());
    lines.map(|text| input::encode(&[0x7b, 0xdd, 9], catalogue::build(&text).iter())).collect()
}

fn check(data: &[u8]) {
    let (head, frames) = input::decode(data);
    let &[first, second, window, ..] = head else { return };
    let [first, second] = [first, second].map(|bits| {
        let chosen = frames.iter().enumerate().filter(|(index, _)| bits >> (index % 8) & 1 != 0);
        chosen.map(|(_, record)| record).collect::<Batch>()
    });
    let comparer = || Comparer::new().with_window(window.into());
    let (differences, totals) = comparer().compare(&first, &second);
    assert_eq!(differences.len() as u64, totals.differences());
    for side in Side::BOTH {
        let capture = &totals.captures[side as usize];
        let alone: u64 = totals.routes.iter().map(|route| route.only[side as usize]).sum();
        let unjudged = capture.before_other + capture.after_other;
        assert_eq!(
            totals.matched() + alone + unjudged,
            capture.compared,
            "every frame is accounted for"
        );
    }
    differences.iter().for_each(|difference| invariants::assert_plain(&difference.to_string()));
    totals.to_string().lines().for_each(invariants::assert_plain);
    assert_eq!(comparer().strict().compare(&first, &first).0, [], "a capture differs from itself");
}
