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
mod rewrites;
mod sa_tables;
mod seeds;
mod support;
mod sweeps;
mod tunnels;
