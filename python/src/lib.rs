//! `ibraw._native`: the libraries as Python objects. `python/ibraw/` has the rest of the package.

mod build;
mod check;
mod conversation;
mod convert;
mod error;
mod fields;
mod files;
mod header;
mod memory;
mod packet;
mod port;
mod qp;
mod requester;
mod responder;
mod session;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        build::{Frames, build, generate},
        check::Checker,
        conversation::{Conversation, Neighbours, Script, suite_cases},
        convert::nanoseconds,
        fields::{add_roce_port, field_table, load_headers, words},
        files::{Reader, Writer, read},
        header::Header,
        memory::Memory,
        packet::{Packet, parse},
        port::{Port, open, pair},
        requester::Requester,
        responder::Responder,
        session::Session,
    };

    /// Runs the `ibraw` command, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>, program: Option<PathBuf>) -> u8 {
        py.detach(|| ibraw::run(arguments, program))
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        crate::header::add_attributes(module.py())
    }
}
