//! JSON in and out, spelled as Python's `json` module spells it.

mod emit;
mod load;
mod string;

pub(crate) use emit::{to_pretty_string, write_compact};
pub(crate) use load::load;
pub(crate) use string::write_string;
