//! The flags of single routes.

pub(crate) mod mad;
pub(crate) mod requests;
pub(crate) mod sniff;
pub(crate) mod ud;
