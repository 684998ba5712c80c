//! Python's `pprint.pformat`, for Jinja2's `pprint` and Salt's `python`.

use minijinja::Value as Jinja;

use crate::error::Result;
use crate::render::jinja::python::{self, Args, Dict, Py, SeqKind, is_space, unsupported, view};
use crate::render::jinja::run::{check_text_size, descend, spend_on_characters};

const WIDTH: usize = 80;

pub(super) fn format(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let mut out = String::new();
    args.bind([], 0).and_then(|_| write(&mut out, value, 0, 0, 0))?;
    Ok(if args.callee == "python" { Jinja::from_safe_string(out) } else { out.into() })
}

fn width(text: &str) -> usize {
    text.chars().count()
}

/// A container's brackets and members, with the key of each if it is a dict.
type Parts = (&'static str, Vec<(Option<Jinja>, Jinja)>, &'static str);

fn parts(value: &Jinja) -> Result<Option<Parts>> {
    let members = || python::items(value).map(|all| all.into_iter().map(|it| (None, it)).collect());
    Ok(Some(match view(value) {
        Py::Dict(dict) => ("{", sorted_entries(dict)?, "}"),
        Py::Seq(seq) if seq.kind == SeqKind::List => ("[", members()?, "]"),
        Py::Seq(seq) if seq.kind == SeqKind::Tuple => {
            ("(", members()?, if seq.len() == 1 { ",)" } else { ")" })
        }
        _ => return Ok(None),
    }))
}

fn sorted_entries(dict: &Dict) -> Result<Vec<(Option<Jinja>, Jinja)>> {
    if dict.is_ordered() {
        return Err(unsupported("pretty-printing an `odict`").with_hint("use `yaml` or `json`"));
    }
    let entries = python::sorted(dict.entries()?, false, &|(a, _), (b, _)| python::less(a, b))?;
    Ok(entries.into_iter().map(|(key, value)| (Some(key), value)).collect())
}

fn label(key: Option<&Jinja>) -> Result<String> {
    key.map_or(Ok(String::new()), |key| Ok(python::repr(key)? + ": "))
}

fn one_line(value: &Jinja, depth: usize) -> Result<String> {
    let Some((opening, members, closing)) = parts(value)? else { return python::repr(value) };
    let mut out = opening.to_owned();
    for (index, (key, member)) in members.iter().enumerate() {
        let text = descend(depth, |depth| one_line(member, depth))?;
        out.extend([if index > 0 { ", " } else { "" }, &label(key.as_ref())?, &text]);
        spend_on_characters(&text).and_then(|()| check_text_size(out.len()))?;
    }
    Ok(out + closing)
}

/// Writes a value. `reserved` is the room to leave for what follows on its last line.
fn write(
    out: &mut String,
    value: &Jinja,
    indent: usize,
    reserved: usize,
    depth: usize,
) -> Result<()> {
    let line = one_line(value, depth)?;
    let is_too_long = indent + width(&line) + reserved > WIDTH;
    match (view(value), if is_too_long { parts(value)? } else { None }) {
        (_, Some((opening, members, closing))) => {
            out.push_str(opening);
            for (index, (key, member)) in members.iter().enumerate() {
                if index > 0 {
                    out.extend([",\n", &" ".repeat(indent + 1)]);
                }
                let label = label(key.as_ref())?;
                out.push_str(&label);
                let reserved =
                    if index + 1 == members.len() { reserved + closing.len() } else { 1 };
                let indent = indent + 1 + width(&label);
                descend(depth, |depth| write(out, member, indent, reserved, depth))?;
            }
            out.push_str(closing);
        }
        (Py::Str(text), _) if is_too_long && !value.is_safe() && !text.is_empty() => {
            // Text on its own is put in parentheses.
            let margin = usize::from(depth == 0);
            let pieces = pieces(text, indent + margin, reserved + margin)?;
            let (opening, closing) =
                if depth == 0 && pieces.len() > 1 { ("(", ")") } else { ("", "") };
            check_text_size(pieces.len().saturating_mul(indent))?;
            out.extend([
                opening,
                &pieces.join(&format!("\n{}", " ".repeat(indent + margin))),
                closing,
            ]);
        }
        (Py::Bytes(_), _) if is_too_long => return Err(unsupported("pretty-printing long bytes")),
        _ => out.push_str(&line),
    }
    check_text_size(out.len())
}

/// Quoted pieces of a text, cut at the ends of lines and, where they are too long, after spaces.
fn pieces(text: &str, indent: usize, reserved: usize) -> Result<Vec<String>> {
    let quoted = |text: &str| python::repr(&text.into());
    let (mut pieces, mut unread) = (Vec::new(), text.len());
    for line in python::lines(text, true) {
        unread -= line.len();
        let (mut start, mut end) = (0, 0);
        while end < line.len() {
            let rest =
                line[end..].trim_start_matches(|c| !is_space(c)).trim_start_matches(is_space);
            let next = line.len() - rest.len();
            let reserved = if rest.is_empty() && unread == 0 { reserved } else { 0 };
            if start < end && indent + width(&quoted(&line[start..next])?) + reserved > WIDTH {
                pieces.push(quoted(&line[start..end])?);
                start = end;
            }
            end = next;
        }
        pieces.push(quoted(&line[start..])?);
    }
    Ok(pieces)
}
