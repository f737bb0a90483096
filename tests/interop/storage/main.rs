//! The storage protocols, judged by Linux's targets and headers, and by tshark.

mod srp_header;
mod targets;
mod tshark;
