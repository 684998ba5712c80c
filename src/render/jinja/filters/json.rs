//! `json.dumps`, as Jinja2's `tojson` and Salt's `json` call it.

use std::fmt::Write;

use minijinja::Value as Jinja;

use super::text::indentation;
use crate::error::Result;
use crate::render::jinja::python::{self, Args, Obj, Py, SeqKind, view};
use crate::render::jinja::run::{descend, fits, spend_on_characters};

pub(super) fn jinja_filter(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    dump(value, args.bind(["indent"], 0)?[0].given(), true, true)
}

pub(super) fn salt_filter(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let [sorts_keys, indent] = args.bind(["sort_keys", "indent"], 0)?;
    dump(value, indent.given(), sorts_keys.flag_or(true), false)
}

fn dump(
    value: &Jinja,
    indent: Option<&Jinja>,
    sorts_keys: bool,
    is_for_html: bool,
) -> Result<Jinja> {
    let mut writer = Writer {
        out: String::new(),
        indent: indent.map(indentation).transpose()?,
        sorts_keys,
        is_for_html,
    };
    writer.value(value, 0).map(|()| Jinja::from_safe_string(writer.out))
}

struct Writer {
    out: String,
    indent: Option<String>,
    sorts_keys: bool,
    /// Only ASCII, and none of HTML's special characters.
    is_for_html: bool,
}

impl Writer {
    fn value(&mut self, value: &Jinja, depth: usize) -> Result<()> {
        match view(value) {
            Py::Str(text) => self.string(text)?,
            Py::Seq(seq) if seq.kind == SeqKind::List || seq.is_tuple() => {
                self.collection(
                    ['[', ']'],
                    python::items(value)?.into_iter().map(|item| (None, item)),
                    depth,
                )?;
            }
            Py::Dict(dict) => {
                let mut entries = dict.entries()?;
                if self.sorts_keys {
                    entries = python::sorted(entries, false, &|(left, _), (right, _)| {
                        python::less(left, right)
                    })?;
                }
                self.collection(
                    ['{', '}'],
                    entries.into_iter().map(|(key, value)| (Some(key), value)),
                    depth,
                )?;
            }
            _ => self.out.push_str(&scalar(value)?),
        }
        fits(self.out.len())
    }

    fn collection(
        &mut self,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<Jinja>, Jinja)>,
        depth: usize,
    ) -> Result<()> {
        self.out.push(open);
        let mut is_empty = true;
        for (key, value) in members {
            if !std::mem::take(&mut is_empty) {
                self.out.push_str(if self.indent.is_some() { "," } else { ", " });
            }
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(&if let Py::Str(name) = view(&key) {
                    name.to_owned()
                } else {
                    scalar(&key)?
                })?;
                self.out.push_str(": ");
            }
            descend(depth, |depth| self.value(&value, depth))?;
        }
        if !is_empty {
            self.new_line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if let Some(indent) = &self.indent {
            fits(self.out.len() + indent.len() * depth)?;
            self.out.extend(["\n", &indent.repeat(depth)]);
        }
        Ok(())
    }

    fn string(&mut self, text: &str) -> Result<()> {
        spend_on_characters(text)?;
        self.out.push('"');
        for character in text.chars() {
            match "\"\\\x08\x0c\n\r\t".find(character) {
                Some(index) => self.out.extend(['\\', b"\"\\bfnrt"[index].into()]),
                None if character < ' '
                    || self.is_for_html && (character > '~' || "<>&'".contains(character)) =>
                {
                    character
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .for_each(|unit| _ = write!(self.out, "\\u{unit:04x}"));
                }
                None => self.out.push(character),
            }
        }
        self.out.push('"');
        Ok(())
    }
}

fn scalar(value: &Jinja) -> Result<String> {
    match view(value) {
        Py::None => Ok("null".into()),
        Py::Bool(flag) => Ok(flag.to_string()),
        Py::Int(_) | Py::Float(_) | Py::Other(Obj::Huge(_)) => {
            Ok(python::repr(value)?.replace("nan", "NaN").replace("inf", "Infinity"))
        }
        _ => Err(python::wrong(value, "data that JSON can hold")),
    }
}
