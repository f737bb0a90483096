//! `ibraw devices`.

use crate::Outcome;

const EXAMPLES: &str = "\
Examples:
  ibraw devices
  ibraw devices --format json";

/// List HCAs and interfaces, and the -i values that work on each
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How to print them; JSON is one object a line
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[cfg(target_os = "linux")]
pub(crate) fn run(args: Args) -> anyhow::Result<Outcome> {
    let machine = ibraw_engine::devices::Machine::survey().worded(
        |route| {
            let flag = if route.needs_firmware_command { " --allow-firmware-command" } else { "" };
            format!("-i {}{flag}", route.name)
        },
        |obstacle| crate::report::with_flags(obstacle),
    );
    let mut out = String::new();
    match args.format {
        Format::Text => machine.write_text(&mut out),
        Format::Json => machine.write_json(&mut out),
    }?;
    crate::print::stdout(&out)?;
    Ok(Outcome::Done)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn run(_: Args) -> anyhow::Result<Outcome> {
    anyhow::bail!("ports need Linux")
}
