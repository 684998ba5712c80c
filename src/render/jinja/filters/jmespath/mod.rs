//! `json_query`: JMESPath as Python's library has it.
//!
//! It works on the template's own values, so keys keep their order and type, a secret stays closed, and
//! the work counts against the template's steps. The `jmespath` crate would give up all of that.

mod functions;
mod parse;

use minijinja::Value as Jinja;

use crate::error::Result;
use crate::render::jinja::python::{self, Args, Py, is_list, items, list, view};
use crate::render::jinja::run::descend;
use parse::Node;

pub(super) fn search(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    evaluate(&parse::parse(args.bind(["expr"], 1)?[0].text_or("")?)?, value)
}

fn is_number(value: &Jinja) -> bool {
    matches!(view(value), Py::Int(_) | Py::Float(_))
}

/// Unlike in Python, zero is true.
fn is_true(value: &Jinja) -> bool {
    is_number(value) || value.is_true() || matches!(view(value), Py::Seq(_)) && !is_list(value)
}

fn evaluate(node: &Node, value: &Jinja) -> Result<Jinja> {
    let null = Jinja::from(());
    descend(0, |_| match (node, view(value)) {
        (Node::Current, _) => Ok(value.clone()),
        (Node::Literal(literal), _) => Ok(literal.clone()),
        (_, Py::Undefined(_)) => Err(python::wrong_type(value, "")),
        (Node::Field(name), Py::Dict(dict)) => Ok(dict.get(name)?.unwrap_or(null)),
        (Node::Values, Py::Dict(dict)) => {
            list(dict.entries()?.into_iter().map(|it| it.1).collect())
        }
        (Node::Index(index), Py::Seq(seq)) if is_list(value) => {
            Ok(seq.at((*index).into()).unwrap_or(null))
        }
        (Node::Slice(bounds), _) if is_list(value) => {
            let [start, stop, step] = bounds.map(|bound| bound.map_or(null.clone(), Jinja::from));
            python::slice(value, &start, &stop, &step)
        }
        (Node::Flatten | Node::Filter(_) | Node::Project(_), _) if is_list(value) => {
            let mut kept = Vec::new();
            for item in items(value)? {
                match node {
                    Node::Filter(test) => {
                        kept.extend(is_true(&evaluate(test, &item)?).then_some(item))
                    }
                    Node::Project(each) => {
                        kept.extend(Some(evaluate(each, &item)?).filter(|it| !it.is_none()))
                    }
                    _ if is_list(&item) => kept.extend(items(&item)?),
                    _ => kept.push(item),
                }
            }
            list(kept)
        }
        (Node::Not(operand), _) => {
            evaluate(operand, value).map(|it| (!is_number(&it) && !it.is_true()).into())
        }
        (Node::Binary(sign, operands), _) => {
            let (left, right) = (evaluate(&operands[0], value)?, &operands[1]);
            match *sign {
                "|" => evaluate(right, &left),
                "||" | "&&" if is_true(&left) == (*sign == "||") => Ok(left),
                "||" | "&&" => evaluate(right, value),
                _ => compare(sign, &left, &evaluate(right, value)?),
            }
        }
        (Node::List(all), _) if !value.is_none() => {
            list(all.iter().map(|node| evaluate(node, value)).collect::<Result<_>>()?)
        }
        (Node::Dict(all), _) if !value.is_none() => {
            let entries = all.iter().map(|(key, node)| Ok((key.clone(), evaluate(node, value)?)));
            python::dict(entries.collect::<Result<Vec<_>>>()?)
        }
        (Node::Call(name, arguments), _) => functions::call(name, arguments, value),
        (Node::Reference(_), _) => {
            Err(python::error("`&` is only for `map`, `sort_by` and the like"))
        }
        (_, Py::Secret) => Err(python::wrong_type(value, "")),
        _ => Ok(null),
    })
}

fn compare(sign: &str, left: &Jinja, right: &Jinja) -> Result<Jinja> {
    let is_bool = |value| matches!(view(value), Py::Bool(_));
    let has_order =
        |value: &Jinja| is_number(value) || matches!(view(value), Py::Str(_) | Py::Secret);
    match sign {
        "==" | "!=" => {
            let are_equal = python::equal(left, right)? && is_bool(left) == is_bool(right);
            Ok((are_equal == (sign == "==")).into())
        }
        _ if has_order(left) && has_order(right) => python::operate(sign, left, right),
        _ => Ok(().into()),
    }
}
