//! The routes through an HCA: on the real libibverbs over soft-RoCE, and on stand-ins for what
//! only a card has.

mod card;
mod connected;
mod devices;
mod docs;
mod drivers;
mod ipath;
mod layout;
mod raw;
mod selftest;
mod sniff;
mod ud;
