//! JSON in and out, spelled as Python's `json` module spells it.

mod emit;
mod load;

pub(crate) use emit::{to_pretty_string, write_compact, write_string};
pub(crate) use load::load;
