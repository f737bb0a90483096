//! The keyword arguments that describe a QP.

use std::time::Duration;

use ibraw_packets::headers::Transport;
use ibraw_packets::language::nearest;
use ibraw_peer::{QpSettings, ResumedRead};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Arg, given};
use crate::error::invalid;

const KEYWORDS: &str = "qp peer_qp psn send_psn peer_psn transport mtu pkey qkey echo receives \
    receive_size rnr_timer ack_timeout retries rnr_retries window outstanding_reads resumed_read";

/// `psn` is always where the requester starts. Where the responder's own SENDs start is its
/// `send_psn`, and the requester's `peer_psn`.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Requester,
    Responder,
}

pub(crate) fn settings(role: Role, keywords: Option<&Bound<'_, PyDict>>) -> PyResult<QpSettings> {
    let mut qp = QpSettings::default();
    for (name, value) in keywords.into_iter().flatten() {
        set(&mut qp, role, &name.to_string(), &value)?;
    }
    Ok(qp)
}

fn set(qp: &mut QpSettings, role: Role, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let (byte, half) = (|| value.extract::<Arg<u8>>(), || value.extract::<Arg<u16>>());
    let word = || value.extract::<Arg<u32>>();
    match (name, role) {
        ("qp", _) => qp.qpn = word()?.0,
        ("peer_qp", _) => qp.remote_qpn = word()?.0,
        ("psn", Role::Requester) | ("send_psn", Role::Responder) => qp.send_psn = word()?.0,
        ("psn", Role::Responder) | ("peer_psn", Role::Requester) => qp.expected_psn = word()?.0,
        ("mtu", _) => qp.mtu = half()?.0,
        ("pkey", _) => qp.pkey = half()?.0,
        ("qkey", _) => qp.qkey = word()?.0,
        ("echo", _) => qp.echo = value.is_truthy()?,
        ("receives", _) => qp.receives = given(value.extract::<Option<Arg<u32>>>()?),
        ("receive_size", _) => qp.receive_size = word()?.0,
        ("rnr_timer", _) => qp.rnr_timer = byte()?.0,
        ("ack_timeout", _) => qp.ack_timeout = given(value.extract::<Option<Arg<Duration>>>()?),
        ("retries", _) => qp.retries = byte()?.0,
        ("rnr_retries", _) => qp.rnr_retries = byte()?.0,
        ("window", _) => qp.window = word()?.0,
        ("outstanding_reads", _) => qp.outstanding_reads = byte()?.0,
        ("transport", _) => {
            let choices = [("rc", Transport::Rc), ("uc", Transport::Uc), ("ud", Transport::Ud)];
            qp.transport = choose(name, value, &choices)?;
        }
        ("resumed_read", _) => {
            let choices = [("first", ResumedRead::First), ("middle", ResumedRead::Middle)];
            qp.resumed_read = choose(name, value, &choices)?;
        }
        _ => {
            let near = nearest(name, KEYWORDS.split_whitespace()).filter(|near| *near != name);
            let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            return Err(PyTypeError::new_err(format!("unexpected keyword `{name}`{hint}")));
        }
    }
    Ok(())
}

fn choose<T: Copy>(name: &str, value: &Bound<'_, PyAny>, choices: &[(&str, T)]) -> PyResult<T> {
    let text = value.to_string();
    let found = choices.iter().find(|(choice, _)| text.eq_ignore_ascii_case(choice));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(choice, _)| *choice).collect();
        invalid(format!("{name} is one of {}, not {value:?}", names.join(", ")))
    })
}
