//! Writes YAML that Salt's loader reads back to the same values.
//!
//! A string is left bare only if it is plainly text to any YAML version. All else is quoted.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::fast_reader::{LONGEST_SIMPLE_KEY, is_printable};
use super::flow::{KeyStyle, write_flow};
use super::scalar;
use crate::value::{Gap, Kind, Map, Printed, Value, View, python_float};

/// Deeper data goes on one line, or its indentation could be a hundred times its size.
const DEEPEST_INDENT: usize = 60;

impl Value {
    /// A YAML document that Salt's loader reads back to the same values, which serde_yaml's is not.
    /// Opened secrets show.
    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        write_node(&mut out, self, 0);
        out
    }
}

/// Writes one entry of a map whose keys stand at `indent`. The caller has indented the first line.
pub(crate) fn write_entry(out: &mut String, key: &Value, value: &Value, indent: usize) {
    write_key(out, key, indent);
    write_child(out, value, indent, true);
}

fn write_key(out: &mut String, key: &Value, indent: usize) {
    let start = out.len();
    write_scalar(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
}

/// Writes what follows a key or a dash that stands at `indent`.
fn write_child(out: &mut String, value: &Value, indent: usize, follows_key: bool) {
    write_separator(out, value, indent, follows_key);
    write_node(out, value, indent + 2);
}

fn write_separator(out: &mut String, value: &Value, indent: usize, follows_key: bool) {
    if !follows_key {
        out.push(' ');
    } else if has_children(value) {
        out.push_str(":\n");
        pad(out, indent + 2);
    } else {
        out.push_str(": ");
    }
}

fn has_children(value: &Value) -> bool {
    matches!(value.kind, Kind::List(_) | Kind::Map(_)) && !value.is_empty()
}

/// Starts where the output stands, continues at `indent`, and ends its last line.
fn write_node(out: &mut String, value: &Value, indent: usize) {
    match value.view() {
        _ if indent > DEEPEST_INDENT => {
            write_flow(out, value, KeyStyle::Explicit, write_flow_scalar);
            out.push('\n');
        }
        View::Map(map) if let Some((printed, fills)) = printed_stencil(map, indent) => {
            let fill = |out: &mut _, fill: &_, gap: &Gap| {
                write_child(out, fill, gap.indent, gap.follows_key);
            };
            printed.write(out, fills, String::push_str, fill);
        }
        _ if has_children(value) => write_children(out, value, indent, write_child),
        View::Str(text) if suits_block(text) => write_block(out, text, indent.max(2)),
        _ => {
            write_scalar(out, value);
            out.push('\n');
        }
    }
}

#[inline(always)]
fn write_children(
    out: &mut String,
    container: &Value,
    indent: usize,
    mut write_child: impl FnMut(&mut String, &Value, usize, bool),
) {
    let mut keys = container.as_map().map(|map| map.iter());
    for (index, child) in container.children().iter().enumerate() {
        pad(out, if index > 0 { indent } else { 0 });
        match keys.as_mut().and_then(Iterator::next) {
            Some((key, _)) => write_key(out, key, indent),
            None => out.push('-'),
        }
        write_child(out, child, indent, keys.is_some());
    }
}

/// A stencil is printed at the first indentation that it is needed at, and serves only there.
fn printed_stencil(map: &Map, indent: usize) -> Option<(&Printed, &[Value])> {
    let (stencil, fills) = map.for_printing()?;
    if indent + 2 * map.summary().depth as usize > DEEPEST_INDENT {
        return None;
    }
    let printed = stencil.yaml.get_or_init(|| {
        let (mut text, mut gaps) = (String::new(), Vec::new());
        write_with_gaps(&mut text, &stencil.pattern.clone().into(), indent, &mut gaps);
        Printed { text: text.into(), gaps: gaps.into(), indent }
    });
    (printed.indent == indent).then_some((printed, fills))
}

fn write_with_gaps(out: &mut String, container: &Value, indent: usize, gaps: &mut Vec<Gap>) {
    write_children(out, container, indent, |out, child, indent, follows_key| {
        if has_children(child) {
            write_separator(out, child, indent, follows_key);
            write_with_gaps(out, child, indent + 2, gaps);
        } else if child.is_hole() {
            gaps.push(Gap { at: out.len(), indent, follows_key });
        } else {
            write_child(out, child, indent, follows_key);
        }
    });
}

/// Strings are always quoted here, as a comma or a bracket would end a plain one.
fn write_flow_scalar(out: &mut String, value: &Value) {
    match value.view() {
        View::Str(text) => write_quoted(out, text),
        _ => write_scalar(out, value),
    }
}

fn write_scalar(out: &mut String, value: &Value) {
    match value.view() {
        View::Null => out.push_str("null"),
        View::Bool(value) => out.push_str(if value { "true" } else { "false" }),
        View::Int(value) => out.push_str(itoa::Buffer::new().format(value)),
        View::BigInt(digits) => out.push_str(digits),
        View::Float(value) => out.push_str(&float(value)),
        View::Str(text) if is_plainly_text(text) => out.push_str(text),
        View::Str(text) => write_quoted(out, text),
        View::Bytes(bytes) => {
            out.push_str("!!binary \"");
            BASE64_STANDARD.encode_string(bytes, out);
            out.push('"');
        }
        View::List(_) => out.push_str("[]"),
        View::Map(_) => out.push_str("{}"),
    }
}

fn float(value: f64) -> String {
    let text = python_float(value);
    match text.as_str() {
        "inf" | "nan" => format!(".{text}"),
        "-inf" => "-.inf".into(),
        // YAML 1.1 wants a point even before an exponent.
        _ if !text.contains('.') => text.replace('e', ".0e"),
        _ => text,
    }
}

fn is_plainly_text(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts_well = match bytes {
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'/', ..] => true,
        // Dates, `0o17` and `1e3` are text to Salt, but not to other readers.
        [_, _, _, _, b'-', ..] | [b'0', b'o', ..] => false,
        [b'0'..=b'9', ..] => text.parse::<f64>().is_err(),
        _ => false,
    };
    // One pass finds which kinds of bytes there are. Most strings have none that need a second look.
    let kinds = bytes.iter().fold(0, |kinds, byte| kinds | BYTE_KINDS[usize::from(*byte)]);
    starts_well
        && kinds & UNSAFE == 0
        && (kinds & SEPARATOR == 0 || !text.ends_with([' ', ':']) && !text.contains(": "))
        && scalar::is_text(text)
}

const UNSAFE: u8 = 1;
const SEPARATOR: u8 = 2;
const BYTE_KINDS: [u8; 256] = {
    let mut kinds = [UNSAFE; 256];
    let mut byte = b' ';
    while byte <= b'~' {
        kinds[byte as usize] = match byte {
            b'#' => UNSAFE,
            b' ' | b':' => SEPARATOR,
            _ => 0,
        };
        byte += 1;
    }
    kinds
};

pub(crate) fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            c if is_printable(c) => out.push(c),
            c => drop(write!(out, "\\u{:04X}", u32::from(c))),
        }
    }
    out.push('"');
}

/// Whether the text has several lines and fits a `|` block without escapes or indicators.
fn suits_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.as_bytes().contains(&b'\n')
        && !body.starts_with(char::is_whitespace)
        && !body.ends_with(char::is_whitespace)
        && body.chars().all(|c| c == '\n' || is_printable(c))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

/// Writes an indentation, which is always an even number of spaces.
#[inline]
fn pad(out: &mut String, width: usize) {
    (0..width / 2).for_each(|_| out.push_str("  "));
}
