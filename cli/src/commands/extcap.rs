//! `ibraw extcap`.

use std::path::PathBuf;

use anyhow::Result;

use crate::Outcome;
use crate::port::mad::ListenFlags;
use crate::port::sniff::SniffFlags;
use crate::port::ud::UdFlags;

const EXAMPLES: &str = "\
Examples:
  ibraw extcap install
  ibraw extcap uninstall";

/// Make the ports appear in Wireshark's list of interfaces
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Args {
    /// What to do
    action: Option<Action>,

    /// Wireshark's extcap folder, which `tshark -G folders` names [default: this user's]
    #[arg(long, value_name = "FOLDER", requires = "action")]
    folder: Option<PathBuf>,

    /// Wireshark's own arguments
    #[arg(hide = true, last = true, conflicts_with = "action")]
    wireshark: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Add a launcher to Wireshark's extcap folder
    Install,
    /// Remove it
    Uninstall,
}

/// What Wireshark asks, and the options that [`OPTIONS`] offers it.
#[derive(clap::Parser)]
#[command(name = "ibraw extcap --", no_binary_name = true)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
struct Call {
    #[arg(long)]
    extcap_interfaces: bool,
    #[arg(long, num_args = 0..=1)]
    extcap_version: Option<String>,
    #[arg(long, required_unless_present = "extcap_interfaces")]
    extcap_interface: Option<String>,
    #[arg(long)]
    extcap_dlts: bool,
    #[arg(long)]
    extcap_config: bool,
    #[arg(long)]
    extcap_capture_filter: Option<String>,
    #[arg(long, requires = "fifo")]
    capture: bool,
    #[arg(long)]
    fifo: Option<PathBuf>,
    #[arg(long)]
    all: bool,
    #[arg(long, value_parser = crate::flags::number::<u32>)]
    snaplen: Option<u32>,
    #[arg(long, value_parser = crate::flags::number::<usize>)]
    ring_size: Option<usize>,
    #[command(flatten)]
    mad: ListenFlags,
    #[command(flatten)]
    ud: UdFlags,
    #[command(flatten)]
    sniff: SniffFlags,
}

/// The routes that have an option, and the option in Wireshark's words. A plain interface is `eth`.
#[cfg(target_os = "linux")]
const OPTIONS: &[(&str, &str)] = &[
    ("eth raw", "{call=--all}{display=All traffic, not only RoCE, PFC and PAUSE}{type=boolflag}"),
    ("eth raw sniff ud mad", "{call=--snaplen}{display=Bytes kept of each frame}{type=string}"),
    ("eth raw sniff ud", "{call=--ring-size}{display=Ring size, such as 64M}{type=string}"),
    (
        "sniff",
        "{call=--allow-firmware-command}{display=Allow the firmware command}{type=boolflag}\
         {tooltip=From ConnectX-4 on, capturing writes to the card's configuration space}",
    ),
    ("ud", "{call=--ud-qkey}{display=Q_Key}{type=string}"),
    ("ud", "{call=--ud-pkey}{display=P_Key}{type=string}"),
    ("ud", "{call=--ud-join}{display=Multicast group: an address, or MGID,MLID}{type=string}"),
    ("mad", "{call=--class}{display=Classes, such as sa,0x31}{type=string}{required=true}"),
    ("mad", "{call=--method}{display=Methods, such as trap,report}{type=string}"),
    ("mad", "{call=--oui}{display=Vendor of the classes 0x30 to 0x4f}{type=string}"),
];

#[cfg(target_os = "linux")]
pub(crate) fn run(args: Args) -> Result<Outcome> {
    use clap::Parser;
    use ibraw_engine::extcap;

    use crate::report::status;

    let Some(action) = args.action else {
        anyhow::ensure!(!args.wireshark.is_empty(), "say `install` or `uninstall`");
        return Call::parse_from(args.wireshark).answer().map(|()| Outcome::Done);
    };
    for folder in args.folder.map_or_else(extcap::folders, |folder| Ok(vec![folder]))? {
        match action {
            Action::Install => {
                let path = extcap::install(&folder, &std::env::current_exe()?)?;
                status(format_args!("wrote {}", path.display()));
            }
            Action::Uninstall => match extcap::uninstall(&folder)? {
                Some(path) => status(format_args!("removed {}", path.display())),
                None => status(format_args!("nothing to remove in {}", folder.display())),
            },
        }
    }
    Ok(Outcome::Done)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn run(_: Args) -> Result<Outcome> {
    anyhow::bail!("ports need Linux")
}

#[cfg(target_os = "linux")]
impl Call {
    fn answer(&self) -> Result<()> {
        use ibraw_engine::extcap;

        use crate::print::stdout;

        let Some(interface) = &self.extcap_interface else { return stdout(&extcap::interfaces()) };
        let name = extcap::port(interface)?;
        let text = self.extcap_capture_filter.as_deref().filter(|text| !text.trim().is_empty());
        let filter = crate::flags::filter("the capture filter", text);
        if let Some(fifo) = self.fifo.as_ref().filter(|_| self.capture) {
            return self.capture(&name, filter, fifo);
        }
        if self.extcap_dlts {
            return stdout(extcap::link_types(&name));
        }
        if !self.extcap_config {
            // Wireshark checks a filter as it is typed, and takes any output as the complaint.
            return filter.map(drop).or_else(|error| stdout(&format!("{error}\n")));
        }
        let name = name.to_string();
        let route = name.split_once(':').map_or("eth", |(route, _)| route);
        let offered = OPTIONS.iter().filter(|(routes, _)| routes.split(' ').any(|it| it == route));
        let lines = offered
            .enumerate()
            .map(|(number, (_, option))| format!("arg {{number={number}}}{option}\n"));
        stdout(&lines.collect::<String>())
    }

    /// Wireshark shows all of standard error as an error, so only failures and losses go there.
    fn capture(
        &self,
        name: &ibraw_rawqp::PortName,
        filter: Result<Option<ibraw_packets::Filter>>,
        fifo: &std::path::Path,
    ) -> Result<()> {
        use ibraw_engine::{Job, Recorder, capture::Capture};

        // Wireshark waits until the pipe has been opened, even if we fail.
        let _pipe = std::fs::File::options().append(true).open(fifo)?;
        crate::stop::catch_signals()?;
        let mut options = ibraw_rawqp::Options::monitor();
        (options.all_traffic, options.ring_bytes) = (self.all, self.ring_size);
        options.snaplen = self.snaplen.filter(|&len| len > 0);
        self.mad.apply(&mut options);
        self.ud.apply(&mut options);
        self.sniff.apply(&mut options);
        let (mut capture, job) = (Capture::default(), Job::new().with_stop(crate::stop::token()));
        (capture.filter, capture.snaplen) = (filter?, options.snaplen);
        let mut port = ibraw_rawqp::open(name, &options)?;
        let captured = capture.run(port.as_mut(), Some(Recorder::new(fifo, &job)?), None, &job)?;
        if let Some(dropped @ 1..) = captured.dropped {
            crate::report::warning(format_args!(
                "{name} dropped {dropped} frames; a larger ring helps"
            ));
        }
        let outcome = captured.cut_short.map_or(Ok(()), |error| Err(error.into()));
        crate::report::unless_closed_pipe(outcome)
    }
}
