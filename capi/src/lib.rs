//! ibraw as a C library: opaque handles, the caller's buffers, and no callbacks.
//!
//! `include/ibraw.h` declares it, and its head states the rules that make every function safe to
//! call. `ibraw_pkg.sv` imports it into SystemVerilog, so each type is one that DPI-C can pass.

#![allow(unsafe_code, reason = "every function takes C's pointers")]
#![allow(unreachable_pub, reason = "C reaches them, and cbindgen declares only what is public")]
#![allow(clippy::missing_safety_doc, reason = "the header's rules hold for all")]

mod boundary;
mod checker;
mod frames;
mod model;
mod packet;
mod settings;
mod writer;

use std::ffi::c_int;

/// The call failed, and `ibraw_error` says why.
pub const IBRAW_ERROR: c_int = -1;
/// There is no such thing, or no more of them.
pub const IBRAW_NONE: c_int = -2;
/// The link type of Ethernet frames.
pub const IBRAW_ETHERNET: c_int = 1;
/// The link type of native InfiniBand frames, from the LRH to the VCRC.
pub const IBRAW_INFINIBAND: c_int = 247;
/// A model takes no frame, and a checker none, while this many of its results are unread.
pub const IBRAW_MAX_UNREAD: c_int = 16384;
