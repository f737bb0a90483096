//! A model's memory, in place.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PySlice};

use crate::convert::{Arg, bytes_of, is_bytes};
use crate::error::invalid;
use crate::responder::Responder;

/// A responder's region, indexed from its first byte like a bytearray of fixed size.
#[pyclass(frozen, module = "ibraw")]
pub(crate) struct Memory(pub(crate) Py<Responder>);

impl Memory {
    fn with<T>(&self, py: Python<'_>, visit: impl FnOnce(&mut [u8]) -> T) -> PyResult<T> {
        Ok(visit(self.0.try_borrow_mut(py)?.inner().memory_mut()))
    }

    fn range(&self, index: &Bound<'_, PyAny>) -> PyResult<std::ops::Range<usize>> {
        let len = self.__len__(index.py())? as isize;
        if let Ok(slice) = index.cast::<PySlice>() {
            let indices = slice.indices(len)?;
            if indices.step != 1 {
                return Err(invalid("a slice of memory has no step; slice bytes(memory)"));
            }
            return Ok(indices.start as usize..indices.start as usize + indices.slicelength);
        }
        let index: isize = index.extract()?;
        if !(-len..len).contains(&index) {
            let message = format!("the region has {len} bytes; index it by offset, not by address");
            return Err(PyIndexError::new_err(message));
        }
        let start = index.rem_euclid(len) as usize;
        Ok(start..start + 1)
    }
}

#[pymethods]
impl Memory {
    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, |bytes| bytes.len())
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, range) = (index.py(), self.range(index)?);
        self.with(py, |bytes| match index.is_instance_of::<PySlice>() {
            true => Ok(PyBytes::new(py, &bytes[range]).into_any()),
            false => bytes[range.start].into_bound_py_any(py),
        })?
    }

    fn __setitem__(&self, index: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let range = self.range(index)?;
        let new = match index.is_instance_of::<PySlice>() {
            true => bytes_of(value)?,
            false => vec![value.extract::<Arg<u8>>()?.0].into(),
        };
        if new.len() != range.len() {
            let (room, len) = (range.len(), new.len());
            return Err(invalid(format!("that part of the region has {room} bytes, not {len}")));
        }
        self.with(index.py(), |bytes| bytes[range].copy_from_slice(&new))
    }

    fn __bytes__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.with(py, |bytes| PyBytes::new(py, bytes))
    }

    fn __eq__(&self, other: &Bound<'_, PyAny>) -> PyResult<bool> {
        if !is_bytes(other) {
            return Ok(false);
        }
        let wanted = bytes_of(other)?;
        self.with(other.py(), |bytes| *bytes == *wanted)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<Memory of {} bytes>", self.__len__(py)?))
    }
}
