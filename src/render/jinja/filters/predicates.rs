//! Tests, as in `x is defined`.

use minijinja::Value as Jinja;

use super::{Test, regex};
use crate::error::Result;
use crate::render::jinja::python::{self, Args, Obj, Py, SeqKind, operate, view};

/// Defines a test of the type, which is safe to ask of a secret.
macro_rules! is {
    ($($pattern:tt)*) => {
        |value, args| args.bind([], 0).map(|_| matches!(view(value), $($pattern)*))
    };
}

/// Defines a test whose answer for a secret would depend on its content.
macro_rules! holds {
    ($($pattern:tt)*) => {
        |value, args| match view(value) {
            Py::Secret => Err(python::wrong_type(value, "")),
            other => args.bind([], 0).map(|_| matches!(other, $($pattern)*)),
        }
    };
}

pub(super) const TESTS: &[(&str, Test)] = &[
    ("defined", is_defined),
    ("undefined", |value, args| is_defined(value, args).map(|defined| !defined)),
    ("none", is!(Py::None)),
    ("mapping", is!(Py::Dict(_))),
    ("list", is!(Py::Seq(seq) if seq.kind == SeqKind::List)),
    (
        "callable",
        is!(Py::Undefined(_)
            | Py::Macro
            | Py::Loop
            | Py::Other(Obj::Method(..) | Obj::Function(..) | Obj::Joiner(_) | Obj::Salt(_))),
    ),
    ("string", holds!(Py::Str(_))),
    ("boolean", holds!(Py::Bool(_))),
    ("true", holds!(Py::Bool(true))),
    ("false", holds!(Py::Bool(false))),
    ("integer", holds!(Py::Int(_) | Py::Other(Obj::Huge(_)))),
    ("float", holds!(Py::Float(_))),
    ("number", holds!(Py::Bool(_) | Py::Int(_) | Py::Float(_) | Py::Other(Obj::Huge(_)))),
    (
        "iterable",
        holds!(
            Py::Str(_)
                | Py::Bytes(_)
                | Py::Seq(_)
                | Py::Dict(_)
                | Py::Undefined(_)
                | Py::Loop
                | Py::Other(Obj::View(..))
        ),
    ),
    (
        "sequence",
        holds!(
            Py::Str(_)
                | Py::Bytes(_)
                | Py::Dict(_)
                | Py::Undefined(_)
                | Py::Seq(python::Seq {
                    kind: SeqKind::List | SeqKind::Tuple | SeqKind::Group | SeqKind::Range,
                    ..
                })
        ),
    ),
    ("escaped", |value, args| args.bind([], 0).map(|_| value.is_safe())),
    ("lower", |value, args| has_case(value, args, "islower")),
    ("upper", |value, args| has_case(value, args, "isupper")),
    ("odd", |value, args| args.bind([], 0).and_then(|_| leaves(value, &2.into(), 1))),
    ("even", |value, args| args.bind([], 0).and_then(|_| leaves(value, &2.into(), 0))),
    ("divisibleby", |value, args| leaves(value, args.bind(["num"], 1)?[0].value(), 0)),
    ("in", |value, args| python::contains(args.bind(["seq"], 1)?[0].value(), value)),
    ("sameas", same_as),
    ("filter", |value, args| {
        args.bind([], 0).and_then(|_| Ok(super::filter(python::text(value)?).is_ok()))
    }),
    ("test", |value, args| {
        args.bind([], 0).and_then(|_| Ok(super::test(python::text(value)?).is_ok()))
    }),
    ("match", |value, args| regex::search(value, args).map(|groups| !groups.is_none())),
    ("==", compare),
    ("eq", compare),
    ("equalto", compare),
    ("!=", compare),
    ("ne", compare),
    ("<", compare),
    ("lt", compare),
    ("lessthan", compare),
    ("<=", compare),
    ("le", compare),
    (">", compare),
    ("gt", compare),
    ("greaterthan", compare),
    (">=", compare),
    ("ge", compare),
];

fn is_defined(value: &Jinja, args: &Args<'_>) -> Result<bool> {
    args.bind([], 0)?;
    match view(value) {
        Py::Other(Obj::Salt(name)) if !name.is_empty() && !name.contains('.') => {
            Err(python::unsupported("testing for a module of Salt's")
                .with_hint("test for a function: `'cmd.run' in salt`"))
        }
        other => Ok(!matches!(other, Py::Undefined(_))),
    }
}

fn compare(value: &Jinja, args: &Args<'_>) -> Result<bool> {
    let operator = match args.callee {
        "eq" | "equalto" => "==",
        "ne" => "!=",
        "lt" | "lessthan" => "<",
        "le" => "<=",
        "gt" | "greaterthan" => ">",
        "ge" => ">=",
        operator => operator,
    };
    Ok(operate(operator, value, args.bind([""], 1)?[0].value())?.is_true())
}

fn has_case(value: &Jinja, args: &Args<'_>, method: &str) -> Result<bool> {
    args.bind([], 0)?;
    Ok(python::call_method(&python::to_text(value)?, &Args::of(method, &[]))?.is_true())
}

fn leaves(value: &Jinja, divisor: &Jinja, remainder: i64) -> Result<bool> {
    python::equal(&operate("%", value, divisor)?, &remainder.into())
}

fn same_as(value: &Jinja, args: &Args<'_>) -> Result<bool> {
    let other = args.bind(["other"], 1)?[0].value();
    let is_equal = python::equal(value, other)?;
    match (view(value), view(other)) {
        (Py::None, Py::None) | (Py::Bool(_), Py::Bool(_)) => Ok(is_equal),
        (Py::Bool(_), _) | (_, Py::Bool(_)) => Ok(false),
        (Py::Dict(_), _) | (Py::Seq(python::Seq { kind: SeqKind::List, .. }), _) => {
            Ok(python::is_same(value, other))
        }
        _ if is_equal => Err(python::unsupported("`sameas` on equal values that cannot change")
            .with_hint("use `==`")),
        _ => Ok(false),
    }
}
