//! The functions of JMESPath.

use minijinja::Value as Jinja;

use super::super::{json, strings};
use super::{Node, evaluate, is_list, is_number};
use crate::error::{Result, quoted};
use crate::render::jinja::python::{self, Args, Py, error, items, less, list, mapping, view};

pub(super) fn call(name: &str, arguments: &[Node], current: &Jinja) -> Result<Jinja> {
    let result = match (name, arguments) {
        ("map", [Node::Reference(each), all]) | (_, [all, Node::Reference(each)]) => {
            let all = array(&evaluate(all, current)?)?;
            let keys = all.iter().map(|item| evaluate(each, item)).collect::<Result<_>>()?;
            match (name, &arguments[0]) {
                ("map", Node::Reference(_)) => Some(list(keys)?),
                _ => name.strip_suffix("_by").map_or(Ok(None), |name| by_keys(name, keys, all))?,
            }
        }
        _ => {
            let values = arguments.iter().map(|argument| evaluate(argument, current));
            call_on_values(name, &values.collect::<Result<Vec<_>>>()?)?
        }
    };
    result.ok_or_else(|| {
        error(format!("JMESPath has no function {} for these arguments", quoted(name)))
    })
}

fn array(value: &Jinja) -> Result<Vec<Jinja>> {
    if is_list(value) { items(value) } else { Err(python::wrong_type(value, "a list")) }
}

fn kind(value: &Jinja) -> Result<&'static str> {
    Ok(match view(value) {
        Py::Str(_) if !value.is_safe() => "string",
        Py::Bool(_) => "boolean",
        Py::Int(_) | Py::Float(_) => "number",
        Py::Dict(_) => "object",
        Py::None => "null",
        _ if is_list(value) => "array",
        _ => return Err(python::wrong_type(value, "data that JSON can hold")),
    })
}

/// Implements `sort`, `min` and `max`. The keys must be all numbers or all strings.
fn by_keys(name: &str, keys: Vec<Jinja>, all: Vec<Jinja>) -> Result<Option<Jinja>> {
    let are_ordered = keys.iter().all(is_number) || keys.iter().all(|key| key.as_str().is_some());
    if !are_ordered || !matches!(name, "sort" | "min" | "max") {
        return Ok(None);
    }
    let pairs = keys.into_iter().zip(all).collect();
    let sorted = python::sorted(pairs, name == "max", &|(a, _), (b, _)| less(a, b))?;
    let mut sorted = sorted.into_iter().map(|(_, item)| item);
    Ok(Some(if name == "sort" {
        list(sorted.collect())?
    } else {
        sorted.next().unwrap_or(().into())
    }))
}

/// Calls a function on plain values, or returns `None` if none of that name takes these types.
fn call_on_values(name: &str, values: &[Jinja]) -> Result<Option<Jinja>> {
    let kinds = values.iter().map(kind).collect::<Result<Vec<_>>>()?;
    let (first, last, null) = (&values[0], &values[values.len() - 1], Jinja::from(()));
    let text = python::text;
    Ok(Some(match (name, &kinds[..]) {
        ("abs", ["number"]) => match view(first) {
            Py::Float(number) => number.abs().into(),
            _ => python::int(python::integer(first)?.checked_abs().ok_or_else(python::overflow)?),
        },
        ("ceil" | "floor", ["number"]) => match view(first) {
            Py::Float(it) => {
                python::int(python::truncate(if name == "ceil" { it.ceil() } else { it.floor() })?)
            }
            _ => first.clone(),
        },
        ("sum" | "avg", ["array"]) if items(first)?.iter().all(is_number) => {
            let all = items(first)?;
            let sum =
                all.iter().try_fold(Jinja::from(0), |sum, it| python::operate("+", &sum, it))?;
            match name {
                "sum" => sum,
                _ if all.is_empty() => null,
                _ => python::operate("/", &sum, &all.len().into())?,
            }
        }
        ("sort" | "min" | "max", ["array"]) => return by_keys(name, items(first)?, items(first)?),
        ("contains", ["array" | "string", _]) => python::contains(first, last)?.into(),
        ("starts_with" | "ends_with", ["string", "string"]) => {
            python::call_method(first, &Args::of(&name.replace('_', ""), &values[1..]))?
        }
        ("join", ["string", "array"]) => python::join(text(first)?, &items(last)?)?.into(),
        ("keys", ["object"]) => list(items(first)?)?,
        ("values", ["object"]) => evaluate(&Node::Values, first)?,
        ("length", ["string" | "array" | "object"]) => python::length(first)?.into(),
        ("merge", _) => {
            let entries = values.iter().map(|value| mapping(value)?.entries());
            python::dict(entries.collect::<Result<Vec<_>>>()?.concat())?
        }
        ("not_null", _) => values.iter().find(|it| !it.is_none()).cloned().unwrap_or(null),
        ("reverse", ["string" | "array"]) => python::slice(first, &null, &null, &(-1).into())?,
        ("to_array", ["array"]) | ("to_string", ["string"]) | ("to_number", ["number"]) => {
            first.clone()
        }
        ("to_array", [_]) => list(vec![first.clone()])?,
        ("to_string", [_]) => json::compact(first)?,
        ("to_number", ["string"]) => {
            Some(strings::to_number(first)?).filter(is_number).unwrap_or(null)
        }
        ("to_number", [_]) => null,
        ("type", [kind]) => (*kind).into(),
        _ => return Ok(None),
    }))
}
