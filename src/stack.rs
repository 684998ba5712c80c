//! Room for deep recursion. An overflow cannot be caught, and inside Salt it would kill a worker.

/// Enough for any work that does not come through here again.
const RED_ZONE: usize = 512 << 10;
const SEGMENT: usize = 8 << 20;

/// Runs `action`, on a new stack segment if the present one is nearly full.
#[inline]
pub(crate) fn with_stack<T>(action: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RED_ZONE, SEGMENT, action)
}
