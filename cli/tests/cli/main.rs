//! The command as its users run it, with no privileges and no other program.

mod bridge;
mod capture;
mod check;
mod compare;
mod decode;
mod faults;
mod fields;
mod files;
mod harness;
mod headers;
mod help;
mod ignored;
mod io;
mod limits;
mod outputs;
mod replay;
mod respond;
mod run;
mod saved;
mod send;
mod simulation;
mod trouble;
mod verdicts;
mod wire;
