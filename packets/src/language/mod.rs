//! The frame language: one line is one frame or message, as a kind and `name=value` words.
//!
//! ```
//! use ibraw_packets::language;
//!
//! let naks = language::build("rc-ack bth.psn=0..999 aeth.syndrome=nak-psn-sequence icrc=bad")?;
//! assert_eq!(naks.len(), 1000);
//!
//! let error = language::build("rc-ack bth.pns=1").unwrap_err();
//! assert_eq!(error.help(), Some("did you mean `bth.psn`?"));
//! assert_eq!(error.span(), 7..14);
//! # Ok::<(), ibraw_packets::Diagnostic>(())
//! ```
//!
//! [`build`] holds every frame in memory. [`Spec`] and [`Generator`] make them a batch at a time,
//! and take payload files and a port's addresses from an [`Environment`].
//!
//! A larger language, such as that of scripts, is made of the same parts: [`words`] splits a line
//! into [`Word`]s, which know their place in it, and the `parse_` functions read one word each.

mod comparison;
mod diagnostic;
mod filter;
mod generator;
mod header_file;
mod memo;
pub(crate) mod names;
mod print;
mod psn_runs;
pub(crate) mod quantity;
pub(crate) mod selector;
mod spec;
mod stencil;
pub(crate) mod sweep;
pub(crate) mod value;
mod word;

pub use diagnostic::{Diagnostic, nearest};
pub use filter::{Filter, MAX_FILTER_DEPTH, PsnPlace};
pub use generator::{Environment, Generator, Offline};
pub use header_file::{
    HeaderFile, MAX_DECLARED_HEADER_BYTES, MAX_DECLARED_RUN, MAX_HEADER_FILE_BYTES,
};
pub use names::{FieldName, LINKS, link_name, parse_kind, parse_link};
pub use print::describe;
pub use psn_runs::MAX_SWEPT_QPS;
pub use quantity::{Rate, parse_duration, parse_number, parse_rate};
pub use selector::Selector;
pub use spec::{MAX_LINE_FIELDS, SETTINGS, Spec};
pub use value::{PayloadText, parse_payload, parse_value};
pub use word::{Word, words};

use crate::Batch;
pub use crate::registry::{MAX_DECLARED_HEADERS, MAX_PAYLOAD_RULES};

/// The most bytes that [`build`] holds. A [`Generator`] has no limit.
pub const MAX_BUILT_BYTES: usize = 256 << 20;

/// Builds the frames of each line of `text`, with no port, no files and the seed 0.
pub fn build(text: &str) -> Result<Batch, Diagnostic> {
    let mut batch = Batch::new();
    let whole = Word::new(text);
    for line in whole.split('\n') {
        build_line(line.text(), &mut batch).map_err(|error| {
            let (start, span) = (line.span().start, error.span());
            error.with_span(start + span.start..start + span.end)
        })?;
    }
    Ok(batch)
}

fn build_line(line: &str, batch: &mut Batch) -> Result<(), Diagnostic> {
    const STEP: usize = 256;
    let Some(spec) = Spec::parse(line)? else { return Ok(()) };
    let mut generator = spec.generator(None, 0, &mut Offline)?;
    while generator.fill(batch, batch.len() + STEP, &mut Offline)? {
        if batch.byte_len().max(batch.len() * size_of::<crate::Record<'_>>()) > MAX_BUILT_BYTES {
            return Err(Diagnostic::new(
                0..line.len(),
                format!("the frames are past the limit of {MAX_BUILT_BYTES} bytes"),
            )
            .with_help("make them a batch at a time, with a Generator"));
        }
    }
    Ok(())
}
