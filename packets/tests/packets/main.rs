//! The library as a test harness uses it.

mod build;
mod crc;
mod cut;
mod dc;
mod describe;
mod dissect;
mod edit;
mod errors;
mod faults;
mod filter;
mod language;
mod layouts;
mod mad;
mod opcodes;
#[path = "../../../tests/properties.rs"]
mod properties;
mod render;
mod sa_tables;
mod seeds;
mod rewrites;
mod support;
mod tunnels;
mod sweeps;
