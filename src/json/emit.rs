//! Writes JSON. Through serde, integers beyond 128 bits, infinities and null keys would be lost.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::string::write_string;
use crate::value::{Gap, Kind, Printed, Stencil, Value, View, python_float};

/// Deeper data goes on one line, or its indentation could be a hundred times its size.
const MOST_INDENTS: usize = 30;

impl Value {
    /// JSON on one line, with keys that are not strings spelled as Python spells them and bytes as
    /// `{"$binary": "<base64>"}`. Opened secrets show.
    pub fn to_json(&self) -> String {
        to_string::<false>(self)
    }
}

/// Prints an indented document for people to read.
pub(crate) fn to_pretty_string(value: &Value) -> String {
    to_string::<true>(value) + "\n"
}

fn to_string<const PRETTY: bool>(value: &Value) -> String {
    let mut out = Vec::new();
    write_value::<PRETTY>(&mut out, value, 0);
    into_string(out)
}

fn into_string(out: Vec<u8>) -> String {
    String::from_utf8(out).expect("only whole strings and ASCII are written")
}

/// Writes the value on one line, without spaces or a final newline.
pub(crate) fn write_compact(out: &mut Vec<u8>, value: &Value) {
    write_value::<false>(out, value, 0);
}

/// Most values are strings, so this is inlined to write them without a call.
#[inline(always)]
fn write_value<const PRETTY: bool>(out: &mut Vec<u8>, value: &Value, depth: usize) {
    match &value.kind {
        Kind::Str(text) => write_string(out, text),
        Kind::List(_) | Kind::Map(_) if PRETTY && depth < MOST_INDENTS => {
            write_container::<true>(out, value, depth);
        }
        Kind::Map(map) if let Some((stencil, fills)) = map.for_printing() => {
            write_stenciled(out, stencil, fills);
        }
        Kind::List(_) | Kind::Map(_) => write_container::<false>(out, value, depth),
        _ => write_scalar::<PRETTY>(out, value),
    }
}

fn write_stenciled(out: &mut Vec<u8>, stencil: &Stencil, fills: &[Value]) {
    let printed = stencil.json.get_or_init(|| {
        let (mut text, mut gaps) = (Vec::new(), Vec::new());
        write_with_gaps(&mut text, &stencil.pattern.clone().into(), &mut gaps);
        Printed { text: into_string(text).into(), gaps: gaps.into(), indent: 0 }
    });
    let copy = |out: &mut Vec<u8>, text: &str| out.extend_from_slice(text.as_bytes());
    printed.write(out, fills, copy, |out, fill, _| write_compact(out, fill));
}

fn write_with_gaps(out: &mut Vec<u8>, value: &Value, gaps: &mut Vec<Gap>) {
    match value.kind {
        Kind::List(_) | Kind::Map(_) => {
            write_children::<false>(out, value, 0, |out, child| write_with_gaps(out, child, gaps));
        }
        _ if value.is_hole() => gaps.push(Gap { at: out.len(), ..Gap::default() }),
        _ => write_compact(out, value),
    }
}

fn write_container<const PRETTY: bool>(out: &mut Vec<u8>, container: &Value, depth: usize) {
    let write_child = |out: &mut _, child: &_| write_value::<PRETTY>(out, child, depth + 1);
    write_children::<PRETTY>(out, container, depth, write_child);
}

#[inline(always)]
fn write_children<const PRETTY: bool>(
    out: &mut Vec<u8>,
    container: &Value,
    depth: usize,
    mut write_child: impl FnMut(&mut Vec<u8>, &Value),
) {
    let new_line = |out: &mut Vec<u8>, depth: usize| {
        if PRETTY {
            out.push(b'\n');
            out.resize(out.len() + 2 * depth, b' ');
        }
    };
    let (map, children) = (container.as_map(), container.children());
    let [open, close] = if map.is_some() { *b"{}" } else { *b"[]" };
    let mut keys = map.map(|map| map.iter());
    out.push(open);
    for child in children {
        new_line(out, depth + 1);
        if let Some((key, _)) = keys.as_mut().and_then(Iterator::next) {
            match &key.kind {
                Kind::Str(text) => write_string(out, text),
                _ => write_other_key(out, key),
            }
            out.extend_from_slice(if PRETTY { b": " } else { b":" });
        }
        write_child(out, child);
        out.push(b',');
    }
    if !children.is_empty() {
        out.pop();
        new_line(out, depth);
    }
    out.push(close);
}

fn write_scalar<const PRETTY: bool>(out: &mut Vec<u8>, value: &Value) {
    match value.view() {
        View::Str(text) => write_string(out, text),
        View::Null => out.extend(b"null"),
        View::Bool(true) => out.extend(b"true"),
        View::Bool(false) => out.extend(b"false"),
        View::Int(value) => out.extend(itoa::Buffer::new().format(value).as_bytes()),
        View::BigInt(digits) => out.extend(digits.as_bytes()),
        View::Float(value) => {
            out.extend(
                python_float(value).replace("inf", "Infinity").replace("nan", "NaN").bytes(),
            );
        }
        View::Bytes(bytes) => {
            out.extend_from_slice(if PRETTY { b"{\"$binary\": " } else { b"{\"$binary\":" });
            write_string(out, &BASE64_STANDARD.encode(bytes));
            out.push(b'}');
        }
        View::List(_) | View::Map(_) => write_container::<PRETTY>(out, value, 0),
    }
}

#[cold]
fn write_other_key(out: &mut Vec<u8>, key: &Value) {
    match key.view() {
        View::Str(text) => write_string(out, text),
        View::Bytes(bytes) => write_string(out, &BASE64_STANDARD.encode(bytes)),
        _ => write_string(out, &key.to_json()),
    }
}
