//! `NAME=VALUE` words, which is how C and SystemVerilog describe a model or a work request.

use std::str::FromStr;
use std::time::Duration;

use ibraw_packets::Mac;
use ibraw_packets::language::{Word, parse_duration, parse_number, words};

use crate::boundary::Result;

/// Remembers which names were asked for, so that [`Self::finish`] can refuse all others.
pub(crate) struct Settings<'a> {
    given: Vec<(Word<'a>, Word<'a>)>,
    known: Vec<&'static str>,
}

impl<'a> Settings<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self> {
        let split = |word: Word<'a>| {
            word.split_once("=").ok_or_else(|| format!("{word} is not name=value").into())
        };
        Ok(Self { given: words(text).map(split).collect::<Result<_>>()?, known: Vec::new() })
    }

    /// The last value that `name` was given, as `parse` reads it.
    pub(crate) fn get<T, E: ToString>(
        &mut self,
        name: &'static str,
        parse: impl FnOnce(Word<'a>) -> std::result::Result<T, E>,
    ) -> Result<Option<T>> {
        self.known.push(name);
        let value = self.given.iter().rev().find(|(own, _)| own.is(name));
        let parsed = value.map(|(_, value)| parse(*value)).transpose();
        Ok(parsed.map_err(|error| format!("{name}: {}", error.to_string()))?)
    }

    pub(crate) fn number<T: TryFrom<u128>>(&mut self, name: &'static str) -> Result<Option<T>> {
        self.get(name, parse_number)
    }

    pub(crate) fn required<T: TryFrom<u128>>(&mut self, name: &'static str) -> Result<T> {
        Ok(self.number(name)?.ok_or_else(|| format!("{name}=N is missing"))?)
    }

    /// Leaves `place` as it is unless the number is given.
    pub(crate) fn set<T: TryFrom<u128>>(
        &mut self,
        name: &'static str,
        place: &mut T,
    ) -> Result<()> {
        self.number(name)?.into_iter().for_each(|value| *place = value);
        Ok(())
    }

    pub(crate) fn flag(&mut self, name: &'static str) -> Result<bool> {
        let parse = |value: Word<'_>| match value.text() {
            digit @ ("0" | "1") => Ok(digit == "1"),
            _ => Err("write 0 or 1"),
        };
        Ok(self.get(name, parse)?.unwrap_or(false))
    }

    pub(crate) fn duration(&mut self, name: &'static str) -> Result<Option<Duration>> {
        self.get(name, parse_duration)
    }

    pub(crate) fn mac(&mut self, name: &'static str) -> Result<Option<Mac>> {
        self.get(name, |value| Mac::parse(value.text()).ok_or("write it as 02:00:00:00:00:01"))
    }

    pub(crate) fn parsed<T: FromStr<Err: ToString>>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>> {
        self.get(name, |value| value.text().parse::<T>())
    }

    pub(crate) fn finish(self) -> Result<()> {
        let is_known = |name: Word<'_>| self.known.iter().any(|known| name.is(known));
        let Some((name, _)) = self.given.iter().find(|(name, _)| !is_known(*name)) else {
            return Ok(());
        };
        let help = format!("use one of {}", self.known.join(", "));
        let error = name.error(format!("{name} is not a setting here"));
        Err(error.with_nearest(name.text(), &self.known, help).into())
    }
}
