//! Capture files and replay against other tools.
#![cfg(target_os = "linux")]

mod compare;
mod formats;
mod replay;
