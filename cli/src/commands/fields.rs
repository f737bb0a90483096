//! `ibraw fields`: the reference, from the table that builds and dissects frames.

use anyhow::Result;
use ibraw_engine::print::reference;

use crate::report::Located;
use crate::{Outcome, print};

/// List the kinds, headers, fields and named values of the frame language
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A header, such as bth, or a kind, such as rc-write
    #[arg(value_name = "HEADER|KIND")]
    name: Option<String>,

    /// Print the whole reference, as Markdown
    #[arg(long, conflicts_with = "name")]
    markdown: bool,
}

const EXAMPLES: &str = "\
Examples:
  ibraw fields
  ibraw fields bth
  ibraw fields rc-write";

pub(crate) fn run(args: Args) -> Result<Outcome> {
    print::stdout(&match args.name.as_deref() {
        None if args.markdown => reference::markdown(),
        None => reference::overview(),
        Some(name) => reference::entry(name).map_err(|error| Located::in_text(error, name))?,
    })?;
    Ok(Outcome::Done)
}
