//! Find what is wrong in InfiniBand and RoCE traffic, per frame and per connection.
//!
//! [`Report::of`] checks a few frames in one call. A [`Checker`] takes a stream of any length, and
//! hands its results to an [`Observer`] as they arise. Neither does I/O or reads a clock.

mod address;
mod checker;
pub mod compare;
mod congestion;
mod connection;
mod finding;
mod folding;
mod frame;
mod headers;
mod management;
pub mod messages;
mod obstacle;
mod passage;
mod plot;
mod recorder;
mod report;
mod reporter;
mod rule;
mod scope;
mod screen;
mod story;
mod summary;
mod transport;
mod upper;
mod words;

pub use address::{Address, Endpoint};
pub use checker::Checker;
pub use connection::{Connection, Latency, Outcome, Pairing};
pub use finding::{Finding, Observer};
pub use folding::{Fold, Folding};
pub use management::MAX_EXCHANGES;
pub use obstacle::Obstacle;
pub use passage::Passage;
pub use plot::{Mark, Plot, Point};
pub use recorder::MAX_HISTORY;
pub use report::Report;
pub use rule::{Rule, Severity};
pub use screen::Screening;
pub use summary::Summary;
pub use transport::{MAX_FETCHES, MAX_HOLES, MAX_QPS};
pub use upper::{MAX_SKIPPED_RUNS, UpperLayer};
