//! The manual's commands for cards, on the stand-ins.

use ibraw_tests::manual::{Outcome, Page};
use ibraw_tests::{Netns, Place, Run, ibraw};

use crate::card::Card;
use crate::ipath::Device;

#[test]
fn the_commands_for_cards_work() {
    let lab = Netns::veth();
    let neighbour = "ip neigh add 10.0.0.2 lladdr 02:78:00:00:00:02 dev veth0";
    lab.shell(&format!("ip addr add 10.0.0.1/24 dev veth0; {neighbour}")).run();
    let (roce, native) = (Card::ethernet(&lab, "veth0"), Card::native(&lab));
    let sniffers = ["mlx4", "mlx5"].map(|driver| Card::sniffing(&lab, driver));
    for page in Page::for_lab("stand-in") {
        page.follow(Some("stand-in"), lab.folder(), &ibraw(), |step| {
            let Some(line) =
                step.command.strip_prefix("ibraw ").filter(|line| line.contains(" -i "))
            else {
                return Outcome::Ended(lab.shell(&step.script()).finish());
            };
            if line.contains("ipath:") {
                return Outcome::Ended(Device::new().run(line).0);
            }
            let card = match (line.contains("sniff:"), line.contains("mlx4_0")) {
                (true, is_older) => &sniffers[usize::from(!is_older)],
                (false, true) => &native,
                (false, false) => &roce,
            };
            let line = line.replace("mlx4_0", "standin0").replace("mlx5_0", "standin0");
            let mut ibraw = card.ibraw(&line.replace("eth1", "veth1"));
            match line.split(' ').next().unwrap() {
                "capture" | "check" => ibraw.words("--duration 1ms"),
                "selftest" => ibraw.words("--wait 60s"),
                _ => &mut ibraw,
            };
            let ended = ibraw.finish();
            card.account();
            Outcome::Ended(ended)
        });
    }
}
