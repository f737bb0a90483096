//! Crossing to and from C: errors, panics, text and buffers.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use ibraw_packets::{Link, MAX_FRAME_BYTES, Record};

use crate::{IBRAW_ERROR, IBRAW_MAX_UNREAD, IBRAW_NONE};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

thread_local! {
    static ERROR: RefCell<CString> = RefCell::default();
    static TEXTS: RefCell<Vec<CString>> = RefCell::default();
}

/// Why this thread's latest failed call failed. It lasts until the next failure.
#[unsafe(no_mangle)]
pub extern "C" fn ibraw_error() -> *const c_char {
    ERROR.try_with(|error| error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs `call`, and turns an error or a panic into `failure`.
fn guarded<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    let message = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return value,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "ibraw has panicked, which is a bug; free the handle".to_owned(),
    };
    let _ = ERROR.try_with(|error| error.replace(c_string(&message)));
    failure
}

pub(crate) fn status(call: impl FnOnce() -> Result<c_int>) -> c_int {
    guarded(IBRAW_ERROR, call)
}

pub(crate) fn new_handle<T>(call: impl FnOnce() -> Result<T>) -> *mut T {
    guarded(ptr::null_mut(), || Ok(Box::into_raw(Box::new(call()?))))
}

/// Like [`status`], for a call that gives a status and texts, or nothing. The texts are empty unless
/// it gives them, since a simulator reads them whatever is returned. Each of `places` is null, or valid.
pub(crate) unsafe fn with_texts<const N: usize>(
    places: [*mut *const c_char; N],
    call: impl FnOnce() -> Result<Option<(c_int, [String; N])>>,
) -> c_int {
    let mut pointers = [c"".as_ptr(); N];
    let result = status(|| {
        let Some((result, texts)) = call()? else { return Ok(IBRAW_NONE) };
        TEXTS.set(texts.iter().map(|text| c_string(text)).collect());
        TEXTS.with_borrow(|texts| pointers = std::array::from_fn(|at| texts[at].as_ptr()));
        Ok(result)
    });
    for (place, pointer) in places.into_iter().zip(pointers) {
        // SAFETY: the caller's promise.
        unsafe { store(place, pointer) };
    }
    result
}

pub(crate) fn check_unread(count: usize, what: &str) -> Result<()> {
    if count >= IBRAW_MAX_UNREAD as usize {
        return Err(format!("the limit of {IBRAW_MAX_UNREAD} unread {what} is reached").into());
    }
    Ok(())
}

/// `pointer` is null, or a live handle that nothing else is using.
pub(crate) unsafe fn handle<'a, T>(pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the caller's promise.
    Ok(unsafe { pointer.as_mut() }.ok_or("the handle is null")?)
}

/// `pointer` is null, or came from [`new_handle`] and is not used again.
pub(crate) unsafe fn take<T>(pointer: *mut T) -> Option<Box<T>> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { Box::from_raw(pointer) })
}

/// As for [`take`].
pub(crate) unsafe fn free<T>(pointer: *mut T) {
    // SAFETY: the caller's promise.
    let owned = unsafe { take(pointer) };
    guarded((), || {
        drop(owned);
        Ok(())
    });
}

/// `pointer` is null, or to text that ends in a zero byte.
pub(crate) unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a str> {
    if pointer.is_null() {
        return Err("the text is null".into());
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| "the text is not UTF-8")?)
}

fn size(is_null: bool, length: c_int) -> Result<usize> {
    match usize::try_from(length) {
        Err(_) => Err(format!("a length of {length} is negative").into()),
        Ok(1..) if is_null => Err("the buffer is null".into()),
        Ok(length) => Ok(length),
    }
}

/// `pointer` is null, or to `length` bytes.
pub(crate) unsafe fn bytes<'a>(pointer: *const u8, length: c_int) -> Result<&'a [u8]> {
    Ok(match size(pointer.is_null(), length)? {
        0 => &[],
        // SAFETY: the caller's promise.
        length => unsafe { slice::from_raw_parts(pointer, length) },
    })
}

/// As for [`bytes`].
pub(crate) unsafe fn record<'a>(
    link: c_int,
    pointer: *const u8,
    length: c_int,
) -> Result<Record<'a>> {
    let link = u16::try_from(link).map_err(|_| format!("{link} is not a link type"))?;
    if size(pointer.is_null(), length)? > MAX_FRAME_BYTES {
        return Err(format!("the frame is past the limit of {MAX_FRAME_BYTES} bytes").into());
    }
    // SAFETY: the caller's promise.
    Ok(Record::new(Link(link), unsafe { bytes(pointer, length) }?))
}

/// Copies `bytes` out, and returns how many they are. `buffer` is null, or has room for `capacity`
/// bytes that Rust does not borrow.
pub(crate) unsafe fn give(bytes: &[u8], buffer: *mut u8, capacity: c_int) -> Result<c_int> {
    if bytes.len() > size(buffer.is_null(), capacity)? {
        return Err(format!("{} bytes do not fit a buffer of {capacity}", bytes.len()).into());
    }
    if !bytes.is_empty() {
        // SAFETY: the caller's promise, and the check above.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), buffer, bytes.len()) };
    }
    Ok(bytes.len() as c_int)
}

/// Stores a result, if it is wanted. `place` is null, or valid.
pub(crate) unsafe fn store<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe { place.write(value) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(status(|| panic!("planted")), IBRAW_ERROR);
        assert!(ERROR.with_borrow(|error| error.to_string_lossy().contains("panicked")));
    }
}
