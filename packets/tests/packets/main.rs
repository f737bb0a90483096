//! The library as a test harness uses it.

mod build;
mod crc;
mod describe;
mod dissect;
mod edit;
mod filter;
mod language;
mod layouts;
mod mad;
mod opcodes;
mod render;
mod support;
