//! The commands of the README and `docs/` that need a lab. Those for cards are in `verbs/docs.rs`,
//! and those that need nothing in `cli/tests/manual.rs`.

use ibraw_tests::manual::{Outcome, Page, Step};
use ibraw_tests::{IbsimLab, Netns, Place, Run, RxeLab, Target, ibraw};

/// A page that does not start the target itself finds it listening.
const TARGET: &str = "./ibraw-target listen";

/// `respond` runs until the page ends, and the next commands are its requesters.
fn serve_or_finish(place: &impl Place, step: &Step, script: &str) -> Outcome {
    let job = place.shell(script).start();
    if step.command.starts_with("ibraw respond") {
        job.wait_for("responding on");
        return Outcome::Serving(job);
    }
    Outcome::Ended(job.wait())
}

#[test]
fn on_an_interface_with_traffic() {
    for page in Page::for_lab("veth") {
        let lab = Netns::veth();
        lab.shell(
            "ip link add eth0 mtu 9000 up type veth peer name switch mtu 9000
             ip link set switch up
             ip link add eth1 mtu 9000 up type veth peer name far mtu 9000
             ip link set far up
             ip address add 10.0.0.1/24 dev eth0
             ip neighbour add 10.0.0.2 lladdr 02:00:00:00:00:02 dev eth0",
        )
        .run();
        let naks =
            "rc-ack ip.dst=10.0.0.9 eth.dst=02:00:00:00:00:09 aeth.syndrome=nak-psn-sequence";
        let _traffic = lab.ibraw(&format!("send {naks} -c forever --rate 1kpps -i switch")).start();
        page.follow(Some("veth"), lab.folder(), &ibraw(), |step| {
            let script = step.script_with(&["respond", "bridge"].map(|it| (it, "--duration 1ms")));
            let headless = script.replace("wireshark -k -i -", "tshark -r -");
            Outcome::Ended(lab.shell(&headless).finish())
        });
    }
}

#[test]
fn against_soft_roce() {
    let lab = RxeLab::single();
    let guest = lab.guest();
    lab.shell(
        "ip link set tap0 down
         ip link set tap0 name eth0 up
         ip address add 10.0.0.1/24 dev eth0",
    )
    .run();
    guest.shell("ip address add 10.0.0.2/24 dev eth0").run();
    for page in Page::for_lab("soft-roce") {
        let _target = (!page.text.contains(&format!("\n{TARGET}\n"))).then(|| {
            let mut target = Target::start(guest);
            target.ask("listen");
            target
        });
        page.follow(Some("soft-roce"), lab.folder(), &ibraw(), |step| {
            if step.command == TARGET {
                let target = guest.command("./ibraw-target").arg("listen").start();
                target.wait_for("ok cm-port");
                Outcome::Serving(target)
            } else if step.command.starts_with("rdma_") || step.command.starts_with("rping") {
                Outcome::Ended(guest.shell(&step.command).finish())
            } else {
                // One case of the suite ends in silence, which takes all of this time.
                let patience = [("run", "--within 30s"), ("load", "--ack-timeout 1s")];
                serve_or_finish(&*lab, step, &step.script_with(&patience))
            }
        });
    }
}

#[test]
fn in_a_subnet() {
    // A loaded machine must not look like a dead node.
    let patience = [
        ("run", "--timeout 60s --within 60s"),
        ("send", "--timeout 60s"),
        ("replay", "--timeout 60s"),
    ];
    for page in Page::for_lab("ibsim") {
        let lab = IbsimLab::start();
        page.follow(Some("ibsim"), lab.netns.folder(), &ibraw(), |step| {
            let shows_timeout = step.shown.as_ref().is_some_and(|shown| shown.contains("timeout"));
            let is_patient = step.command.contains(" -i ") && !shows_timeout;
            let job =
                lab.shell(&step.script_with(if is_patient { &patience } else { &[] })).start();
            if step.command.starts_with("ibraw capture") {
                job.wait_for("listening");
                lab.console("Unlink \"sw2\"[2]");
            }
            Outcome::Ended(job.wait())
        });
    }
}
