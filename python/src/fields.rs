//! Keyword arguments as words of the frame language, and the field table.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use ibraw_packets::language::{FieldName, SETTINGS, Word};
use ibraw_packets::layout::{FieldPath, Layout, Shape};
use ibraw_packets::render::push_hex_bytes;
use ibraw_packets::{Timestamp, decode_as};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyRange, PyString, PyTuple};

use crate::convert::{Arg, bytes_of, is_bytes, job, lock, result};
use crate::error::{OrRaise, invalid};

/// Further keywords are looked up each time.
const REMEMBERED_KEYWORDS: usize = 4096;

/// The name in the frame language of a keyword: `bth_psn` is `bth.psn`, and `vlan_1_id` is
/// `vlan.1.id`. What is no field stays as it is, for the language to explain.
fn name_of(keyword: &str) -> String {
    if keyword.contains('.') || SETTINGS.iter().any(|(setting, _)| *setting == keyword) {
        return keyword.to_owned();
    }
    static KNOWN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    if let Some(name) = lock(&KNOWN).get(keyword) {
        return name.clone();
    }
    // Headers and fields both have underscores in their names, so each one may be the dot.
    let mut misspelt = None;
    for (at, _) in keyword.rmatch_indices('_') {
        let (header, rest) = (&keyword[..at], &keyword[at + 1..]);
        let mut layouts = Layout::all().filter(|layout| layout.name == header).peekable();
        if layouts.peek().is_none() {
            continue;
        }
        let (index, field) = match rest.split_once('_') {
            Some((index, field)) if index.parse::<u16>().is_ok() => (Some(index), field),
            _ => (None, rest),
        };
        let name = match index {
            Some(index) => [header, ".", index, ".", field].concat(),
            None => [header, ".", field].concat(),
        };
        if layouts.any(|layout| layout.field(field).is_some()) {
            let mut known = lock(&KNOWN);
            if known.len() < REMEMBERED_KEYWORDS {
                known.insert(keyword.to_owned(), name.clone());
            }
            return name;
        }
        misspelt.get_or_insert(name);
    }
    misspelt.unwrap_or_else(|| keyword.to_owned())
}

/// A keyword argument as the name and the value of a word; `None` if its value is `None`.
pub(crate) fn word_of(
    keyword: &str,
    value: &Bound<'_, PyAny>,
) -> PyResult<Option<(String, String)>> {
    if value.is_none() {
        return Ok(None);
    } else if keyword == "time_ns" {
        let Arg(time) = value.extract::<Arg<u64>>()?;
        return Ok(Some(("time".to_owned(), Timestamp(time).to_string())));
    }
    let name = name_of(keyword);
    let text = text_of(&name, value)?;
    Ok(Some((name, text)))
}

fn text_of(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    let field = || FieldName::parse(Word::new(name)).ok().map(|field| field.path_for(""));
    let shape = || field().map(|path| path.field().shape);
    if value.is_instance_of::<PyInt>() {
        // The language reads addresses and CRCs as numbers only in hex.
        return Ok(
            match (name, value.extract::<u64>().map(u128::from).or_else(|_| value.extract())) {
                (_, Err(_)) => value.to_string(),
                ("icrc" | "fcs", Ok(number)) => format!("{number:#010x}"),
                ("vcrc", Ok(number)) => format!("{number:#06x}"),
                (_, Ok(number)) if name.contains('.') => format!("{number:#x}"),
                (_, Ok(number)) => number.to_string(),
            },
        );
    } else if let Ok(text) = value.cast::<PyString>() {
        let text = text.to_cow()?;
        let is_plain_text = matches!(shape(), Some(Shape::Text));
        return Ok(if is_plain_text { hex(text.as_bytes()) } else { text.into_owned() });
    } else if value.is_instance_of::<PyRange>() {
        if !value.is_truthy()? || value.getattr("step")?.lt(0)? {
            return Err(invalid(format!("{name}: {value} must count upwards, and not be empty")));
        }
        let (first, last) = (value.get_item(0)?, value.get_item(-1)?);
        return Ok(format!("{first}..{last}+{}", value.getattr("step")?));
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        let element = |element: Bound<'_, PyAny>| {
            if element.is_instance_of::<PyList>() || element.is_instance_of::<PyTuple>() {
                return Err(invalid(format!("{name} takes no list within a list")));
            }
            text_of(name, &element)
        };
        let parts = value.try_iter()?.map(|each| element(each?));
        return Ok(parts.collect::<PyResult<Vec<_>>>()?.join(","));
    } else if is_bytes(value) {
        return Ok(hex(&bytes_of(value)?));
    } else if let Some(index) = value.getattr_opt("__index__")? {
        // Such as numpy's integers, and the values of cocotb's signals.
        return text_of(name, &index.call0()?);
    }
    Ok(value.str()?.to_string())
}

fn hex(bytes: &[u8]) -> String {
    let mut text = "hex:".to_owned();
    push_hex_bytes(&mut text, bytes);
    text
}

/// Calls `visit` with the name and the value of each keyword argument's word.
pub(crate) fn for_each_word(
    fields: Option<&Bound<'_, PyDict>>,
    mut visit: impl FnMut(&str, &str) -> PyResult<()>,
) -> PyResult<()> {
    for (keyword, value) in fields.into_iter().flatten() {
        if let Some((name, text)) = word_of(&keyword.cast::<PyString>()?.to_cow()?, &value)? {
            visit(&name, &text)?;
        }
    }
    Ok(())
}

/// Keyword arguments as words for a line of a script, each after a space.
#[pyfunction]
#[pyo3(signature = (**fields))]
pub(crate) fn words(fields: Option<&Bound<'_, PyDict>>) -> PyResult<String> {
    let mut line = String::new();
    for_each_word(fields, |name, text| {
        if text.contains(char::is_whitespace) {
            return Err(invalid(format!(
                "{name}: write a space within a value as %20, or give bytes"
            )));
        }
        line.extend([" ", name, "=", text]);
        Ok(())
    })?;
    Ok(line)
}

/// Every field of every header, those of header files included.
#[pyfunction]
pub(crate) fn field_table(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let mut rows = Vec::new();
    for layout in Layout::all() {
        let mut paths = Vec::new();
        layout.for_each_field(&mut |path| paths.push(path));
        for path in paths.into_iter().chain(layout.subfield_paths()) {
            rows.push(result!(py, "Field", {
                name: path.to_string(),
                header: layout.name,
                bits: path.width() * path.elements().unwrap_or(1),
                type: type_name(path),
                doc: path.field().doc.trim(),
            })?);
        }
    }
    Ok(rows)
}

/// The Python type of what [`crate::header::value_of`] gives.
fn type_name(path: FieldPath) -> String {
    let element = match path.field().shape {
        Shape::Mac | Shape::Ipv4 | Shape::Ipv6 | Shape::Text => "str",
        Shape::Bytes => "bytes",
        _ => "int",
    };
    path.elements().map_or_else(|| element.to_owned(), |_| format!("list[{element}]"))
}

/// Makes the headers and kinds of a header file known to the whole process.
#[pyfunction]
pub(crate) fn load_headers(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    py.detach(|| ibraw_engine::declare_headers(path, &job())).or_raise()
}

/// Reads UDP to this port as RoCE v2 from now on, in the whole process.
#[pyfunction]
pub(crate) fn add_roce_port(port: Arg<u16>) -> PyResult<()> {
    decode_as::add_roce_port(port.0).or_raise()
}
