//! The top-level help, which lists the commands by job. clap has only one list.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

const JOBS: [(&str, &[&str]); 4] = [
    ("Compose frames, or query a fabric", &["send", "replay", "fields"]),
    ("Test a device", &["run", "load", "respond", "bridge"]),
    ("Debug a capture", &["capture", "decode", "check", "compare", "io"]),
    ("Set up", &["devices", "selftest", "extcap", "completions", "man"]),
];

pub(crate) fn by_job(ibraw: Command) -> Command {
    let (heading, literal) = (ibraw.get_styles().get_header(), ibraw.get_styles().get_literal());
    let mut template = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (job, names) in JOBS {
        _ = writeln!(template, "\n{heading}{job}:{heading:#}");
        for command in names.iter().filter_map(|name| ibraw.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().cloned());
            _ = writeln!(template, "  {literal}{name:12}{literal:#} {}", about.unwrap_or_default());
        }
    }
    _ = write!(template, "\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    ibraw.help_template(template)
}
