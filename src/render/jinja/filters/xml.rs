//! Salt's `xml` filter: a dict's scalars become attributes, and its dicts and lists elements.

use minijinja::Value as Jinja;

use crate::error::{Result, quoted};
use crate::render::jinja::python::{self, Args, Py, error, is_list, unsupported, view};
use crate::render::jinja::run::{check_text_size, descend, spend_on_characters};

pub(super) fn dump(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let roots = args.bind([], 0).and_then(|_| python::mapping(value)?.entries())?;
    // If there are several roots, Salt drops all but the last.
    match &roots[..] {
        [(name, content)] if !is_list(content) => {
            let mut out = "<?xml version=\"1.0\" ?>\n".to_owned();
            element(&mut out, name, content, 0).map(|()| Jinja::from_safe_string(out))
        }
        _ => Err(error("`xml` needs a dict with one key, for the root element")),
    }
}

fn name(key: &Jinja) -> Result<&str> {
    let name = python::text(key)?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    if !is_name || name == "xmlns" {
        return Err(unsupported(&format!("{} as a name in XML", quoted(name))));
    }
    spend_on_characters(name).map(|()| name)
}

fn escaped(value: &Jinja) -> Result<String> {
    let text = python::to_string(value)?;
    spend_on_characters(&text)?;
    if text.contains(|c| c < ' ' && c != '\n' && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}'))
    {
        return Err(unsupported("a control character in XML"));
    }
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    Ok(entities.iter().fold(text, |text, (sign, entity)| text.replace(*sign, entity)))
}

/// Writes one element, and for a list one for each item. `depth` is also the indentation.
fn element(out: &mut String, key: &Jinja, value: &Jinja, depth: usize) -> Result<()> {
    let (tag, margin) = (name(key)?, " ".repeat(depth));
    out.extend([&margin, "<", tag]);
    let mut children = Vec::new();
    let text = match view(value) {
        Py::Str(_) | Py::Int(_) | Py::Float(_) | Py::Bool(_) => escaped(value)?,
        _ => {
            for (key, value) in python::mapping(value)?.entries()? {
                match view(&value) {
                    Py::Dict(_) => children.push((key, value)),
                    _ if is_list(&value) => {
                        children.extend(repeated(&value)?.into_iter().map(|it| (key.clone(), it)))
                    }
                    _ => out.extend([" ", name(&key)?, "=\"", &escaped(&value)?, "\""]),
                }
                check_text_size(out.len())?;
            }
            String::new()
        }
    };
    if !children.is_empty() {
        out.push_str(">\n");
        for (key, child) in &children {
            descend(depth, |depth| element(out, key, child, depth))?;
        }
        out.extend([&margin, "</", tag, ">\n"]);
    } else if text.is_empty() {
        out.push_str("/>\n");
    } else {
        out.extend([">", &text, "</", tag, ">\n"]);
    }
    check_text_size(out.len())
}

/// The items of a list, unless it is one of those on which Salt fails.
fn repeated(list: &Jinja) -> Result<Vec<Jinja>> {
    let items = python::items(list)?;
    let is_long = |item: &Jinja| item.as_str().is_some_and(|text| text.chars().nth(1).is_some());
    match items.first() {
        Some(first) if first.as_str().is_none() || items.iter().all(is_long) => Ok(items),
        _ => Err(error("`xml` takes no empty list, and no list of strings with a short one")),
    }
}
