//! Packet sockets, AF_XDP and `ibraw capture` on veth pairs, judged by tcpdump, tshark and the
//! kernel's counters.
#![cfg(target_os = "linux")]

mod capture;
mod commands;
mod endings;
mod extcap;
mod forwarding;
mod interfaces;
mod order;
mod receive;
mod route;
mod send;
mod support;
mod trouble;
