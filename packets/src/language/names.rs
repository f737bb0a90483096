//! From names to kinds, fields and link types, with the nearest name for a slip.

use super::memo::Memo;
use super::{Diagnostic, Word, nearest, parse_number};
use crate::layout::{FieldPath, Layout};
use crate::{Kind, Layer, Link, Packet, Wire};

thread_local! {
    static KINDS: Memo<Kind> = Memo::new();
    static FIELDS: Memo<FieldName> = Memo::new();
}

/// The kind with this name.
pub fn parse_kind(word: Word<'_>) -> Result<Kind, Diagnostic> {
    let search = || {
        let kind = Kind::named(word.text())?;
        if !matches!(kind, Kind::Packet(opcode) if opcode.is_declared()) {
            KINDS.with(|memo| memo.keep(word.text(), kind));
        }
        Some(kind)
    };
    KINDS.with(|memo| memo.recall(word.text())).or_else(search).ok_or_else(|| {
        if word.text().contains('=') {
            return word
                .error("a frame starts with its kind")
                .with_help("put one first, such as rc-write");
        }
        let error = word.error(format!("there is no kind {word}"));
        error.with_nearest(
            word.text(),
            Kind::all().map(Kind::name),
            "`ibraw fields` lists the kinds",
        )
    })
}

/// A field by name. It is one field, except that `ip.ttl` and its like are in both IP versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldName {
    first: FieldPath,
    second: Option<FieldPath>,
}

impl FieldName {
    /// Reads `header.field` or `header.INDEX.field`.
    pub fn parse(word: Word<'_>) -> Result<Self, Diagnostic> {
        if let Some(known) = FIELDS.with(|memo| memo.recall(word.text())) {
            return Ok(known);
        }
        let found = Self::search(word)?;
        if !found.first.layout().is_declared() {
            FIELDS.with(|memo| memo.keep(word.text(), found));
        }
        Ok(found)
    }

    fn search(word: Word<'_>) -> Result<Self, Diagnostic> {
        let (header, rest) = word.split_once(".").ok_or_else(|| unknown_name(word, &[]))?;
        let layouts = Layout::named(header.text());
        if layouts.clone().next().is_none() {
            let error = header.error(format!("there is no header {header}"));
            let renamed = Layout::all().map(|layout| format!("{}.{}", layout.name, rest.text()));
            let names =
                renamed.filter(|name| Self::parse_quietly(name).is_some()).chain(all_field_names());
            return Err(error.with_nearest(word.text(), names, "`ibraw fields` lists the headers"));
        }
        Self::parse_quietly(word.text()).ok_or_else(|| {
            if let Some((index, _)) = rest.split_once(".")
                && index.text().parse::<u128>().is_ok_and(|index| index > u16::MAX.into())
            {
                return index.error(format!("this is past the limit of {} for an index", u16::MAX));
            }
            let name = split_index(rest.text()).1;
            let mut names = Vec::new();
            layouts.for_each(|layout| {
                layout.for_each_field(&mut |path| names.push(path.local_name().to_string()))
            });
            let prefix = &word.text()[..word.text().len() - name.len()];
            let help = match nearest(name, &names) {
                Some(name) => format!("did you mean `{prefix}{name}`?"),
                None => format!("`ibraw fields {}` lists its fields", header.text().to_lowercase()),
            };
            word.error(format!("there is no field {word}")).with_help(help)
        })
    }

    fn parse_quietly(name: &str) -> Option<Self> {
        let (header, rest) = name.split_once('.')?;
        let (index, field) = split_index(rest);
        let mut paths =
            Layout::named(header).filter_map(|layout| Some(layout.field(field)?.at(index)));
        Some(Self { first: paths.next()?, second: paths.next() })
    }

    /// The fields that the name can mean, IPv4's first.
    #[inline]
    pub fn paths(self) -> impl Iterator<Item = FieldPath> + Clone {
        [Some(self.first), self.second].into_iter().flatten()
    }

    /// The field that a value written as `text` is for: an IPv6 address picks IPv6's.
    pub fn path_for(self, text: &str) -> FieldPath {
        let is_address = |other: &FieldPath| other.width() != self.first.width();
        self.second.filter(|second| is_address(second) && text.contains(':')).unwrap_or(self.first)
    }

    /// The name for that IP version alone, if `text` is an address.
    pub(crate) fn for_value(self, text: &str) -> Self {
        let is_address = self.second.is_some_and(|second| second.width() != self.first.width());
        if is_address { Self { first: self.path_for(text), second: None } } else { self }
    }

    /// The field in a frame, with the bytes of its header.
    #[inline(always)]
    pub fn find<'a>(&self, packet: &Packet<'a>) -> Option<(FieldPath, &'a [u8])> {
        self.locate(packet).map(|(path, layer)| (*path, layer.bytes))
    }

    #[inline(always)]
    pub(crate) fn locate<'a>(&self, packet: &Packet<'a>) -> Option<(&FieldPath, Layer<'a>)> {
        if let Some(layer) = packet.layer(self.first.layout(), self.first.index()) {
            return Some((&self.first, layer));
        }
        let second = self.second.as_ref()?;
        Some((second, packet.layer(second.layout(), second.index())?))
    }
}

impl core::str::FromStr for FieldName {
    type Err = Diagnostic;

    /// Reads `header.field` or `header.INDEX.field`.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Self::parse(Word::new(text))
    }
}

impl core::fmt::Display for FieldName {
    fn fmt(&self, out: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.first.fmt(out)
    }
}

fn split_index(name: &str) -> (u16, &str) {
    let indexed =
        name.split_once('.').and_then(|(index, field)| Some((index.parse().ok()?, field)));
    indexed.unwrap_or((0, name))
}

fn all_field_names() -> Vec<String> {
    let mut names = Vec::new();
    Layout::all()
        .for_each(|layout| layout.for_each_field(&mut |path| names.push(path.to_string())));
    names
}

/// For a name without a dot that is none of `known`: it may be a field that lacks its header.
pub(crate) fn unknown_name(word: Word<'_>, known: &[&str]) -> Diagnostic {
    let error = word.error(format!("{word} is not a known name"));
    if let Some(path) = Layout::all().find_map(|layout| layout.field(word.text())) {
        return error.with_help(format!("a field goes by its header too: did you mean `{path}`?"));
    }
    let fallback = match known {
        [] => "a field is header.field, such as bth.psn".to_owned(),
        _ => format!("use header.field, such as bth.psn, or one of {}", known.join(", ")),
    };
    let names = known.iter().map(|name| (*name).to_owned()).chain(all_field_names());
    error.with_nearest(word.text(), names, fallback)
}

/// The value that `word` names among `choices`.
pub(crate) fn choose<T: Copy>(
    word: Word<'_>,
    what: &str,
    choices: &[(&str, T)],
) -> Result<T, Diagnostic> {
    let found = choices.iter().find(|(name, _)| word.is(name));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let error = word.error(format!("{word} is not {what}"));
        error.with_nearest(word.text(), &names, format!("use one of {}", names.join(", ")))
    })
}

pub(super) fn parse_wire(word: Word<'_>) -> Result<Wire, Diagnostic> {
    choose(word, "a wire", &[Wire::Roce2, Wire::Roce1, Wire::Ib].map(|wire| (wire.name(), wire)))
}

/// The link types that have names.
pub const LINKS: [(&str, Link); 8] = [
    ("ethernet", Link::ETHERNET),
    ("infiniband", Link::INFINIBAND),
    ("sll", Link::SLL),
    ("sll2", Link::SLL2),
    ("raw-ip", Link::RAW_IP),
    ("ipv4", Link::IPV4),
    ("ipv6", Link::IPV6),
    ("erf", Link::ERF),
];

/// A link type by name or by its pcap number.
pub fn parse_link(word: Word<'_>) -> Result<Link, Diagnostic> {
    if word.text().starts_with(|first: char| first.is_ascii_digit()) {
        return parse_number(word).map(Link);
    }
    choose(word, "a link type", &[&LINKS[..], &[("ib", Link::INFINIBAND)]].concat())
}

/// The name that [`parse_link`] reads, or the number.
pub fn link_name(link: Link) -> String {
    let named = LINKS.iter().find(|(_, known)| *known == link);
    named.map_or_else(|| link.0.to_string(), |(name, _)| (*name).to_owned())
}
