//! Makes the pages' Rust examples doctests.

#[doc = include_str!("../../../docs/harness.md")]
struct Harness;

#[doc = include_str!("../../../docs/architecture.md")]
struct Architecture;

#[doc = include_str!("../../../docs/testing.md")]
struct Testing;

#[doc = include_str!("../../../docs/io.md")]
struct Io;

#[doc = include_str!("../../../docs/check.md")]
struct Check;

#[doc = include_str!("../../../docs/headers.md")]
struct Headers;
