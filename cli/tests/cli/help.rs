//! `--help`, the man pages and the completions: all that is made from the flags' declarations.

use std::collections::BTreeMap;

use crate::harness::{Folder, assert_has};

fn commands(folder: &Folder) -> Vec<String> {
    let commands = answers(folder, "ibraw ");
    assert!(commands.len() > 10, "{commands:?}");
    commands.into_iter().filter(|command| command != "help").collect()
}

fn answers(folder: &Folder, line: &str) -> Vec<String> {
    let output = folder.command("completions bash --line").arg(line).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn each_help_ends_with_examples_whose_flags_exist() {
    let folder = Folder::new();
    for command in commands(&folder).into_iter().chain([String::new()]) {
        for flag in ["-h", "--help"] {
            let help = folder.ok(&format!("{command} {flag}")).replace("\\\n", "");
            let (_, examples) = help.rsplit_once("\n\nExamples:\n").expect(&help);
            assert!(examples.lines().count() >= 2, "{help}");
            for example in examples.lines() {
                // A line that is too long for the help wraps, and then cannot be pasted.
                let words = example.strip_prefix("  ibraw ").expect(example);
                assert!(words.starts_with(&command), "{example}");
                let words = words.split(" > ").next().unwrap().split(" | ").next().unwrap();
                // The words before --help are parsed, and nothing runs.
                folder.ok(&format!("{} --help", words.replace('"', "'")));
            }
        }
    }
}

#[test]
fn the_help_lists_each_command_once_under_a_job() {
    let folder = Folder::new();
    let help = folder.ok("--help");
    let (jobs, _) = help.split_once("\nOptions:").unwrap();
    for command in commands(&folder) {
        assert_eq!(jobs.matches(&format!("\n  {command} ")).count(), 1, "{command} in {jobs}");
    }
    assert_has(jobs, &["Test a device:\n  run ", "Debug a capture:\n  capture "]);
}

#[test]
fn a_flag_is_spelt_alike_in_every_command_and_has_its_help() {
    let folder = Folder::new();
    let mut spellings = BTreeMap::new();
    for command in commands(&folder) {
        let help = folder.ok(&format!("{command} --help"));
        let mut lines = help.lines().map(str::trim);
        while let Some(line) = lines.next() {
            let (spelling, beside) = line.split_once("  ").unwrap_or((line, ""));
            let is_flag = line.starts_with('-') && !line.starts_with("- ");
            let long = spelling.split(' ').find(|word| word.starts_with("--"));
            let Some(long) = long.filter(|_| is_flag && spelling.split(' ').count() <= 3) else {
                continue;
            };
            let described = !beside.is_empty() || lines.next().is_some_and(|next| !next.is_empty());
            assert!(described, "{command} {long} has no help");
            // The peer of a self-test is a port of this host, and that of a load another host.
            if (&*command, long) == ("selftest", "--peer") {
                continue;
            }
            let first = spellings.entry(long.to_owned()).or_insert_with(|| spelling.to_owned());
            assert_eq!(first, spelling, "in {command}");
        }
    }
    assert_eq!(spellings["--interface"], "-i, --interface <PORT>");
}

#[test]
fn each_command_has_a_man_page_with_its_flags_and_examples() {
    let folder = Folder::new();
    folder.ok("man share/man1");
    let page = |name: &str| {
        String::from_utf8(folder.read(&format!("share/man1/{name}.1"))).unwrap().replace("\\-", "-")
    };
    for command in commands(&folder) {
        assert_has(&page("ibraw"), &[&format!("ibraw-{command}(1)")]);
        let flags = answers(&folder, &format!("ibraw {command} --"));
        let page = page(&format!("ibraw-{command}"));
        assert_has(&page, &flags.iter().map(String::as_str).collect::<Vec<_>>());
        assert_has(&page, &[&format!(".SH EXAMPLES\n.nf\nibraw {command}")]);
    }
    folder.write("file", "");
    assert_has(&folder.refused("man file"), &["cannot make file"]);
}

#[test]
fn completions_know_the_flags_and_the_frame_language() {
    let folder = Folder::new();
    for (line, expected) in [
        ("se", "send selftest"),
        ("send --fo", "--format"),
        ("decode x --format=t", "--format=tree"),
        ("send --rate 1 rc-write-f", "rc-write-first"),
        ("send rc-write re", "reth."),
        ("send rc-ack re", ""),
        ("send rc-write -w x.pcap reth.", "reth.va= reth.rkey= reth.len="),
        ("send rc-write ip.tt", "ip.ttl="),
        ("send rc-write vlan.1.p", "vlan.1.pcp="),
        ("send rc-write payload=f", "payload=file:"),
        ("send rc-ack aeth.syndrome=ack,nak-p", "aeth.syndrome=ack,nak-psn-sequence"),
        ("send smp mad.attr=node", "mad.attr=node-description mad.attr=node-info"),
        ("send sa mad.attr=node", "mad.attr=node-record"),
        ("send sa port_info_record.port_info.lm", "port_info_record.port_info.lmc="),
        ("decode x --fields frame,bth.ps", "frame,bth.psn"),
        ("decode x --filter 'mad&&kind==rc-fe", "mad&&kind==rc-fetch-add"),
        ("decode x --filter \"!(bth.de", "!(bth.dest_qp"),
        ("decode x --link inf", "infiniband"),
        ("replay x --set aeth.sy", "aeth.syndrome="),
        ("replay x --map aeth.syndrome:ack=rnr", "aeth.syndrome:ack=rnr-nak"),
        ("check x --fail-on nak,psn-g", "nak,psn-gap"),
        ("capture --class sa,dr", "sa,dr-smp"),
        ("fields cn", "cnp"),
        // File names are the shell's job.
        ("decode ", ""),
        ("send rc-write -w ", ""),
        ("send rc-write payload=file:", ""),
        ("send rc-write é.\u{1b}=\\", ""),
    ] {
        assert_eq!(answers(&folder, &format!("ibraw {line}")).join(" "), expected, "{line}");
    }
    #[cfg(target_os = "linux")]
    assert!(answers(&folder, "ibraw capture -i xdp:l").contains(&"xdp:lo".to_owned()));
}

#[test]
fn each_setting_value_that_is_offered_is_accepted() {
    let folder = Folder::new();
    for setting in ["wire", "mtu", "icrc"] {
        let words = answers(&folder, &format!("ibraw send rc-send {setting}="));
        assert!(words.len() >= 2, "{words:?}");
        words.iter().for_each(|word| drop(folder.ok(&format!("send rc-send {word}"))));
    }
}
