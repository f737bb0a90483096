//! `ibraw bridge`, as far as it needs no port.

use crate::harness::{Folder, assert_has};

#[test]
fn mistakes_are_named_before_any_port_or_file_is_opened() {
    let folder = Folder::new();
    for (flags, cause) in [
        ("--fault 'drop@1 if direction == a-to-c'", "a-to-b"),
        ("--rate 1gbps --queue 64K --ecn-above 64K", "no frame would be marked"),
        ("--rate 1gbps --queue 65M", "67108864"),
        ("--plot psn.png", "must end in .svg"),
        ("-w - --check", "need standard output"),
    ] {
        assert_has(&folder.refused(&format!("bridge absent0 absent1 {flags}")), &[cause]);
    }
    let error = folder.refused("bridge absent0 mad:mlx4_0/1 --ecn-above 1K");
    assert_has(&error, &["whole Ethernet frames", "--ecn-above has no effect without --rate"]);
}
