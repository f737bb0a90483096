//! Beats of a bus and memory files, through the commands.

use crate::harness::{Folder, assert_has};

const WRITE: &str = "send rc-write payload=count:3000";

#[test]
fn beats_are_decoded_checked_replayed_and_compared() {
    let folder = Folder::new();
    let hex = folder.ok(&format!("{WRITE} --format hex"));
    for bits in [8, 64, 512] {
        folder.write("beats", folder.ok(&format!("{WRITE} --format axis:{bits}")));
        let link = format!("--link axis:{bits}");
        assert_eq!(folder.ok(&format!("decode beats {link} --format hex")), hex);
        assert_has(&folder.ok(&format!("check beats {link}")), &["3 frames"]);
        assert_eq!(
            folder.ok(&format!("replay beats {link} --loop 2 --fields icrc")),
            "ok\n".repeat(6)
        );
        assert_has(&folder.ok(&format!("compare beats beats {link}")), &["3 frames in both"]);
    }
    assert_has(
        &folder.refused("decode beats --link axis:64"),
        &["line 1", "wider than on a bus of 64 bits"],
    );
    assert_has(&folder.refused("decode beats"), &["line 1", "TDATA TKEEP TLAST"]);
}

#[test]
fn a_memory_file_is_a_byte_a_line() {
    let folder = Folder::new();
    let (hex, mem) =
        (folder.ok(&format!("{WRITE} --format hex")), folder.ok(&format!("{WRITE} --format MEM")));
    assert!(mem.lines().all(|line| line.len() == 2));
    assert_eq!(mem.replace('\n', ""), hex.lines().skip(1).collect::<String>());
    assert_eq!(folder.feed("decode - --format hex", mem).exits(0).text(), hex);
}

#[test]
fn a_bus_needs_a_width_of_whole_bytes() {
    let folder = Folder::new();
    for line in ["send cnp --format axis", "send cnp --format axis:12", "decode - --link axis:0"] {
        assert_has(&folder.refused(line), &["axis:BITS"]);
    }
}
