//! A flag that can have no effect is named. The ports do not exist, which shows only afterwards.

use crate::harness::Folder;

const MAD: [&str; 5] = ["--window 4", "--timeout 1s", "--retries 1", "--allow-set", "--raw-rmpp"];
const UD: [&str; 4] = ["--ud-qkey 5", "--ud-pkey 5", "--ud-psn 5", "--ud-join 239.1.2.3"];
const QP: &str = "respond -i absent0 --qp 5";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.ok("send rc-ack -w in.pcap");
    folder.write("a.ibs", "send rc-ack ip.dst=192.0.2.2\n");
    folder
}

#[track_caller]
fn assert_named(folder: &Folder, line: &str, flags: &[&str], is_ignored: bool) {
    let stderr = folder.run(&format!("{line} {}", flags.join(" "))).stderr;
    assert!(!stderr.contains("Usage:"), "{stderr}");
    for name in flags.iter().filter_map(|flag| flag.split(' ').next()) {
        let names = |it: &&str| it.contains(&format!("{name} ")) && it.contains("has no effect");
        assert_eq!(
            stderr.lines().filter(names).count(),
            usize::from(is_ignored),
            "{line} {name}:\n{stderr}"
        );
    }
}

#[test]
fn the_flags_of_a_route_are_named_on_every_other() {
    let folder = folder();
    for port in
        ["", "absent0", "xdp:absent0", "raw:absent/1", "ud:absent/1", "MAD:absent/1", "ipath:99/1"]
    {
        let (is_mad, is_ud) = (port.starts_with("MAD:"), port.starts_with("ud:"));
        let on =
            |offline: &str| if port.is_empty() { offline.to_owned() } else { format!("-i {port}") };
        for command in ["send rc-ack", "replay in.pcap"] {
            let line = format!("{command} {}", on(""));
            assert_named(&folder, &line, &MAD, !is_mad);
            assert_named(&folder, &line, &["--ud-psn 5"], !is_ud);
        }
        let run = format!("run a.ibs {}", on("--dry-run"));
        assert_named(&folder, &run, &[&MAD[..], &["--class sa"]].concat(), !is_mad);
        assert_named(&folder, &run, &UD, !is_ud);
        let check = format!("check {}", on("in.pcap"));
        assert_named(&folder, &check, &["--class sa", "--method get", "--as-sm"], !is_mad);
        assert_named(&folder, &check, &["--ud-qkey 5", "--ud-join 239.1.2.3"], !is_ud);
    }
}

#[test]
fn other_flags_are_named_only_where_they_have_no_effect() {
    let folder = folder();
    for (flags, ignored_in, used_in) in [
        (
            &["--junit r.xml", "--write r.pcap", "--seed 1", "--within 1s"][..],
            "run a.ibs --dry-run",
            "run a.ibs -i absent0",
        ),
        (&["--var a=1"], "run --list", "run a.ibs --dry-run"),
        (&["--threads 2"], "send rc-ack -i mad:absent/1", "send rc-ack -i absent0"),
        (&["--all", "--ring-size 1M"], "capture -i mad:absent/1", "capture -i raw:absent/1"),
        (
            &["--ud-qkey 5", "--ud-join 239.1.2.3"],
            "send rc-ack -i ud:absent/1",
            "capture -i ud:absent/1",
        ),
        (&["--ud-psn 5"], "capture -i ud:absent/1", "send rc-ack -i ud:absent/1"),
        (&["--rate 1kpps"], "send rc-ack --format hex", "send rc-ack --format json"),
        (&["--no-unwrap"], "replay in.pcap", "replay in.pcap -i absent0"),
        (&["--color always"], "decode in.pcap", "decode in.pcap --format tree"),
        (&["--color always"], "send rc-ack -w out.pcap", "send rc-ack"),
        (
            &["--send-psn 1", "--ack-timeout 1s"],
            &format!("{QP} --peer-qp 6"),
            &format!("{QP} --peer-qp 6 --echo"),
        ),
        (
            &["--va 1", "--psn 1", "--rnr-timer 1"],
            &format!("{QP} --transport ud"),
            &format!("{QP} --peer-qp 6"),
        ),
    ] {
        assert_named(&folder, ignored_in, flags, true);
        assert_named(&folder, used_in, flags, false);
    }
}

#[test]
fn an_ignored_flag_changes_no_result() {
    let folder = folder();
    assert_eq!(folder.ok("send rc-ack --window 4 --fields len"), "62\n");
    folder.ok("run a.ibs --dry-run --junit r.xml");
    assert!(!folder.path("r.xml").exists());
}
