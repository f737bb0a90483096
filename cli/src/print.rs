//! Standard output, and the flags that say how frames are printed there.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, Command};
pub(crate) use ibraw_engine::print::title;
use ibraw_engine::print::{Format, Printer};

use crate::report::Located;
use crate::stdout::Stdout;

const FORMATS: [(&str, Format, &str); 6] = [
    ("summary", Format::Summary, "One line a frame"),
    ("tree", Format::Tree, "Every field, by header"),
    ("json", Format::Json, "One object a line"),
    ("frames", Format::Frames, "Lines that `send -f` turns back into the same bytes"),
    ("hex", Format::Hex, "The bytes, one frame a line"),
    ("mem", Format::Mem, "A byte a line, for $readmemh"),
];

/// Reads a name of [`FORMATS`], or `axis:BITS`.
#[derive(Clone)]
struct FormatParser;

impl TypedValueParser for FormatParser {
    type Value = Format;

    fn parse_ref(
        &self,
        command: &Command,
        flag: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Format, clap::Error> {
        let text = value.to_string_lossy().to_lowercase();
        if text.starts_with("axis") {
            return (|text: &str| text.to_lowercase().parse().map(Format::Axis))
                .parse_ref(command, flag, value);
        }
        PossibleValuesParser::new(self.possible_values().into_iter().flatten())
            .parse_ref(command, flag, value)?;
        Ok(FORMATS.into_iter().find(|(name, ..)| *name == text).map_or(Format::Summary, |it| it.1))
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let names = FORMATS.map(|(name, _, help)| PossibleValue::new(name).help(help));
        let axis = PossibleValue::new("axis:64")
            .help("A beat a line, on a bus of this or any other width");
        Some(Box::new(names.into_iter().chain([axis])))
    }
}

#[derive(clap::Args)]
pub(crate) struct PrintFlags {
    /// How to print frames
    #[arg(long, ignore_case = true, value_parser = FormatParser)]
    format: Option<Format>,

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
        let format = match &self.format {
            None if self.fields.is_empty() => default,
            None => Format::fields(&list).map_err(|it| Located::in_flag(it, "--fields", &list))?,
            Some(format) => format.clone(),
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
