//! `ibraw respond` refuses bad flags before it opens a port. The interop suite has the rest.

use crate::harness::{Folder, assert_has};

const CM: &str = "respond -i absent0 --cm-port 7174";
const QP: &str = "respond -i absent0 --qp 0x11";

#[test]
fn mistakes_are_named_with_their_fix() {
    let folder = Folder::new();
    folder.write("five.bin", "12345");
    let cases: &[(String, &[&str])] = &[
        ("respond -i absent0".into(), &["--cm-port", "--qp"]),
        ("respond -i mad:mlx4_0/1 --cm-port 1".into(), &["whole frames", "raw:"]),
        ("respond -i rc:mlx4_0/1 --cm-port 1".into(), &["whole frames", "raw:"]),
        ("load write -i sniff:mlx4_0/1 --peer ::1".into(), &["whole frames", "raw:"]),
        (QP.into(), &["--peer-qp"]),
        (format!("{QP} --peer-qp 2 --qkey 1"), &["--transport ud"]),
        (format!("{QP} --transport ud --peer-qp 2"), &["leave out --peer-qp"]),
        (format!("{QP} --peer-qp 2 --mtu 1500"), &["1500", "1024"]),
        (format!("{QP} --peer-qp 2 --psn 0x1000000"), &["PSN", "0xffffff"]),
        ("respond -i absent0 --qp 1 --peer-qp 2".into(), &["management"]),
        (format!("{CM} --mtu 256"), &["--qp"]),
        (format!("{CM} --rnr-timer 32"), &["RNR timer", "31"]),
        (format!("{CM} --as-target --echo"), &["--as-target", "--echo"]),
        (format!("{CM} --access rx"), &["r (read)"]),
        (format!("{CM} --region-size 2G"), &["limit of 1073741824 bytes"]),
        (format!("{CM} --va 0xffffffffffffff00"), &["past the last address"]),
        (format!("{CM} --load none.bin"), &["cannot read none.bin"]),
        (
            format!("{CM} --load five.bin --region-size 4"),
            &["five.bin", "4 bytes", "raise --region-size"],
        ),
        (format!("{CM} --save a.pcap -w a.pcap"), &["both name a.pcap"]),
        (format!("{CM} --fault nak@1"), &["nak:remote-access"]),
        (format!("{CM} --fault nak:ack@1"), &["not a NAK"]),
        (format!("{CM} --fault rnr:32@1"), &["0 to 31"]),
        (format!("{CM} --fault ignore@0"), &["count from 1"]),
        (format!("{CM} --fault ignore"), &["which frames"]),
        (format!("{CM} --fault ignor@1"), &["did you mean ignore?"]),
        (format!("{CM} --fault drp@1"), &["drop"]),
    ];
    for (line, parts) in cases {
        assert_has(&folder.refused(line), parts);
    }
}

#[test]
fn a_failed_start_leaves_files_as_they_were() {
    let folder = Folder::new();
    folder.write("region.bin", "region");
    folder.write("old.pcap", "old");
    assert_has(&folder.refused(&format!("{CM} --save region.bin -w old.pcap")), &["absent0"]);
    assert_has(&folder.refused(&format!("{CM} --load old.pcap -w ./old.pcap")), &["old.pcap"]);
    assert_eq!([folder.read("region.bin"), folder.read("old.pcap")], [&b"region"[..], b"old"]);
}
