//! Standard output, and the flags that say how frames are printed there.

use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
pub(crate) use ibraw_engine::print::title;
use ibraw_engine::print::{Format, Printer};

use crate::report::Located;
use crate::stdout::Stdout;

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    /// One line a frame
    Summary,
    /// Every field, by header
    Tree,
    /// One object a line
    Json,
    /// Lines that `send -f` turns back into the same bytes
    Frames,
    /// The bytes, one frame a line
    Hex,
}

#[derive(clap::Args)]
pub(crate) struct PrintFlags {
    /// How to print frames
    #[arg(long, ignore_case = true)]
    format: Option<FormatName>,

    /// Print only these fields, such as bth.dest_qp,bth.psn, with tabs between; also frame, time, len, kind, wire, icrc, vcrc,
    /// payload and payload_len
    #[arg(long, value_name = "FIELDS", conflicts_with = "format")]
    fields: Vec<String>,

    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
}

impl PrintFlags {
    pub(crate) fn printer(&self, default: Format) -> Result<Printer> {
        let list = self.fields.join(",");
        let format = match self.format {
            None if self.fields.is_empty() => default,
            None => Format::fields(&list).map_err(|it| Located::in_flag(it, "--fields", &list))?,
            Some(FormatName::Summary) => Format::Summary,
            Some(FormatName::Tree) => Format::Tree,
            Some(FormatName::Json) => Format::Json,
            Some(FormatName::Frames) => Format::Frames,
            Some(FormatName::Hex) => Format::Hex,
        };
        let has_colour = match self.color {
            clap::ColorChoice::Auto => AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            choice => choice == clap::ColorChoice::Always,
        };
        Ok(Printer::new(format, Stdout).with_colour(has_colour))
    }

    /// The printer of a command that may also write `file`. There is one if it was asked for, or
    /// if the command prints `unasked` and `file` leaves standard output free.
    pub(crate) fn beside(
        &self,
        file: Option<&Path>,
        unasked: bool,
        default: Format,
    ) -> Result<Option<Printer>> {
        let is_asked = self.format.is_some() || !self.fields.is_empty();
        let is_taken = file.is_some_and(|path| path.as_os_str() == "-");
        if is_asked && is_taken {
            bail!(
                "-w - takes standard output, so nothing can be printed there; name a file, or drop --format and --fields"
            );
        }
        (is_asked || (unasked && !is_taken)).then(|| self.printer(default)).transpose()
    }
}

/// Writes results. Unlike `print!`, it does not panic on a closed pipe or a full disk.
pub(crate) fn stdout(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .context("cannot write to standard output")
}
