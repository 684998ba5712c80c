//! Values as text: in messages, inside other text, and in `Debug` output.

use std::borrow::Cow;
use std::fmt;

use super::{Kind, Map, REDACTED, Value, View};

impl Value {
    /// A string, number or boolean as Jinja prints it. An open secret gives its plaintext.
    pub(crate) fn to_text(&self) -> Option<Cow<'_, str>> {
        Some(match self.view() {
            View::Str(text) | View::BigInt(text) => text.into(),
            View::Bool(true) => "True".into(),
            View::Bool(false) => "False".into(),
            View::Int(value) => value.to_string().into(),
            View::Float(value) => python_float(value).into(),
            View::Null | View::Bytes(_) | View::List(_) | View::Map(_) => return None,
        })
    }

    /// A key as a step of a path.
    pub(crate) fn to_step(&self) -> Cow<'_, str> {
        self.to_text().unwrap_or_else(|| format!("{self:?}").into())
    }

    /// The type, as in "this is a list".
    pub(crate) fn describe(&self) -> &'static str {
        match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_) => "a number",
            Kind::Str(_) | Kind::Unexpanded(_) => "a string",
            Kind::Bytes(_) => "binary data",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
            Kind::Secret(_) => "a secret",
        }
    }
}

/// Python's `repr` of a float.
pub(crate) fn python_float(value: f64) -> String {
    if value.is_nan() {
        return "nan".into();
    }
    // Rust picks the same digits and the same notation, but spells the exponent `e16` and `e-5`.
    let text = format!("{value:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => text,
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_secret() {
            return f.write_str(REDACTED);
        }
        match self.view() {
            View::Null => f.write_str("null"),
            View::Bool(value) => value.fmt(f),
            View::Int(value) => value.fmt(f),
            View::BigInt(digits) => f.write_str(digits),
            View::Float(value) => value.fmt(f),
            View::Str(text) => text.fmt(f),
            View::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            View::List(items) => items.fmt(f),
            View::Map(map) => map.fmt(f),
        }
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
