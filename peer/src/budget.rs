//! Counts memory that frames from outside make a host hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A number of bytes that [`Charge`]s share.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    pub(crate) fn is_half_used(&self) -> bool {
        self.used.load(Relaxed) >= self.limit / 2
    }

    /// A charge of no bytes yet.
    pub(crate) fn open_charge(&self) -> Charge {
        Charge { budget: self.clone(), bytes: 0 }
    }
}

/// Bytes that count against a [`Budget`] until this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    /// Returns false, and adds nothing, if the budget has too little left.
    #[must_use]
    pub(crate) fn try_add(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.budget.limit - self.budget.used.load(Relaxed);
        if fits {
            self.budget.used.fetch_add(bytes, Relaxed);
            self.bytes += bytes;
        }
        fits
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
