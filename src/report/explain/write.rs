//! What a trace records of each value that was merged.

use crate::resolve::Action;
use crate::value::Value;

pub(super) type Steps = Vec<String>;

/// A value that was merged.
pub(super) struct Write {
    pub writer: Writer,
    pub path: Steps,
    pub action: Action,
    pub value: Value,
    /// How many items the list had before.
    pub earlier_items: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Writer {
    /// A node or class, by its place in the merge order.
    Class(usize),
    /// An SLS file, by its index among the SLS layers.
    Sls(usize),
    /// reclass itself, which gives each node some parameters.
    Prelude,
}
