//! Jinja2's filters for numbers.

use minijinja::Value as Jinja;

use super::Filter;
use crate::error::Result;
use crate::render::jinja::python::{self, Args, Obj, Py, error, operate, unsupported, view};
use crate::render::jinja::run::{spend, spend_on_characters};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("int", int),
    ("float", |value, args| {
        let [default] = args.bind(["default"], 0)?;
        Ok(to_float(value)?.map_or_else(|| default.or(0.0), Jinja::from))
    }),
    ("abs", |value, args| match (args.bind([], 0)?, view(value)) {
        (_, Py::Float(number)) => Ok(number.abs().into()),
        _ => python::integer(value)?.checked_abs().map(python::int).ok_or_else(python::overflow),
    }),
    ("round", round),
    ("filesizeformat", file_size),
];

/// Converts a value to a float, or returns `None` where Python could not.
fn to_float(value: &Jinja) -> Result<Option<f64>> {
    match view(value) {
        Py::Str(text) if text.chars().any(|c| !c.is_ascii() && c.is_numeric()) => {
            Err(unsupported("a digit beyond 0 to 9"))
        }
        Py::Str(text) => spend_on_characters(text).map(|()| python::parse_float(text)),
        Py::Other(Obj::Huge(_)) => Err(python::overflow()),
        Py::None | Py::Seq(_) | Py::Dict(_) | Py::Other(Obj::View(..)) => Ok(None),
        _ => python::float(value).map(Some),
    }
}

fn int(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let [default, base] = args.bind(["default", "base"], 0)?;
    let number = match view(value) {
        Py::Int(_) | Py::Other(Obj::Huge(_)) => return Ok(value.clone()),
        Py::Float(number) if !number.is_nan() => Some(python::truncate(number)?),
        Py::Str(text) => {
            let (base, float) = (base.size_or(10)?.min(37) as u32, to_float(value)?);
            match python::parse_int(text, base) {
                None if text.len() > 24 && (base != 10 || float.is_some_and(f64::is_infinite)) => {
                    return Err(python::overflow());
                }
                None => {
                    float.filter(|number| number.is_finite()).map(python::truncate).transpose()?
                }
                exact => exact,
            }
        }
        _ => to_float(value)?.filter(|number| number.is_finite()).map(|number| number as i128),
    };
    Ok(number.map_or_else(|| default.or(0), python::int))
}

fn round(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let [precision, method] = args.bind(["precision", "method"], 0)?;
    let (digits, number) = (precision.int_or(0)?, python::float(value)?);
    let direction = match (method.text_or("common")?, view(value)) {
        ("ceil", _) => f64::ceil,
        ("floor", _) => f64::floor,
        ("common", _) if digits < 0 => {
            return Err(unsupported("rounding to tens or more without `ceil` or `floor`"));
        }
        ("common", Py::Float(_)) => {
            // The number is rounded through its exact decimals, as scaling would add an error of
            // its own.
            let decimals = digits.min(340) as usize;
            spend(8 + decimals)?;
            return Ok(format!("{number:.decimals$}").parse().unwrap_or(number).into());
        }
        ("common", _) => return python::integer(value).map(python::int),
        _ => return Err(error("the method of `round` must be `common`, `ceil` or `floor`")),
    };
    let scale = operate("**", &10.into(), &digits.into())?;
    let mut scaled = operate("*", value, &scale)?;
    if let Py::Float(number) = view(&scaled) {
        scaled = python::int(python::truncate(direction(number))?);
    }
    operate("/", &scaled, &scale)
}

fn file_size(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let is_binary = args.bind(["binary"], 0)?[0].flag();
    let bytes = to_float(value)?
        .filter(|bytes| bytes.is_finite())
        .ok_or_else(|| python::wrong_type(value, "a number"))?;
    let base: i128 = if is_binary { 1024 } else { 1000 };
    if bytes < base as f64 {
        return Ok(format!(
            "{} Byte{}",
            python::truncate(bytes)?,
            if bytes == 1.0 { "" } else { "s" }
        )
        .into());
    }
    let power = (2..9).find(|power| bytes < base.pow(*power) as f64).unwrap_or(9);
    let letter = ["k", "M", "G", "T", "P", "E", "Z", "Y"][power as usize - 2];
    let unit = if is_binary { letter.to_uppercase() + "i" } else { letter.into() };
    Ok(format!("{:.1} {unit}B", base as f64 * bytes / base.pow(power) as f64).into())
}
