//! Values that several commands take.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ibraw_captures::AxisBus;
use ibraw_engine::Input;
use ibraw_packets::language::{self, Rate, Word};
use ibraw_packets::storage::Protocol;
use ibraw_packets::{Diagnostic, Faults, Filter, Link};

use crate::report::Located;

pub(crate) fn number<T: TryFrom<u128>>(text: &str) -> Result<T, Diagnostic> {
    language::parse_number(Word::new(text))
}

pub(crate) fn duration(text: &str) -> Result<Duration, Diagnostic> {
    language::parse_duration(Word::new(text))
}

pub(crate) fn rate(text: &str) -> Result<Rate, Diagnostic> {
    language::parse_rate(Word::new(text))
}

/// The value of `--link`.
#[derive(Clone, Copy)]
pub(crate) enum LinkChoice {
    Link(Link),
    Bus(AxisBus),
}

pub(crate) fn link(text: &str) -> Result<LinkChoice> {
    Ok(match text.starts_with("axis") {
        true => LinkChoice::Bus(text.parse()?),
        false => LinkChoice::Link(language::parse_link(Word::new(text))?),
    })
}

/// Opens a capture as `--link` says.
pub(crate) fn open(path: &Path, link: Option<LinkChoice>) -> Result<Input> {
    read_as(Input::open(path, None, crate::job())?, link)
}

pub(crate) fn read_as(input: Input, link: Option<LinkChoice>) -> Result<Input> {
    Ok(match link {
        None => input,
        Some(LinkChoice::Link(link)) => input.with_link(link),
        Some(LinkChoice::Bus(bus)) => input.with_axis(bus)?,
    })
}

pub(crate) fn protocol() -> impl TypedValueParser<Value = Protocol> {
    PossibleValuesParser::new(Protocol::ALL.iter().map(|protocol| protocol.name()))
        .try_map(|name| Protocol::named(&name).ok_or("there is no such protocol"))
}

/// The filter that came with `flag`, if one did.
pub(crate) fn filter(flag: &str, text: Option<&str>) -> Result<Option<Filter>> {
    text.map(|text| Ok(Filter::parse(text).map_err(|error| Located::in_flag(error, flag, text))?))
        .transpose()
}

pub(crate) fn faults(texts: &[String], seed: u64) -> Result<Faults> {
    let mut faults = Faults::new(seed);
    for text in texts {
        faults.add(text).map_err(|error| Located::in_flag(error, "--fault", text))?;
    }
    Ok(faults)
}

/// The seed that was given, or a new one.
pub(crate) fn seed(given: Option<u64>) -> u64 {
    given.unwrap_or_else(|| RandomState::new().hash_one(()))
}
