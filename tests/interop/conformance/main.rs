//! Scripts and the conformance suite against Linux soft-RoCE.

mod designs;
mod requesters;
mod scripts;
mod suite;

/// Only a failing run waits this long for a frame.
const PATIENT: &str = "--within 120s";
