//! Lets a report watch the real resolution: each merge, and each step of a reference.

use std::sync::Arc;

use super::{Answer, Layer};
use crate::error::{Error, Origin};
use crate::value::{Key, Query, Reference, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    /// The key was not there before.
    Set,
    Merge,
    Append,
    Override,
    /// The earlier value is dropped, by `^` or by reclass's `~key`.
    Replace,
    /// A state is removed by `~name`, or the keys of this map or the items of this list by
    /// `!remove`.
    Remove,
    /// The value merges only once references are resolved, so the recorder hears nothing of what
    /// lies below it.
    Defer,
    /// The value is dropped, because the key is a constant.
    Ignore,
}

/// Receives the events of a resolution. Every method does nothing unless overridden, and `()`
/// overrides none, so it compiles away.
#[allow(unused_variables)]
pub(crate) trait Recorder {
    /// Whether the recorder wants the merges of the SLS layer, which take a pass of their own.
    const WATCHES: bool = true;

    /// The layer at index `from` names a class that does not exist.
    fn missing_class(&mut self, from: usize, name: &str, origin: Origin) {}

    /// A class cannot be loaded. Returning `true` goes on without it, so the result is not the
    /// node's real pillar.
    fn forgives_class(&mut self, name: &str, error: &Error) -> bool {
        false
    }

    /// The calls that follow are about this file's states and pillars.
    fn layer(&mut self, layer: &Layer) {}

    /// The calls that follow are about an SLS file, by its index among the SLS layers.
    fn sls_layer(&mut self, index: usize) {}

    /// The calls that follow are about the parameters that reclass gives the node of its own accord.
    fn prelude(&mut self) {}

    /// The merge descends into `key`, until `leave`.
    fn enter(&mut self, key: &Key) {}

    fn leave(&mut self) {}

    /// `later` is about to be merged at the current path.
    fn value(&mut self, action: Action, earlier: Option<&Value>, later: &Value) {}

    /// An item of `states` is merged. It is given as typed.
    fn state(&mut self, action: Action, state: &Value) {}

    /// The file sets `environment`.
    fn environment(&mut self, name: &Value) {}

    /// Merging is done, and this is the pillar before its references are expanded.
    fn merged(&mut self, pillar: &Value) {}

    /// The references are expanded. The SLS layer, which they do not see, is not yet beneath this.
    fn expanded(&mut self, pillar: &Value) {}

    /// A `!remove` that waited for references is about to take the items of `sought` out of a list.
    /// The list's items are given as written, and as expanded.
    fn removing(&mut self, written: &[Value], expanded: &[Value], sought: &Value) {}

    /// A reference takes its next step, with any references in that step filled in.
    fn step(&mut self, reference: &Reference, name: &str) {}

    /// The steps of a reference have led to a value, or nowhere. It may be followed again.
    fn arrive(&mut self, reference: &Reference, is_found: bool) {}

    /// A reference has led to this value, whose own references are still to be filled in.
    fn target(&mut self, value: &Value) {}

    /// The query at `origin` has been answered.
    fn answered(&mut self, query: &Query, origin: Origin, answer: &Arc<Answer>) {}

    /// A reference cannot be filled in. Returning `true` goes on without it, so the result is not
    /// the node's real pillar.
    fn forgives_reference(&mut self, error: &Error) -> bool {
        false
    }
}

impl Recorder for () {
    const WATCHES: bool = false;
}
