//! Turns a panic into an error, so that it neither ends a Salt worker nor prints a secret.

use crate::error::{Code, Error, Result};
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps panics from printing, for the whole process: the message could quote a plaintext.
pub fn silence_panics() {
    panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.location().map(ToString::to_string))));
}

/// Turns a panic into an error that says only where it happened.
pub fn catch_panic<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| {
        let place = LAST_PANIC.take().map(|place| format!(" at {place}")).unwrap_or_default();
        Err(Error::new(Code::Internal, format!("saltclass hit a bug of its own{place}"))
            .with_hint("please report it"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_without_its_message() {
        let error = super::catch_panic::<()>(|| panic!("hunter2")).unwrap_err();
        assert_eq!(error.code(), "internal");
        assert!(!format!("{error:#}").contains("hunter2"));
    }
}
