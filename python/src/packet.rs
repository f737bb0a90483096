//! A frame, with its fields by name.

use std::hash::{DefaultHasher, Hash, Hasher};

use ibraw_packets::crc::Verdict;
use ibraw_packets::language::{FieldName, Word, describe, link_name};
use ibraw_packets::layout::Layout;
use ibraw_packets::render::{push_json, push_summary, value_name};
use ibraw_packets::{Batch, Edits, Filter, Link, MAX_FRAME_BYTES, Record, Timestamp};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyAttributeError, PyKeyError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::convert::{Arg, bytes_of, given, is_bytes};
use crate::error::{OrRaise, invalid};
use crate::fields::for_each_word;
use crate::header::{Header, value_of};

type Dissected<'a> = ibraw_packets::Packet<'a>;

/// A frame. It cannot be changed: `replace` gives another.
#[pyclass(frozen, module = "ibraw")]
pub(crate) struct Packet {
    bytes: Box<[u8]>,
    /// All that is known of the frame but its bytes.
    facts: Record<'static>,
}

impl From<Record<'_>> for Packet {
    fn from(record: Record<'_>) -> Self {
        Self { bytes: record.bytes.into(), facts: record.with_bytes(&[]) }
    }
}

/// Reads a frame. That never fails: `stop` tells why one was not read to its end.
#[pyfunction]
#[pyo3(signature = (data, /, *, link = None, time_ns = None))]
pub(crate) fn parse(
    data: &Bound<'_, PyAny>,
    link: Option<Arg<Link>>,
    time_ns: Option<Arg<u64>>,
) -> PyResult<Packet> {
    with_record(data, Link::ETHERNET, |mut record| {
        record.link = given(link).unwrap_or(record.link);
        record.at(given(time_ns).map_or(record.time, Timestamp)).into()
    })
}

/// Lends a `Packet`, or bytes of type `link`, as a record.
pub(crate) fn with_record<T>(
    frame: &Bound<'_, PyAny>,
    link: Link,
    visit: impl FnOnce(Record<'_>) -> T,
) -> PyResult<T> {
    if let Ok(packet) = frame.cast_exact::<Packet>() {
        return Ok(visit(packet.get().record()));
    }
    let bytes = bytes_of(frame)?;
    if bytes.len() > MAX_FRAME_BYTES {
        let len = bytes.len();
        return Err(invalid(format!(
            "{len} bytes are past the limit of {MAX_FRAME_BYTES} in a frame"
        )));
    }
    Ok(visit(Record::new(link, &bytes)))
}

/// Visits one frame, or each of an iterable of them.
pub(crate) fn for_each_record(
    frames: &Bound<'_, PyAny>,
    link: Link,
    mut visit: impl FnMut(Record<'_>) -> PyResult<()>,
) -> PyResult<()> {
    // scapy's packets can be iterated too, so bytes come first.
    if is_bytes(frames) {
        return with_record(frames, link, visit)?;
    }
    frames.try_iter()?.try_for_each(|frame| {
        frames.py().check_signals()?;
        with_record(&frame?, link, &mut visit)?
    })
}

/// What `fill` appends to an empty batch.
pub(crate) fn gather(fill: impl FnOnce(&mut Batch)) -> Vec<Packet> {
    let mut batch = Batch::new();
    fill(&mut batch);
    batch.iter().map(Packet::from).collect()
}

impl Packet {
    pub(crate) fn record(&self) -> Record<'_> {
        self.facts.with_bytes(&self.bytes)
    }

    fn dissected(&self) -> Dissected<'_> {
        Dissected::new(self.record())
    }

    pub(crate) fn header(&self, name: &str) -> PyResult<Header> {
        let first = Dissected::with(self.record(), |packet| {
            packet.layers().find(|layer| layer.layout.name == name).map(Header::from)
        });
        first.or_else(|| self.headers(name).ok()?.into_iter().next()).ok_or_else(|| {
            PyAttributeError::new_err(match Layout::named(name).next() {
                Some(_) => format!("this {} has no {name} header", self.kind()),
                None => format!("a packet has no attribute `{name}`, and no header has that name"),
            })
        })
    }

    /// As in a filter, naming a storage header assumes its protocol.
    fn dissected_for(&self, layout: &'static Layout) -> Dissected<'_> {
        let packet = self.dissected();
        if layout.is_storage() { packet.assuming(layout).unwrap_or(packet) } else { packet }
    }
}

#[pymethods]
impl Packet {
    /// What it is, such as `rc-write-first`; `raw` if it is neither RDMA nor flow control.
    #[getter]
    fn kind(&self) -> &'static str {
        Dissected::with(self.record(), |packet| packet.kind().name())
    }

    /// `roce2`, `roce1`, `ib` or None.
    #[getter]
    fn wire(&self) -> Option<&'static str> {
        self.dissected().wire().map(|wire| wire.name())
    }

    /// The link type, such as `ethernet`.
    #[getter]
    fn link(&self) -> String {
        link_name(self.facts.link)
    }

    /// When it was seen, or is to be sent.
    #[getter]
    fn time_ns(&self) -> u64 {
        self.facts.time.0
    }

    /// Its length before a recording snapped it.
    #[getter]
    fn orig_len(&self) -> u32 {
        self.facts.orig_len
    }

    /// Which of a recording's interfaces saw it, from 0.
    #[getter]
    fn interface(&self) -> u32 {
        self.facts.interface
    }

    /// The bytes between the transport headers and the pad.
    #[getter]
    fn payload(&self) -> &[u8] {
        Dissected::with(self.record(), Dissected::payload)
    }

    /// The bytes after the packet: Ethernet's padding and FCS.
    #[getter]
    fn trailer(&self) -> &[u8] {
        self.dissected().trailer()
    }

    /// Whether the ICRC is right; None if the frame has none, or was recorded without it.
    #[getter]
    fn icrc_ok(&self) -> Option<bool> {
        is_right(Dissected::with(self.record(), Dissected::icrc))
    }

    /// The same for the VCRC of a native frame.
    #[getter]
    fn vcrc_ok(&self) -> Option<bool> {
        is_right(self.dissected().vcrc())
    }

    /// Why it was not read to its end, or None.
    #[getter]
    fn stop(&self) -> Option<String> {
        self.dissected().stop().map(|stop| stop.to_string())
    }

    /// The names of its headers, in wire order.
    #[getter]
    fn layers(&self) -> Vec<&'static str> {
        self.dissected().layers().map(|layer| layer.layout.name).collect()
    }

    /// Every header of this name, such as the VLAN tags, or the records of an SA table.
    fn headers(&self, name: &str) -> PyResult<Vec<Header>> {
        let Some(layout) = Layout::named(name).next() else {
            return Err(invalid(format!("there is no header `{}`", name.escape_debug())));
        };
        let packet = self.dissected_for(layout);
        let named = packet.layers().filter(|layer| layer.layout.name == layout.name);
        Ok(named.map(Header::from).collect())
    }

    fn __getattr__(&self, name: &str) -> PyResult<Header> {
        self.header(name)
    }

    /// A field such as `bth.psn`, or `default` if the packet lacks its header.
    #[pyo3(signature = (name, default = None))]
    fn get<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let field = FieldName::parse(Word::new(name)).or_raise()?;
        let found = field.find(&self.dissected_for(field.path_for("").layout()));
        Ok(found.map(|(path, header)| value_of(py, path, header)).transpose()?.or(default))
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.get(py, name, None)?.ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    fn __contains__(&self, py: Python<'_>, name: &str) -> PyResult<bool> {
        if name.contains('.') {
            return Ok(self.get(py, name, None)?.is_some());
        }
        Ok(!self.headers(name)?.is_empty())
    }

    /// What a field's value is called, such as `nak-psn-sequence`; None if it has no name.
    fn name_of(&self, field: &str) -> PyResult<Option<&'static str>> {
        let name = FieldName::parse(Word::new(field)).or_raise()?;
        let packet = self.dissected_for(name.path_for("").layout());
        let (path, header) =
            name.find(&packet).ok_or_else(|| PyKeyError::new_err(field.to_owned()))?;
        Ok(path.get(header).and_then(|value| value_name(&packet, path, value)))
    }

    /// Every field, by its full name, in wire order.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        for layer in self.dissected().layers() {
            let mut paths = Vec::new();
            layer.layout.for_each_field(&mut |path| paths.push(path.at(layer.index as u16)));
            for path in paths {
                fields.set_item(path.to_string(), value_of(py, path, layer.bytes)?)?;
            }
        }
        Ok(fields)
    }

    /// Whether it passes a filter, such as `kind == rc-ack && bth.psn > 5`.
    fn matches(&self, filter: &str) -> PyResult<bool> {
        Ok(Filter::parse(filter).or_raise()?.matches(1, &self.dissected()))
    }

    /// The same frame with other values, given as keywords or as edits such as `bth.psn+=1`. Each
    /// CRC and checksum that was right is made right again.
    #[pyo3(signature = (edits = "", /, *, time_ns = None, **fields))]
    fn replace(
        &self,
        edits: &str,
        time_ns: Option<Arg<u64>>,
        fields: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut changes = Edits::new();
        edits.split_whitespace().try_for_each(|edit| changes.set(edit)).or_raise()?;
        for_each_word(fields, |name, value| changes.set(&format!("{name}={value}")).or_raise())?;
        let mut buffer = Vec::new();
        let edited = changes.apply(&self.dissected(), &mut buffer).or_raise()?;
        if let Some(edit) = changes.unused().next() {
            return Err(invalid(format!(
                "{} has no effect on this {}",
                Word::new(edit),
                self.kind()
            )));
        }
        Ok(edited.at(given(time_ns).map_or(edited.time, Timestamp)).into())
    }

    /// The fields in which `other` differs, each with both values; None where a header is missing.
    /// Checksums and CRCs that are right in both follow from the rest, and are left out.
    fn diff<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let py = other.py();
        let other = with_record(other, self.facts.link, |record| Self::from(record))?;
        let (own, theirs) = (self.parts(py)?, other.parts(py)?);
        let differences = PyDict::new(py);
        for name in own.keys().into_iter().chain(theirs.keys()) {
            let values = (own.get_item(&name)?, theirs.get_item(&name)?).into_pyobject(py)?;
            if values.get_item(0)?.ne(values.get_item(1)?)? {
                differences.set_item(name, values)?;
            }
        }
        let (own, theirs) = (self.dissected(), other.dissected());
        let checksums = [
            ("ip.checksum", [own.ip_checksum(), theirs.ip_checksum()]),
            ("udp.checksum", [own.udp_checksum(), theirs.udp_checksum()]),
        ];
        for (name, both) in checksums {
            let are_right = both.iter().all(|sum| sum.is_some_and(|it| it.found == it.expected));
            if are_right && differences.contains(name)? {
                differences.del_item(name)?;
            }
        }
        if differences.is_empty() && self.bytes != other.bytes {
            differences.set_item("bytes", (self.__bytes__(), other.__bytes__()))?;
        }
        Ok(differences)
    }

    /// The line of the frame language that builds the same bytes.
    fn line(&self) -> String {
        describe(&self.dissected())
    }

    /// Every field, by header, as `ibraw decode --format tree` prints it.
    fn tree(&self) -> String {
        ibraw_engine::print::tree(1, &self.dissected())
    }

    /// The object that `ibraw decode --format json` prints, as text.
    fn json(&self) -> String {
        let mut text = String::new();
        push_json(&mut text, 1, &self.dissected());
        text
    }

    fn __bytes__(&self) -> &[u8] {
        &self.bytes
    }

    fn __len__(&self) -> usize {
        self.bytes.len()
    }

    fn __eq__(&self, other: &Self) -> bool {
        (self.facts.link, &self.bytes) == (other.facts.link, &other.bytes)
    }

    fn __hash__(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.bytes.hash(&mut hasher);
        hasher.finish()
    }

    fn __str__(&self) -> String {
        let mut text = String::new();
        push_summary(&mut text, &self.dissected(), false);
        text
    }

    fn __repr__(&self) -> String {
        format!("<Packet {}>", self.__str__())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Record { link, time, orig_len, interface, reconstructed, .. } = self.facts;
        let state = (self.__bytes__(), link.0, time.0, orig_len, interface, reconstructed);
        (py.get_type::<Self>().getattr("_restore")?, state).into_bound_py_any(py)
    }

    #[classmethod]
    fn _restore(
        _class: &Bound<'_, pyo3::types::PyType>,
        bytes: &[u8],
        link: u16,
        time: u64,
        orig_len: u32,
        interface: u32,
        reconstructed: bool,
    ) -> Self {
        let mut record = Record::new(Link(link), bytes).at(Timestamp(time));
        (record.orig_len, record.interface, record.reconstructed) =
            (orig_len, interface, reconstructed);
        record.into()
    }
}

impl Packet {
    /// What [`Self::diff`] compares.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (parts, packet) = (self.fields(py)?, self.dissected());
        for (name, bytes) in [("payload", packet.data()), ("trailer", packet.trailer())] {
            parts.set_item(name, PyBytes::new(py, bytes))?;
        }
        parts.set_item("icrc", packet.icrc().map(Verdict::name))?;
        parts.set_item("vcrc", packet.vcrc().map(Verdict::name))?;
        parts.set_item("link", self.link())?;
        Ok(parts)
    }
}

fn is_right(verdict: Option<Verdict>) -> Option<bool> {
    verdict.filter(|verdict| *verdict != Verdict::Unknown).map(|verdict| verdict == Verdict::Ok)
}
