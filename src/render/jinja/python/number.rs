//! Numbers from text and as text.

use super::{error, is_space, overflow};
use crate::error::Result;

/// Removes the `_` from a number. Python allows them only between digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |character: Option<char>| character.is_some_and(|it| it.is_digit(radix));
    let between_digits = |(at, _): (usize, _)| {
        is_digit(text[..at].chars().next_back()) && is_digit(text[at + 1..].chars().next())
    };
    text.match_indices('_').all(between_digits).then(|| text.replace('_', ""))
}

/// Implements `int(text, base)`, for results within 128 bits.
pub(in crate::render::jinja) fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = text.trim_matches(is_space).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == radix)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&radix) || digits.starts_with(['-', '+']) {
        return None;
    }
    let size = i128::from_str_radix(&without_underscores(digits, radix)?, radix).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

pub(in crate::render::jinja) fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim_matches(is_space), 10)?.parse().ok()
}

/// Implements `int(number)` for a float.
pub(in crate::render::jinja) fn truncate(number: f64) -> Result<i128> {
    match number.abs() {
        size if size < i128::MAX as f64 => Ok(number as i128),
        size if size.is_finite() => Err(overflow()),
        _ => Err(error("infinity and NaN are not integers")),
    }
}

/// A float without its sign in the style `e`, `f` or `g`. Style `r` is `g` as `format` has it by default.
pub(super) fn float_digits(number: f64, style: char, precision: usize) -> Result<String> {
    /// A float has no more decimals than this that are not zero.
    const MOST_DECIMALS: usize = 1100;
    if precision > MOST_DECIMALS {
        let message = format!("the precision is over the limit of {MOST_DECIMALS} digits");
        return Err(crate::Error::new(crate::error::Code::Limit, message));
    }
    crate::render::jinja::run::spend(8 + precision)?;
    let size = number.abs();
    if !size.is_finite() {
        return Ok(if size.is_nan() { "nan" } else { "inf" }.into());
    }
    let scientific = |decimals: usize| {
        let text = format!("{size:.decimals$e}");
        let (digits, exponent) = text.split_once('e').expect("it was asked for");
        (digits.to_owned(), exponent.parse::<i32>().expect("Rust wrote it"))
    };
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    Ok(match style {
        'f' => format!("{size:.precision$}"),
        'e' => {
            let (digits, exponent) = scientific(precision);
            format!("{digits}e{exponent:+03}")
        }
        _ => {
            let significant = precision.max(1) as i32;
            let (digits, exponent) = scientific(significant as usize - 1);
            if exponent < -4 || exponent >= significant - i32::from(style == 'r') {
                return Ok(format!("{}e{exponent:+03}", trimmed(&digits)));
            }
            let fixed = trimmed(&format!("{size:.0$}", (significant - 1 - exponent) as usize));
            if style == 'r' && !fixed.contains('.') { fixed + ".0" } else { fixed }
        }
    })
}
