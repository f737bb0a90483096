//! One header of a packet, with its fields as attributes.

use ibraw_packets::Layer;
use ibraw_packets::language::nearest;
use ibraw_packets::layout::{FieldPath, Layout, Shape};
use ibraw_packets::render::push_number;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::packet::Packet;

/// A header. Its fields are attributes, and `dict(header)` has them all.
#[pyclass(frozen, eq, module = "ibraw")]
#[derive(PartialEq)]
pub(crate) struct Header {
    layout: &'static Layout,
    bytes: Box<[u8]>,
}

impl From<Layer<'_>> for Header {
    fn from(layer: Layer<'_>) -> Self {
        Self { layout: layer.layout, bytes: layer.bytes.into() }
    }
}

#[pymethods]
impl Header {
    // `__getattr__` alone would first build an AttributeError, which takes longer than all the rest.
    fn __getattribute__<'py>(
        slf: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, Self { layout, bytes }, text) = (slf.py(), slf.get(), name.to_cow()?);
        if text.starts_with("__") {
            return py.get_type::<PyAny>().call_method1("__getattribute__", (slf, name));
        }
        // `class_` stands for `class`, which Python reserves.
        let path = layout.field(text.trim_end_matches('_'));
        value_of(py, path.ok_or_else(|| PyAttributeError::new_err(()))?, bytes)
    }

    fn __getattr__(&self, name: &str) -> PyResult<()> {
        let hint = nearest(name, self.__dir__()).map(|near| format!("; did you mean `{near}`?"));
        let (header, hint) = (self.layout.name, hint.unwrap_or_default());
        Err(PyAttributeError::new_err(format!("{header} has no field `{name}`{hint}")))
    }

    fn __dir__(&self) -> Vec<&'static str> {
        self.layout.fields.iter().chain(self.layout.subfields).map(|field| field.name).collect()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let pairs =
            self.rows().map(|path| Ok((path.field().name, value_of(py, path, &self.bytes)?)));
        Ok(PyList::new(py, pairs.collect::<PyResult<Vec<_>>>()?)?.try_iter()?.into_any())
    }

    fn __bytes__(&self) -> &[u8] {
        &self.bytes
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let mut text = format!("<{}", self.layout.name);
        for path in self.rows() {
            text.extend([" ", path.field().name, "="]);
            match path.get(&self.bytes) {
                Some(number) => push_number(&mut text, path.field().shape, number),
                None => text += &value_of(py, path, &self.bytes)?.repr()?.to_cow()?,
            }
        }
        Ok(text + ">")
    }
}

impl Header {
    fn rows(&self) -> impl Iterator<Item = FieldPath> {
        self.layout.fields.iter().filter_map(|field| self.layout.field(field.name))
    }
}

/// A field's value: an int, a str for an address or a text, bytes, a list, or a nested header.
pub(crate) fn value_of<'py>(
    py: Python<'py>,
    path: FieldPath,
    header: &[u8],
) -> PyResult<Bound<'py, PyAny>> {
    if path.elements().is_some() {
        let elements = (0..).map_while(|index| path.element(index));
        let values = elements.map(|element| value_of(py, element, header));
        return values.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py);
    }
    let bytes = || path.bytes(header).unwrap_or_default();
    let number = || path.get(header).unwrap_or_default();
    match path.field().shape {
        Shape::Nested(layout) => Header { layout, bytes: bytes().into() }.into_bound_py_any(py),
        Shape::Bytes => Ok(PyBytes::new(py, bytes()).into_any()),
        Shape::Text => {
            String::from_utf8_lossy(bytes()).trim_end_matches('\0').into_bound_py_any(py)
        }
        shape @ (Shape::Mac | Shape::Ipv4 | Shape::Ipv6) => {
            let mut text = String::new();
            push_number(&mut text, shape, number());
            text.into_bound_py_any(py)
        }
        // Under the stable ABI, only 64 bits convert in one call.
        _ if path.width() <= 64 => (number() as u64).into_bound_py_any(py),
        _ => number().into_bound_py_any(py),
    }
}

/// The descriptor behind `packet.bth` and its like.
#[pyclass(frozen, module = "ibraw")]
struct HeaderAttribute {
    name: &'static str,
}

#[pymethods]
impl HeaderAttribute {
    fn __get__<'py>(
        slf: &Bound<'py, Self>,
        packet: &Bound<'py, PyAny>,
        _class: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match packet.cast::<Packet>() {
            Ok(packet) => packet.get().header(slf.get().name)?.into_bound_py_any(slf.py()),
            Err(_) => Ok(slf.clone().into_any()),
        }
    }
}

/// Gives `Packet` an attribute for each built-in header.
pub(crate) fn add_attributes(py: Python<'_>) -> PyResult<()> {
    let class = py.get_type::<Packet>();
    for Layout { name, .. } in Layout::all() {
        if !class.hasattr(name)? {
            class.setattr(name, HeaderAttribute { name })?;
        }
    }
    Ok(())
}
