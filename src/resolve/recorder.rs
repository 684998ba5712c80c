//! A way to watch the real resolution, so that no report has to repeat its logic.

use super::Layer;
use crate::value::{Key, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    /// A key that was not there.
    Set,
    Merge,
    Append,
    Override,
    /// By `^`.
    Replace,
    /// A state, by `~name`.
    Remove,
}

/// Every method does nothing unless overridden, and `()` overrides none, so it compiles away.
#[allow(unused_variables)]
pub(crate) trait Recorder {
    /// The calls that follow are about this file's states and pillars.
    fn layer(&mut self, layer: &Layer) {}

    /// The merge descends into `key`, until `leave`.
    fn enter(&mut self, key: &Key) {}

    fn leave(&mut self) {}

    /// `later` is about to be merged at the current path.
    fn value(&mut self, action: Action, earlier: Option<&Value>, later: &Value) {}

    /// An item of `states`, as typed.
    fn state(&mut self, action: Action, state: &Value) {}
}

impl Recorder for () {}
