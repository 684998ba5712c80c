//! Python's `str` and `repr`, and `Markup`.

use minijinja::Value as Jinja;

use super::{DictPart, Obj, Py, SeqKind, items, secret, text, view, wrong_type};
use crate::error::Result;
use crate::render::jinja::run::{
    check_text_size, descend, is_sls, spend, spend_on_bytes, spend_on_characters,
};
use crate::value::{python_float, write_python_bytes, write_python_string};
use crate::yaml::write_quoted;

/// Implements `str(value)`, except that markup stays markup.
pub(in crate::render::jinja) fn to_text(value: &Jinja) -> Result<Jinja> {
    match view(value) {
        Py::Str(_) => Ok(value.clone()),
        Py::Undefined(undefined) => {
            undefined.allow_use()?;
            undefined.note_printed();
            spend(4).map(|()| "".into())
        }
        Py::Other(Obj::Module(module)) => Ok(module.text.clone()),
        _ => repr(value).map(Jinja::from),
    }
}

/// What `{{ value }}` prints. In an SLS file, Salt quotes a dict's strings of several lines as YAML
/// does, so that they are read back as they were.
pub(in crate::render::jinja) fn to_output(value: &Jinja) -> Result<Jinja> {
    if !matches!(view(value), Py::Seq(_) | Py::Dict(_)) || !is_sls() {
        return to_text(value);
    }
    let mut out = String::new();
    write_repr(&mut out, value, true, 0).map(|()| out.into())
}

pub(in crate::render::jinja) fn to_string(value: &Jinja) -> Result<String> {
    let text = text(&to_text(value)?)?.to_owned();
    spend_on_bytes(text.len()).map(|()| text)
}

/// Wraps `text` as markup if `original` is markup.
pub(in crate::render::jinja) fn keep_markup(original: &Jinja, text: String) -> Jinja {
    if original.is_safe() { Jinja::from_safe_string(text) } else { text.into() }
}

pub(in crate::render::jinja) fn escape(value: &Jinja) -> Result<Jinja> {
    if let Py::Other(Obj::Module(module)) = view(value) {
        return to_string(&module.text).map(Jinja::from_safe_string);
    }
    if value.is_safe() {
        return Ok(value.clone());
    }
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&#39;"), ('"', "&#34;")];
    let escaped =
        entities.iter().fold(to_string(value)?, |text, (sign, entity)| text.replace(*sign, entity));
    spend_on_characters(&escaped).map(|()| Jinja::from_safe_string(escaped))
}

pub(in crate::render::jinja) fn repr(value: &Jinja) -> Result<String> {
    let mut out = String::new();
    write_repr(&mut out, value, false, 0).map(|()| out)
}

fn write_repr(out: &mut String, value: &Jinja, is_for_yaml: bool, depth: usize) -> Result<()> {
    let write_items = |out: &mut String, opening: &str, closing: &str| {
        out.push_str(opening);
        for (index, item) in items(value)?.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            descend(depth, |depth| write_repr(out, item, is_for_yaml, depth))?;
        }
        out.push_str(closing);
        check_text_size(out.len())
    };
    match view(value) {
        Py::None => out.push_str("None"),
        Py::Bool(flag) => out.push_str(if flag { "True" } else { "False" }),
        Py::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
        Py::Other(Obj::Huge(digits)) => {
            spend_on_characters(digits).map(|()| out.push_str(digits))?
        }
        Py::Float(number) => spend(2).map(|()| out.push_str(&python_float(number)))?,
        Py::Str(text) => {
            spend_on_characters(text)?;
            out.push_str(if value.is_safe() { "Markup(" } else { "" });
            write_python_string(out, text);
            out.push_str(if value.is_safe() { ")" } else { "" });
        }
        Py::Bytes(bytes) => {
            spend(bytes.len() / 4)?;
            write_python_bytes(out, bytes);
        }
        Py::Undefined(undefined) => {
            undefined.note_printed();
            out.push_str("Undefined");
        }
        Py::Seq(seq) if seq.kind == SeqKind::List => write_items(out, "[", "]")?,
        Py::Seq(seq) if seq.is_tuple() => {
            write_items(out, "(", if seq.len() == 1 { ",)" } else { ")" })?
        }
        Py::Other(_) if super::Dict::is_a_set(value) => {
            return Err(super::unsupported("printing a set").with_hint("add `|list` or `|sort`"));
        }
        Py::Other(Obj::View(_, DictPart::Keys)) => write_items(out, "dict_keys([", "])")?,
        Py::Other(Obj::View(_, DictPart::Values)) => write_items(out, "dict_values([", "])")?,
        Py::Other(Obj::View(_, DictPart::Items)) => write_items(out, "dict_items([", "])")?,
        Py::Dict(dict) => {
            out.push('{');
            for (index, (key, value)) in dict.entries()?.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                descend(depth, |depth| write_repr(out, key, false, depth))?;
                out.push_str(": ");
                match value.as_str().filter(|it| is_for_yaml && it.contains(['\n', '\r', '\t'])) {
                    Some(text) => spend_on_characters(text).map(|()| write_quoted(out, text))?,
                    None => descend(depth, |depth| write_repr(out, value, is_for_yaml, depth))?,
                }
            }
            out.push('}');
        }
        Py::Secret => return Err(secret("print a secret")),
        _ => return Err(wrong_type(value, "data to print")),
    }
    check_text_size(out.len())
}
