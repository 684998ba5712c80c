//! Bounds the validator's search for violations.
//!
//! It reports a fault once for each way to the keyword, so a few `$ref`s under `anyOf` can ask for
//! billions of errors. It cannot be told to stop, but it calls us to read the value. Those calls count
//! the work, and unwind the stack when it is too much.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

thread_local! {
    /// `None` while there is no bound.
    static STEPS_LEFT: Cell<Option<u64>> = const { Cell::new(None) };
}

struct OutOfSteps;

/// `None` if `search` spends more than `steps`.
pub(super) fn within<T>(steps: u64, search: impl FnOnce() -> T) -> Option<T> {
    STEPS_LEFT.set(Some(steps));
    let outcome = catch_unwind(AssertUnwindSafe(search));
    STEPS_LEFT.set(None);
    match outcome {
        Ok(found) => Some(found),
        Err(cause) if cause.is::<OutOfSteps>() => None,
        Err(cause) => resume_unwind(cause),
    }
}

pub(super) fn spend(steps: u64) {
    if let Some(left) = STEPS_LEFT.take() {
        // Unlike a panic, this prints nothing.
        let left = left.checked_sub(steps).unwrap_or_else(|| resume_unwind(Box::new(OutOfSteps)));
        STEPS_LEFT.set(Some(left));
    }
}
