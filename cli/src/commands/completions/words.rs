//! The words of the frame language, from the table that builds and dissects frames.

use ibraw_engine::print::reference::layouts_of;
use ibraw_packets::headers::{Eth, Grh, Ipv4, Lrh, Operation, Udp, Vlan};
use ibraw_packets::language::{FieldName, LINKS, SETTINGS, Selector};
use ibraw_packets::layout::{Layout, Shape};
use ibraw_packets::mad::{Attribute, Mad};
use ibraw_packets::{Kind, MTUS, Wire};

use super::Candidate;
use crate::print;

/// A word of `send`: the kind first, then `name=value`.
pub(super) fn frame(typed: &str, kind: Option<Kind>) -> Vec<Candidate> {
    let Some(kind) = kind else { return kinds() };
    if typed.starts_with("payload=file:") {
        return Vec::new();
    }
    if let Some((name, _)) = typed.split_once('=') {
        let item = typed.rfind(['=', ',']).map_or(0, |at| at + 1);
        return after(&typed[..item], values(name, Some(kind)));
    }
    let wire = [Eth::LAYOUT, Vlan::LAYOUT, Ipv4::LAYOUT, Udp::LAYOUT, Lrh::LAYOUT, Grh::LAYOUT];
    let has_payload =
        !matches!(kind, Kind::Mad(_)) && kind.operation().is_some_and(Operation::has_payload);
    let in_payload = Layout::all().filter(|layout| has_payload && layout.starts_payloads());
    let mut found = names(typed, wire.into_iter().chain(layouts_of(kind)).chain(in_payload), "=");
    let settings = SETTINGS.iter();
    found.extend(settings.map(|(name, meaning)| Candidate::new(format!("{name}="), meaning)));
    found
}

pub(super) fn headers_and_kinds() -> Vec<Candidate> {
    let headers = Layout::all().map(|layout| Candidate::new(layout.name, print::title(layout)));
    distinct(headers.chain(kinds()))
}

/// A filter's last word: a value after a comparison, and otherwise a name.
pub(super) fn filter(typed: &str) -> Vec<Candidate> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let head = typed.trim_end_matches(is_in_word);
    let last = &typed[head.len()..];
    let compared = head.trim_end().strip_suffix("==").or(head.trim_end().strip_suffix("!="));
    match compared.and_then(|left| left.trim_end().rsplit(|letter| !is_in_word(letter)).next()) {
        Some("kind") => after(head, kinds()),
        Some("icrc" | "vcrc") => after(head, plain(["ok", "bad", "unknown"])),
        Some(name) => after(head, values(name, None)),
        None => after(head, selectors(last)),
    }
}

/// The last name in a list for `--fields`.
pub(super) fn columns(typed: &str) -> Vec<Candidate> {
    let (head, last) = typed.split_at(typed.rfind(',').map_or(0, |at| at + 1));
    after(head, selectors(last))
}

/// `FIELD=VALUE` or `FIELD:OLD=NEW`, by what follows the field.
pub(super) fn edit(typed: &str, separator: char) -> Vec<Candidate> {
    match (typed.split_once(separator), typed.rfind([separator, '='])) {
        (Some((name, _)), Some(last)) => after(&typed[..=last], values(name, None)),
        _ => names(typed, Layout::all(), &separator.to_string()),
    }
}

pub(super) fn links() -> Vec<Candidate> {
    plain(LINKS.map(|(name, _)| name))
}

/// The named values of a field or a setting.
pub(super) fn values(name: &str, kind: Option<Kind>) -> Vec<Candidate> {
    match name {
        "wire" => plain([Wire::Roce2, Wire::Roce1, Wire::Ib].map(Wire::name)),
        "mtu" => plain(MTUS.map(|mtu| mtu.to_string())),
        "payload" => plain(["text:", "hex:", "file:", "zero:", "count:", "random:"]),
        "icrc" | "vcrc" | "fcs" => plain(["ok", "bad"]),
        "inner" => plain(["ethernet", "ip"]),
        "link" => links(),
        "psns" => plain(["shared", "per-qp"]),
        "direction" => plain(["in", "out", "a-to-b", "b-to-a", "request", "response"]),
        _ => field_values(name, kind).unwrap_or_default(),
    }
}

fn field_values(name: &str, kind: Option<Kind>) -> Option<Vec<Candidate>> {
    let path = name.parse::<FieldName>().ok()?.paths().next()?;
    let Shape::Named(names) = path.field().shape else { return None };
    let class = match kind {
        Some(Kind::Mad(kind)) if path == Mad::ATTR.path() => kind.class(),
        _ => None,
    };
    let fits = |(name, value): &&(&str, u64)| {
        class.is_none_or(|class| Attribute(*value as u16).name_in(class) == Some(name))
    };
    let named = names.iter().filter(fits);
    Some(named.map(|(name, value)| Candidate::new(*name, &format!("{value:#x}"))).collect())
}

fn kinds() -> Vec<Candidate> {
    plain(Kind::all().map(Kind::name))
}

fn selectors(typed: &str) -> Vec<Candidate> {
    let mut found = names(typed, Layout::all(), "");
    found.extend(plain(Selector::facts()));
    found
}

/// Before the first dot, the `headers`. After it, the header's fields, each with `ending`.
fn names(
    typed: &str,
    headers: impl Iterator<Item = &'static Layout>,
    ending: &str,
) -> Vec<Candidate> {
    let Some((header, rest)) = typed.split_once('.') else {
        let header =
            |layout: &Layout| Candidate::new(format!("{}.", layout.name), print::title(layout));
        return distinct(headers.map(header));
    };
    let index = rest.split_once('.').filter(|(index, _)| index.parse::<u16>().is_ok());
    let head = &typed[..typed.len() - index.map_or(rest, |(_, field)| field).len()];
    let mut fields = Vec::new();
    for layout in Layout::named(header) {
        let mut paths: Vec<_> = layout.subfield_paths().collect();
        layout.for_each_field(&mut |path| paths.push(path));
        paths.into_iter().for_each(|path| {
            let word = format!("{head}{}{ending}", path.local_name());
            fields.push(Candidate::new(word, path.field().doc));
        });
    }
    distinct(fields)
}

fn plain(words: impl IntoIterator<Item = impl Into<String>>) -> Vec<Candidate> {
    words.into_iter().map(|word| Candidate::new(word, "")).collect()
}

fn after(head: &str, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.iter_mut().for_each(|candidate| candidate.word.insert_str(0, head));
    candidates
}

/// The two versions of IP share their names.
fn distinct(candidates: impl IntoIterator<Item = Candidate>) -> Vec<Candidate> {
    let mut seen = std::collections::HashSet::new();
    candidates.into_iter().filter(|candidate| seen.insert(candidate.word.clone())).collect()
}
