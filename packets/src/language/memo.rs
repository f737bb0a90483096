//! Remembers what names meant, since a search of all headers takes longer than building a frame.

use std::cell::RefCell;
use std::collections::HashMap;

/// Past this many names, it starts over.
const CAPACITY: usize = 4096;
/// Dashes and leading zeros can make a name of any length.
const LONGEST_NAME: usize = 128;

/// One thread's latest names. Keep only what is built in: a header file may yet be refused.
pub(super) struct Memo<T>(RefCell<HashMap<Box<str>, T>>);

impl<T: Copy> Memo<T> {
    pub(super) fn new() -> Self {
        Self(RefCell::default())
    }

    pub(super) fn recall(&self, name: &str) -> Option<T> {
        self.0.borrow().get(name).copied()
    }

    pub(super) fn keep(&self, name: &str, meaning: T) {
        let mut names = self.0.borrow_mut();
        if names.len() == CAPACITY {
            names.clear();
        }
        if name.len() <= LONGEST_NAME {
            names.insert(name.into(), meaning);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_small() {
        let memo = Memo::new();
        (0..=CAPACITY).for_each(|number| memo.keep(&number.to_string(), number));
        memo.keep(&"x".repeat(LONGEST_NAME + 1), 0);
        assert_eq!(memo.recall(&CAPACITY.to_string()), Some(CAPACITY));
        assert_eq!(memo.0.borrow().len(), 1);
    }
}
