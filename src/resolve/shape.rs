//! Checks on the shape of a file's keys, which the readers of all dialects share.

use crate::error::{Code, Error, Result};
use crate::value::{Kind, Value};

/// As the first item of a list or as a key of a map, this drops what earlier files gave.
pub(super) const REPLACE: &str = "^";

/// Whether the value can be a name. A boolean or fraction cannot, as its spelling is lost: `no`
/// would become `False`, and `1.10` would become `1.1`.
pub(super) fn is_name(value: &Value) -> bool {
    matches!(value.kind, Kind::Str(_) | Kind::Int(_) | Kind::BigInt(_))
}

pub(super) fn refuse_own_key(pillars: Option<&Value>, own_key: &str) -> Result<()> {
    let Some(own) = pillars.and_then(|pillars| pillars.child(own_key)) else { return Ok(()) };
    let message = format!("`{own_key}` is filled in by saltclass, and cannot be set");
    Err(Error::new(Code::BadShape, message).at(own.origin).with_hint("use another key"))
}

/// Replaces an error that would quote the text of an encrypted file.
pub(super) fn without_quotes(error: Error) -> Error {
    if error.kind() != Code::BadQuery {
        return error;
    }
    Error::new(Code::BadQuery, "an encrypted value has a `$[` that starts no valid query")
        .with_hint("if it is meant as text, write `\\$[`")
}

pub(super) fn bad_shape(what: &str, expected: &str, value: &Value) -> Error {
    Error::new(Code::BadShape, format!("{what} must be {expected}, not {}", value.describe()))
        .at(value.origin)
}

/// Reads a key whose value is a list of strings, or one string.
pub(super) fn names<'a>(value: Option<&'a Value>, key: &str) -> Result<&'a [Value]> {
    let items = match value {
        None => &[],
        Some(value) if value.as_str().is_some() => std::slice::from_ref(value),
        Some(value) => value.as_list().ok_or_else(|| {
            bad_shape(&format!("`{key}`"), "a list of names", value)
                .with_hint("start each line with `- `")
        })?,
    };
    let Some(item) = items.iter().find(|item| item.as_str().is_none_or(str::is_empty)) else {
        return Ok(items);
    };
    let error = match item.kind {
        Kind::Str(_) => {
            Error::new(Code::BadShape, format!("an item of `{key}` is empty")).at(item.origin)
        }
        _ => bad_shape(&format!("an item of `{key}`"), "a name", item),
    };
    Err(error.with_hint(match item.kind {
        Kind::Map(_) | Kind::List(_) => "write one name per item, without a colon",
        Kind::Null | Kind::Str(_) => "remove the empty item",
        _ => "put the name in quotes",
    }))
}
