//! One line of the frame language, parsed.

use core::ops::Range;

use super::names::{choose, parse_wire, unknown_name};
use super::psn_runs::PsnRuns;
use super::quantity::parse_time;
use super::sweep::Sweep;
use super::value::{parse_bytes, parse_crc, parse_flips};
use super::{
    Diagnostic, FieldName, PayloadText, Word, parse_kind, parse_link, parse_number, parse_payload,
    parse_value, words,
};
use crate::build::Assignment;
use crate::mad::Mad;
use crate::{BuildError, Frame, Inner, Kind, Payload, Timestamp};

/// The most fields and settings in one line. Each is looked for among the others.
pub const MAX_LINE_FIELDS: usize = 8192;

/// The names without a dot, each with what it takes.
pub const SETTINGS: &[(&str, &str)] = &[
    ("wire", "roce2, roce1 or ib; if unset, the fields and the port decide"),
    ("mtu", "payload bytes in each packet of a message: 256, 512, 1024 (default), 2048 or 4096"),
    ("payload", "text:hi, hex:00ff, file:PATH, zero:4K, count:64 or random:1M"),
    ("psns", "shared or per-qp: PSNs run on through the whole line, or through each QP's messages"),
    ("icrc", "ok (default), bad, or 0x and the four bytes in wire order"),
    ("vcrc", "ok (default), bad, or 0x and the two bytes in wire order"),
    ("padding", "bytes after the payload, in place of the zeros that fill its last word"),
    ("ip_options", "IPv4 options or IPv6 extension headers, as bytes"),
    ("inner", "what a tunnel carries: ethernet, or ip (default in srh and mpls)"),
    ("outer_ip_options", "IPv4 options or IPv6 extension headers after outer_ip, as bytes"),
    ("tunnel_options", "Geneve's options or an SRH's TLVs, as bytes"),
    ("flip", "BYTE.BIT to invert after sealing; bit 0 is the least significant"),
    ("truncate", "the length to cut the frame to after sealing"),
    ("link", "the link type: ethernet, infiniband, sll, sll2, raw-ip, ipv4, ipv6, erf or a number"),
    ("trailer", "bytes after the packet, such as Ethernet's padding and FCS"),
    ("fcs", "ok, bad, or 0x and four bytes: pads to 60 bytes and appends Ethernet's FCS"),
    ("preamble", "1 puts Ethernet's preamble and start delimiter before the frame"),
    ("orig_len", "the frame's length before a recording snapped it"),
    ("time", "seconds since the epoch, with up to nine decimals"),
];

/// A parsed line: a kind, values and sweeps. [`Spec::generator`] turns it into frames.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(super) frame: Frame<'static>,
    pub(super) sweeps: Vec<Sweep>,
    pub(super) payload_file: Option<String>,
    pub(super) psn_runs: Option<PsnRuns>,
    /// Each name that was set, in its one spelling, with its word.
    given: Vec<(String, Range<usize>)>,
    kind_span: Range<usize>,
}

impl Spec {
    /// Parses a line; `None` if it is blank or a comment.
    pub fn parse(line: &str) -> Result<Option<Self>, Diagnostic> {
        let mut words = words(line);
        let Some(kind) = words.next() else { return Ok(None) };
        let mut spec = Self::new(kind)?;
        words.try_for_each(|word| spec.add(word))?;
        Ok(Some(spec))
    }

    /// A line that is only a kind so far.
    pub fn new(kind: Word<'_>) -> Result<Self, Diagnostic> {
        Ok(Self {
            frame: Frame::new(parse_kind(kind)?),
            sweeps: Vec::new(),
            payload_file: None,
            psn_runs: None,
            given: Vec::new(),
            kind_span: kind.span(),
        })
    }

    /// Adds a `name=value` word.
    pub fn add(&mut self, word: Word<'_>) -> Result<(), Diagnostic> {
        match word.split_once("=") {
            Some((name, value)) if !name.text().is_empty() => self.set(name, value),
            _ => Err(word.error(format!("{word} is not name=value")).with_help(match Kind::named(
                word.text(),
            ) {
                Some(_) => "a line holds one frame; put several in a file, one a line, for -f",
                None => "put no space around `=`, and write a space within a value as %20",
            })),
        }
    }

    /// Sets a field or a setting. It replaces an earlier value of the same name.
    pub fn set(&mut self, name: Word<'_>, value: Word<'_>) -> Result<(), Diagnostic> {
        let spelling = if name.text().contains('.') {
            self.set_field(name, value)?
        } else {
            self.set_setting(name, value)?.to_owned()
        };
        self.given.retain(|(earlier, _)| *earlier != spelling);
        if self.given.len() == MAX_LINE_FIELDS {
            return Err(name
                .error(format!("this is past the limit of {MAX_LINE_FIELDS} fields in a line"))
                .with_help("a long table can come from a file: payload=file:PATH"));
        }
        self.given.push((spelling, name.span().start..value.span().end.max(name.span().end)));
        Ok(())
    }

    /// Sets the payload to bytes that are already in memory. It replaces a `payload` word.
    pub fn set_payload(&mut self, payload: Payload<'static>) {
        (self.frame.payload, self.payload_file) = (Some(payload), None);
        if !self.names().any(|name| name == "payload") {
            self.given.push(("payload".to_owned(), self.kind_span.clone()));
        }
    }

    /// The kind.
    pub fn kind(&self) -> Kind {
        self.frame.kind
    }

    /// The fields and settings that the line sets, each in its one spelling.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.given.iter().map(|(name, _)| name.as_str())
    }

    /// The word that sets `name`, or else the kind's.
    pub fn span_of(&self, name: &str) -> Range<usize> {
        let word = self.given.iter().find(|(given, _)| given == name);
        word.map_or(&self.kind_span, |(_, span)| span).clone()
    }

    /// The `time` setting.
    pub fn time(&self) -> Option<Timestamp> {
        self.frame.time
    }

    /// The frame, with 0 in each swept field and no payload from a file.
    pub fn frame(&self) -> &Frame<'static> {
        &self.frame
    }

    /// The frame, if it is all that the line stands for and small enough to build in one go: there
    /// is no sweep, and the payload is neither random, a file, nor longer than a frame may be.
    pub fn plain_frame(&self) -> Option<&Frame<'static>> {
        let has_plain_payload = self.frame.payload.as_ref().is_none_or(|payload| {
            !matches!(payload, Payload::Random { .. })
                && payload.size() <= crate::MAX_FRAME_BYTES as u64
        });
        let is_plain =
            self.sweeps.is_empty() && self.psn_runs.is_none() && self.payload_file.is_none();
        (is_plain && has_plain_payload).then_some(&self.frame)
    }

    /// The path of a `file:` payload.
    pub fn payload_file(&self) -> Option<&str> {
        self.payload_file.as_deref()
    }

    pub(super) fn blame(&self, error: BuildError) -> Diagnostic {
        Diagnostic::from_build(self.span_of(error.subject().unwrap_or_default()), error)
    }

    fn set_field(&mut self, name: Word<'_>, value: Word<'_>) -> Result<String, Diagnostic> {
        let field = FieldName::parse(name)?;
        let path = field.path_for(value.text());
        if let Kind::Mad(kind) = self.frame.kind
            && path == Mad::ATTR.path()
        {
            value.split(',').try_for_each(|name| {
                kind.admit_attribute_name(name.text())
                    .map_err(|error| Diagnostic::from_build(name.span(), error))
            })?;
        }
        let is_other = |other| field.paths().all(|path| path != other);
        let spelling = path.to_string();
        // Names compare much faster than paths do, which tells in a long table.
        if self.names().any(|earlier| earlier == spelling) {
            self.frame.values.retain(|earlier| is_other(earlier.path));
            self.sweeps.retain(|earlier| is_other(earlier.path));
        }
        self.frame.values.push(match Sweep::parse(path, value)? {
            Some(sweep) => {
                self.sweeps.push(sweep);
                Assignment::number(path, 0u8)
            }
            None => Assignment { path, value: parse_value(path, value)? },
        });
        Ok(spelling)
    }

    fn set_setting(&mut self, name: Word<'_>, value: Word<'_>) -> Result<&'static str, Diagnostic> {
        let setting = SETTINGS.iter().map(|(setting, _)| *setting).find(|setting| name.is(setting));
        let frame = &mut self.frame;
        match setting.unwrap_or_default() {
            "wire" => frame.wire = Some(parse_wire(value)?),
            "mtu" => frame.mtu = Some(parse_number(value)?),
            "payload" => {
                (frame.payload, self.payload_file) = match parse_payload(value)? {
                    PayloadText::Ready(payload) => (Some(payload), None),
                    PayloadText::File(path) => (None, Some(path)),
                }
            }
            "psns" => self.psn_runs = Some(PsnRuns::parse(value)?),
            "icrc" => frame.icrc = Some(parse_crc(value, u32::from_le_bytes)?),
            "vcrc" => frame.vcrc = Some(parse_crc(value, u16::from_le_bytes)?),
            "padding" => frame.padding = Some(parse_bytes(value)?),
            "ip_options" => frame.ip_options = parse_bytes(value)?,
            "inner" => {
                let choices = [Inner::Ethernet, Inner::Ip].map(|inner| (inner.name(), inner));
                frame.tunnel.inner = Some(choose(value, "what a tunnel carries", &choices)?);
            }
            "outer_ip_options" => frame.tunnel.ip_options = parse_bytes(value)?,
            "tunnel_options" => frame.tunnel.options = parse_bytes(value)?,
            "fcs" => frame.fcs = Some(parse_crc(value, u32::from_le_bytes)?),
            "preamble" => frame.preamble = choose(value, "0 or 1", &[("0", false), ("1", true)])?,
            "flip" => frame.damage.flips.extend(parse_flips(value)?),
            "truncate" => frame.damage.truncate = Some(parse_number(value)?),
            "link" => frame.link = Some(parse_link(value)?),
            "trailer" => frame.trailer = parse_bytes(value)?,
            "orig_len" => frame.orig_len = Some(parse_number(value)?),
            "time" => frame.time = Some(parse_time(value)?),
            _ => {
                let known: Vec<&str> = SETTINGS.iter().map(|(setting, _)| *setting).collect();
                return Err(unknown_name(name, &known));
            }
        }
        Ok(setting.unwrap_or_default())
    }
}
