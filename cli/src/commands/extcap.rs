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

/// What Wireshark asks, and the options that `extcap::options` offers it.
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
                let program = crate::PROGRAM.get().cloned().map_or_else(std::env::current_exe, Ok);
                let path = extcap::install(&folder, &program?)?;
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
        match &self.fifo {
            Some(fifo) if self.capture => {
                let pipe = extcap::Pipe::open(fifo)?;
                crate::stop::catch_signals()?;
                let ended = pipe.capture(&name, &self.options(), filter?, crate::job());
                crate::report::unless_closed_pipe(ended.map_err(Into::into))
            }
            _ if self.extcap_dlts => stdout(extcap::link_types(&name)),
            _ if self.extcap_config => stdout(&extcap::options(&name)),
            // Wireshark checks a filter as it is typed, and takes any output as the complaint.
            _ => filter.map(drop).or_else(|error| stdout(&format!("{error}\n"))),
        }
    }

    fn options(&self) -> ibraw_rawqp::Options {
        let mut options = ibraw_rawqp::Options::monitor();
        (options.all_traffic, options.ring_bytes) = (self.all, self.ring_size);
        options.snaplen = self.snaplen.filter(|&len| len > 0);
        self.mad.apply(&mut options);
        self.ud.apply(&mut options);
        self.sniff.apply(&mut options);
        options
    }
}
