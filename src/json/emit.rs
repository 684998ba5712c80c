//! Writes JSON. Through serde, integers beyond 128 bits, infinities and null keys would be lost.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::value::{Kind, Value, View, python_float};

impl Value {
    /// JSON on one line, with keys that are not strings spelled as Python spells them and bytes as
    /// `{"$binary": "<base64>"}`. Opened secrets show.
    pub fn to_json(&self) -> String {
        let mut out = String::new();
        write_compact(&mut out, self);
        out
    }
}

/// An indented document, for people.
pub(crate) fn to_pretty_string(value: &Value) -> String {
    let mut out = String::new();
    write_value::<true>(&mut out, value, 0);
    out + "\n"
}

/// One line without spaces, and without its newline.
pub(crate) fn write_compact(out: &mut String, value: &Value) {
    write_value::<false>(out, value, 0);
}

/// Strings and integers are nearly all there is, so they cost no call.
#[inline(always)]
fn write_value<const PRETTY: bool>(out: &mut String, value: &Value, depth: usize) {
    match &value.kind {
        Kind::Str(text) => write_string(out, text),
        Kind::Int(value) => out.push_str(itoa::Buffer::new().format(*value)),
        _ => write_any::<PRETTY>(out, value, depth),
    }
}

fn write_any<const PRETTY: bool>(out: &mut String, value: &Value, depth: usize) {
    let new_line = |out: &mut String, depth: usize| {
        if PRETTY {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        }
    };
    match value.view() {
        View::Str(text) => write_string(out, text),
        View::Null => out.push_str("null"),
        View::Bool(value) => out.push_str(if value { "true" } else { "false" }),
        View::Int(value) => out.push_str(itoa::Buffer::new().format(value)),
        View::BigInt(digits) => out.push_str(digits),
        View::Float(value) => {
            out.push_str(&python_float(value).replace("inf", "Infinity").replace("nan", "NaN"));
        }
        View::Bytes(bytes) => {
            out.push_str(if PRETTY { "{\"$binary\": \"" } else { "{\"$binary\":\"" });
            BASE64_STANDARD.encode_string(bytes, out);
            out.push_str("\"}");
        }
        View::List([]) => out.push_str("[]"),
        View::List(items) => {
            for (index, item) in items.iter().enumerate() {
                out.push(if index == 0 { '[' } else { ',' });
                new_line(out, depth + 1);
                write_value::<PRETTY>(out, item, depth + 1);
            }
            new_line(out, depth);
            out.push(']');
        }
        View::Map(map) if map.is_empty() => out.push_str("{}"),
        View::Map(map) => {
            for (index, (key, value)) in map.iter().enumerate() {
                out.push(if index == 0 { '{' } else { ',' });
                new_line(out, depth + 1);
                match &key.kind {
                    Kind::Str(text) => write_string(out, text),
                    _ => write_key(out, key),
                }
                out.push_str(if PRETTY { ": " } else { ":" });
                write_value::<PRETTY>(out, value, depth + 1);
            }
            new_line(out, depth);
            out.push('}');
        }
    }
}

fn write_key(out: &mut String, key: &Value) {
    match key.view() {
        View::Str(text) => write_string(out, text),
        View::Bytes(bytes) => write_string(out, &BASE64_STANDARD.encode(bytes)),
        _ => {
            out.push('"');
            write_compact(out, key);
            out.push('"');
        }
    }
}

#[inline(always)]
pub(crate) fn write_string(out: &mut String, text: &str) {
    out.push('"');
    if any_needs_escape(text.as_bytes()) {
        write_escaped(out, text)
    } else {
        out.push_str(text)
    }
    out.push('"');
}

#[inline(always)]
fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// Looks at eight bytes at a time, in pieces that may overlap: a loop over a short string's bytes
/// ends on a branch that cannot be predicted.
#[inline(always)]
fn any_needs_escape(bytes: &[u8]) -> bool {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let check = |word: u64| {
        (below(word, 0x20) | equal(word, b'"') | equal(word, b'\\')) & (ONES * 0x80) != 0
    };
    if let Some(last) = bytes.last_chunk() {
        let words = bytes.as_chunks().0.iter();
        return check(u64::from_ne_bytes(*last))
            || words.copied().map(u64::from_ne_bytes).any(check);
    }
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => check(
            u64::from(u32::from_ne_bytes(*first)) << 32 | u64::from(u32::from_ne_bytes(*last)),
        ),
        _ => bytes.iter().copied().any(needs_escape),
    }
}

#[cold]
fn write_escaped(out: &mut String, text: &str) {
    let mut rest = text;
    while let Some(at) = rest.bytes().position(needs_escape) {
        out.push_str(&rest[..at]);
        match rest.as_bytes()[at] {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            control => drop(write!(out, "\\u{control:04x}")),
        }
        rest = &rest[at + 1..];
    }
    out.push_str(rest);
}
