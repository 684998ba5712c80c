//! The operators.

use std::cmp::Ordering;

use minijinja::Value as Jinja;

use super::compare::order;
use super::{
    Py, Seq, SeqKind, contains, equal, error, escape, float, int, integer, items, keep_markup,
};
use super::{mismatch, percent, sequence, text, to_text, unsupported, view, wrong_type};
use crate::error::{Code, Error, Result};
use crate::render::jinja::run::{check_text_size, spend};

pub(in crate::render::jinja) fn overflow() -> Error {
    Error::new(
        Code::Limit,
        "a number in the template is over the limit on size (128 bits, or 64 for a count)",
    )
}

pub(in crate::render::jinja) fn operate(
    operator: &str,
    left: &Jinja,
    right: &Jinja,
) -> Result<Jinja> {
    let ordered = |holds: fn(Ordering) -> bool| {
        Ok(order(operator, left, right, 0)?.is_some_and(holds).into())
    };
    match (operator, view(left), view(right)) {
        ("==", ..) => equal(left, right).map(Jinja::from),
        ("!=", ..) => equal(left, right).map(|same| (!same).into()),
        ("in", ..) => contains(right, left).map(Jinja::from),
        ("not in", ..) => contains(right, left).map(|found| (!found).into()),
        ("<", ..) => ordered(Ordering::is_lt),
        ("<=", ..) => ordered(Ordering::is_le),
        (">", ..) => ordered(Ordering::is_gt),
        (">=", ..) => ordered(Ordering::is_ge),
        ("~", ..) => concatenate(&to_text(left)?, &to_text(right)?).map(Jinja::from),
        ("+", Py::Str(_), Py::Str(_)) if left.is_safe() || right.is_safe() => {
            concatenate(&escape(left)?, &escape(right)?).map(Jinja::from_safe_string)
        }
        ("+", Py::Str(_), Py::Str(_)) => concatenate(left, right).map(Jinja::from),
        ("+", Py::Seq(a), Py::Seq(b)) if joinable(a).is_some() && joinable(a) == joinable(b) => {
            sequence(joinable(a).unwrap_or(a.kind), [items(left)?, items(right)?].concat())
        }
        ("*", Py::Str(_) | Py::Seq(_), Py::Int(_) | Py::Bool(_)) => repeat(left, right),
        ("*", Py::Int(_) | Py::Bool(_), Py::Str(_) | Py::Seq(_)) => repeat(right, left),
        ("%", Py::Str(_), _) => percent(left, right),
        (_, Py::Int(_) | Py::Bool(_), Py::Int(_) | Py::Bool(_)) => {
            on_integers(operator, integer(left)?, integer(right)?)
        }
        (_, Py::Int(_) | Py::Bool(_) | Py::Float(_), Py::Int(_) | Py::Bool(_) | Py::Float(_)) => {
            on_floats(operator, float(left)?, float(right)?).map(Jinja::from)
        }
        _ => Err(mismatch(operator, left, right)),
    }
}

pub(in crate::render::jinja) fn sign(sign: &str, value: &Jinja) -> Result<Jinja> {
    match (sign, view(value)) {
        ("-", Py::Float(number)) => Ok((-number).into()),
        (_, Py::Float(_)) => Ok(value.clone()),
        (_, Py::Int(_) | Py::Bool(_)) => on_integers(sign, 0, integer(value)?),
        _ => Err(wrong_type(value, "a number")),
    }
}

fn joinable(seq: &Seq) -> Option<SeqKind> {
    if seq.is_tuple() {
        Some(SeqKind::Tuple)
    } else {
        Some(seq.kind).filter(|kind| *kind == SeqKind::List)
    }
}

fn concatenate(left: &Jinja, right: &Jinja) -> Result<String> {
    let parts = [text(left)?, text(right)?];
    check_text_size(parts[0].len() + parts[1].len()).map(|()| parts.concat())
}

fn repeat(value: &Jinja, count: &Jinja) -> Result<Jinja> {
    let times = i64::try_from(integer(count)?).map_err(|_| overflow())?.max(0) as usize;
    match view(value) {
        Py::Str(text) => check_text_size(text.len().saturating_mul(times))
            .map(|()| keep_markup(value, text.repeat(times))),
        Py::Seq(seq) if let Some(kind) = joinable(seq) => {
            let total = seq.len().saturating_mul(times);
            spend(total)?;
            let items = items(value)?;
            // Whether Jinja2 shares or copies nested containers depends on whether it could fold
            // the expression.
            if times > 1 && items.iter().any(|item| matches!(view(item), Py::Seq(_) | Py::Dict(_)))
            {
                return Err(unsupported("repeating a list of lists or dicts")
                    .with_hint("build it in a loop"));
            }
            sequence(kind, items.iter().cycle().take(total).cloned().collect())
        }
        _ => Err(mismatch("*", value, count)),
    }
}

fn on_integers(operator: &str, left: i128, right: i128) -> Result<Jinja> {
    const EXACT_IN_FLOAT: u128 = 1 << 53;
    // Python rounds a quotient down, and Rust toward zero.
    let rounded_up = |rest: i128| rest != 0 && (rest < 0) != (right < 0);
    let result = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" | "%" if right == 0 => return Err(error("division by zero")),
        "//" => left.checked_rem(right).map(|rest| left / right - i128::from(rounded_up(rest))),
        "%" => {
            left.checked_rem(right).map(|rest| if rounded_up(rest) { rest + right } else { rest })
        }
        "**" if right >= 0 => {
            u32::try_from(right).ok().and_then(|exponent| left.checked_pow(exponent))
        }
        "/" if [left, right]
            .iter()
            .any(|it| it.unsigned_abs() >> it.trailing_zeros().min(127) > EXACT_IN_FLOAT) =>
        {
            return Err(unsupported("`/` on integers beyond 53 bits")
                .with_hint("use `//`, or `|float` first"));
        }
        _ => return on_floats(operator, left as f64, right as f64).map(Jinja::from),
    };
    result.map(int).ok_or_else(overflow)
}

fn on_floats(operator: &str, left: f64, right: f64) -> Result<f64> {
    let rest = left % right;
    let rounded_up = rest != 0.0 && (rest < 0.0) != (right < 0.0);
    Ok(match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "**" => match left.powf(right) {
            power if power.is_finite() || !left.is_finite() || !right.is_finite() => power,
            _ => return Err(error("this power is too large, or not a real number")),
        },
        _ if right == 0.0 => return Err(error("division by zero")),
        "/" => left / right,
        "%" if rounded_up => rest + right,
        "%" => rest.copysign(right),
        _ => {
            let quotient = (left - rest) / right - f64::from(u8::from(rounded_up));
            match quotient.floor() {
                _ if quotient == 0.0 => 0f64.copysign(left / right),
                floor if quotient - floor > 0.5 => floor + 1.0,
                floor => floor,
            }
        }
    })
}
