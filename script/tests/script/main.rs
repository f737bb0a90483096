//! Sessions on the in-memory pair, and conversations on simulated time.

mod conditions;
mod connections;
mod conversation;
mod harness;
mod header_files;
mod inputs;
mod language;
mod suite {
    mod designs;
    mod link;
    mod requesters;
    mod responders;
    mod target;
}
