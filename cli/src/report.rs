//! What goes to standard error: errors, carets under bad input, warnings and totals.

use std::fmt;
use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::AnsiColor;
use ibraw_captures::WriteError;
use ibraw_engine::Error;
pub(crate) use ibraw_engine::print::counted;
use ibraw_packets::Diagnostic;

/// A diagnostic with the line that it points into.
#[derive(Debug)]
pub(crate) struct Located {
    diagnostic: Diagnostic,
    line: String,
    /// A file's name, or the flag that the text came with.
    origin: Option<String>,
    line_number: usize,
}

impl Located {
    /// For the words of the command line.
    pub(crate) fn in_text(diagnostic: Diagnostic, text: &str) -> Self {
        Self { diagnostic, line: text.to_owned(), origin: None, line_number: 1 }
    }

    /// For the value of a flag such as `--filter`.
    pub(crate) fn in_flag(diagnostic: Diagnostic, flag: &str, text: &str) -> Self {
        Self::in_file(diagnostic, flag, 1, text)
    }

    pub(crate) fn in_file(
        diagnostic: Diagnostic,
        name: &str,
        line_number: usize,
        line: &str,
    ) -> Self {
        Self { diagnostic, line: line.to_owned(), origin: Some(name.to_owned()), line_number }
    }

    /// The message, the line with a caret under the fault, and the help, with colour codes.
    pub(crate) fn render(&self) -> String {
        let span = self.diagnostic.span();
        let span =
            self.line.floor_char_boundary(span.start)..self.line.ceil_char_boundary(span.end);
        let snippet = Snippet::source(&self.line)
            .path(self.origin.as_deref())
            .line_start(self.line_number)
            .annotation(AnnotationKind::Primary.span(span));
        let help =
            self.diagnostic.help().map(|help| Level::HELP.message(harmless(&with_flags(help))));
        let report = Level::ERROR
            .primary_title(with_flags(self.diagnostic.message()))
            .element(snippet)
            .elements(help);
        Renderer::styled().render(&[report])
    }
}

impl fmt::Display for Located {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.iter().try_for_each(|origin| write!(out, "{origin}:{}: ", self.line_number))?;
        self.diagnostic.fmt(out)
    }
}

impl std::error::Error for Located {}

pub(crate) fn error(error: &anyhow::Error) {
    let of_engine = error.downcast_ref::<Error>();
    if let Some(located) = error.downcast_ref::<Located>() {
        write_line(&located.render());
    } else if let Some(Error::Line { diagnostic, text, origin, .. }) = of_engine {
        let (origin, number) = origin.as_deref().cloned().unzip();
        let (diagnostic, line) = (diagnostic.clone(), text.to_string());
        write_line(
            &Located { diagnostic, line, origin, line_number: number.unwrap_or(1) }.render(),
        );
    } else {
        let advice = of_engine.and_then(crate::wording::advice).map(|it| format!("; {it}"));
        labelled("error", AnsiColor::BrightRed, with_causes(error) + &advice.unwrap_or_default());
    }
}

/// The message and its causes, without those that it already quotes.
fn with_causes(error: &anyhow::Error) -> String {
    let explained =
        |cause: &&(dyn std::error::Error + 'static)| cause.is::<io::Error>() && is_of_port(error);
    let causes = error.chain().skip(1).filter(|cause| !explained(cause)).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

/// A port's message puts its errno in better words.
fn is_of_port(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        cause.is::<ibraw_rawqp::Error>() || matches!(cause.downcast_ref(), Some(Error::Port(_)))
    })
}

/// Rewords the settings and ports that a library's message names as the flags that give them.
pub(crate) fn with_flags(message: impl fmt::Display) -> String {
    const FLAGS: &[(&str, &str)] = &[
        ("the route `", "`-i "),
        ("`Listener::methods`", "--method"),
        ("`Listener::oui`", "--oui"),
        ("`MadOptions::allow_set`", "--allow-set"),
        ("`MadOptions::as_sm`", "--as-sm"),
        ("`MadOptions::listeners`", "--class"),
        ("`MadOptions::raw_rmpp`", "--raw-rmpp"),
        ("`SniffOptions::allow_firmware_command`", "--allow-firmware-command"),
        ("`UdOptions::first_psn`", "--ud-psn"),
        ("`UdOptions::pkey`", "--ud-pkey"),
        ("`UdOptions::qkey`", "--ud-qkey"),
    ];
    FLAGS.iter().fold(message.to_string(), |text, (setting, flag)| text.replace(setting, flag))
}

pub(crate) fn warning(message: impl fmt::Display) {
    labelled("warning", AnsiColor::Yellow, message);
}

/// Progress, totals and notes.
pub(crate) fn status(message: impl fmt::Display) {
    write_line(&harmless(&with_flags(message)));
}

/// Whether the reader of our output has gone, which ends a command quietly.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
            || cause.downcast_ref::<WriteError>().is_some_and(WriteError::is_broken_pipe)
    })
}

/// For a report whose verdict, in the exit status, stands even if nobody reads it.
pub(crate) fn unless_closed_pipe(written: anyhow::Result<()>) -> anyhow::Result<()> {
    written.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

fn labelled(label: &str, colour: AnsiColor, message: impl fmt::Display) {
    let style = colour.on_default().bold();
    write_line(&format!("{style}{label}{style:#}: {}", harmless(&with_flags(message))));
}

/// Names of files and devices can hold anything, and a terminal would obey it.
fn harmless(text: &str) -> String {
    let escape = |letter: char| {
        if letter.is_control() && letter != '\n' {
            letter.escape_default().collect()
        } else {
            letter.to_string()
        }
    };
    text.chars().map(escape).collect()
}

fn write_line(line: &str) {
    crate::progress::clear();
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{line}");
}
