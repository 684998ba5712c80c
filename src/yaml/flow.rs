//! Writes lists and maps on one line, in YAML's flow style.

use crate::value::{Value, View};

/// How the entries of a map are spelled.
#[derive(Clone, Copy)]
pub(crate) enum KeyStyle {
    /// `{a: 1}`, which is for people.
    Implicit,
    /// `{? a : 1}`, which a parser takes whatever the length of the key.
    Explicit,
}

/// Writes `value`, and has `write_scalar` write each key and each scalar in it.
pub(crate) fn write_flow(
    out: &mut String,
    value: &Value,
    style: KeyStyle,
    write_scalar: fn(&mut String, &Value),
) {
    let (before_key, after_key) = match style {
        KeyStyle::Implicit => ("", ": "),
        KeyStyle::Explicit => ("? ", " : "),
    };
    let separator = |index| if index == 0 { "" } else { ", " };
    match value.view() {
        View::Map(map) => {
            out.push('{');
            for (index, (key, value)) in map.iter().enumerate() {
                out.extend([separator(index), before_key]);
                write_scalar(out, key);
                out.push_str(after_key);
                write_flow(out, value, style, write_scalar);
            }
            out.push('}');
        }
        View::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(separator(index));
                write_flow(out, item, style, write_scalar);
            }
            out.push(']');
        }
        _ => write_scalar(out, value),
    }
}
