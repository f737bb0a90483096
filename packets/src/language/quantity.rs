//! Numbers, and numbers with units.

use core::time::Duration;

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while, take_while1};
use nom::character::complete::digit1;
use nom::combinator::{opt, success, value};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use super::{Diagnostic, Word};
use crate::Timestamp;

const NANOS: u128 = 1_000_000_000;

/// A radix and its digits.
fn integer(text: &str) -> IResult<&str, (u32, &str)> {
    let digits = |radix| take_while1(move |letter: char| letter.is_digit(radix) || letter == '_');
    alt((
        (value(16, tag_no_case("0x")), digits(16)),
        (value(2, tag_no_case("0b")), digits(2)),
        (success(10), digits(10)),
    ))
    .parse(text)
}

/// Whole digits and decimals.
fn decimal(text: &str) -> IResult<&str, (&str, Option<&str>)> {
    (digit1, opt(preceded(tag("."), take_while(|letter: char| letter.is_ascii_digit()))))
        .parse(text)
}

/// Reads a decimal, `0x` or `0b` number. `K`, `M` or `G` after it multiplies by a power of 1024.
pub fn parse_number<T: TryFrom<u128>>(word: Word<'_>) -> Result<T, Diagnostic> {
    let malformed = || {
        let help = if word.text().starts_with('-') {
            "values are not negative"
        } else {
            "write it as 100, 0x64 or 4K"
        };
        word.error(format!("{word} is not a number")).with_help(help)
    };
    let (suffix, (radix, digits)) = integer(word.text()).map_err(|_| malformed())?;
    let shift = match suffix.to_ascii_lowercase().as_str() {
        "" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return Err(malformed()),
    };
    let digits = digits.replace('_', "");
    if digits.is_empty() {
        return Err(malformed());
    }
    let number =
        u128::from_str_radix(&digits, radix).ok().and_then(|number| number.checked_mul(1 << shift));
    number.and_then(|number| number.try_into().ok()).ok_or_else(|| {
        word.error(format!("{word} is too large: the limit here is {} bits", size_of::<T>() * 8))
    })
}

/// Splits `1.5ms` into billionths and a unit in lower case.
fn billionths(word: Word<'_>) -> Option<(u128, String)> {
    let (unit, (whole, decimals)) = decimal(word.text()).ok()?;
    let decimals = format!("{:0<9.9}", decimals.unwrap_or(""));
    let whole = whole.parse::<u64>().ok()?;
    Some((u128::from(whole) * NANOS + decimals.parse::<u128>().ok()?, unit.to_lowercase()))
}

/// Reads a time span such as `5ms` or `1.5s`. The units are ns, us, ms, s, m and h; none means s.
pub fn parse_duration(word: Word<'_>) -> Result<Duration, Diagnostic> {
    let nanos = billionths(word).and_then(|(amount, unit)| {
        let unit = match unit.as_str() {
            "ns" => 1,
            "us" | "µs" => 1_000,
            "ms" => 1_000_000,
            "s" | "" => NANOS,
            "m" | "min" => 60 * NANOS,
            "h" => 3600 * NANOS,
            _ => return None,
        };
        u64::try_from(amount.checked_mul(unit)? / NANOS).ok()
    });
    nanos.map(Duration::from_nanos).ok_or_else(|| {
        word.error(format!("{word} is not a length of time"))
            .with_help("write it as 500us, 5ms, 1.5s or 2m")
    })
}

/// Reads seconds since the epoch, with up to nine decimals.
pub(super) fn parse_time(word: Word<'_>) -> Result<Timestamp, Diagnostic> {
    parse_duration(word).map(|since| Timestamp(0).after(since))
}

/// Reads `2.5%` as parts in a billion.
pub(crate) fn parse_percent(word: Word<'_>) -> Result<u64, Diagnostic> {
    match billionths(word) {
        Some((amount, unit)) if unit == "%" && amount <= 100 * NANOS => Ok((amount / 100) as u64),
        _ => Err(word.error(format!("{word} is not a share from 0% to 100%"))),
    }
}

/// How fast frames go.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rate {
    /// Frames a second.
    Frames(f64),
    /// Bits a second, counting the frames' own bytes: no preamble, FCS or gap.
    Bits(f64),
}

/// Reads a rate such as `10kpps`, `1gbps` or `100MB/s`. Prefixes are powers of 1000, or of 1024 as
/// in `MiB/s`. No unit means pps. `Bps` and `B/s`, with that one capital, are bytes.
pub fn parse_rate(word: Word<'_>) -> Result<Rate, Diagnostic> {
    const PREFIXES: [(&str, u32); 7] = [
        ("ki", 1 << 10),
        ("mi", 1 << 20),
        ("gi", 1 << 30),
        ("k", 1_000),
        ("m", 1_000_000),
        ("g", 1_000_000_000),
        ("", 1),
    ];
    let in_bytes = ["Bps", "B/s"].iter().any(|unit| word.text().ends_with(unit));
    let rate = billionths(word).filter(|(amount, _)| *amount > 0).and_then(|(amount, unit)| {
        let (unit, scale) = PREFIXES
            .iter()
            .find_map(|(prefix, scale)| Some((unit.strip_prefix(prefix)?, scale)))?;
        let amount = amount as f64 / 1e9 * f64::from(*scale);
        match unit {
            "" | "pps" | "fps" => Some(Rate::Frames(amount)),
            _ if in_bytes && ["bps", "b/s"].contains(&unit) => Some(Rate::Bits(amount * 8.0)),
            "bps" | "bit" | "bit/s" => Some(Rate::Bits(amount)),
            "b/s" if word.text().ends_with("b/s") => Some(Rate::Bits(amount)),
            _ => None,
        }
    });
    rate.ok_or_else(|| {
        word.error(format!("{word} is not a rate above zero"))
            .with_help("write it as 10kpps for frames, 500Mbps for bits or 100MB/s for bytes")
    })
}
