//! Reads JSON with origins and exact integers.
//!
//! serde_json gives neither when it builds values. So it checks the text, and then one pass over
//! what is known to be valid notes where each value stands.

use serde::de::{Deserialize, IgnoredAny};
use serde_json::value::RawValue;

use crate::error::{Code, Error, LineMap, Origin, Result};
use crate::value::{Key, Limits, Map, Summary, Value};

/// Python's `json` writes and reads these words, although JSON has no such numbers.
const NOT_FINITE: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

/// Reads a JSON document. An empty text gives null.
pub(crate) fn load(text: &str, lines: &LineMap, limits: &Limits) -> Result<Value> {
    if text.trim().is_empty() {
        return Ok(Value::default());
    }
    let mut reader = Reader { text, rest: text, origin_at: lines.cursor(), limits, values: 0 };
    serde_json::from_str::<IgnoredAny>(text)
        .or_else(|_| serde_json::from_str(&with_finite_numbers(text)))
        .map_err(|error| reader.invalid(&error))?;
    reader.value(0)
}

/// Replaces Python's `NaN` and `Infinity`, so that serde_json can check the text. Lines stay as
/// they are.
fn with_finite_numbers(text: &str) -> String {
    let string_or_word = regex::Regex::new(r#"("(?:[^"\\]|\\.)*")|NaN|-?Infinity"#);
    let replace =
        |found: &regex::Captures<'_>| found.get(1).map_or("[]", |it| it.as_str()).to_owned();
    string_or_word.expect("the pattern is valid").replace_all(text, replace).into_owned()
}

struct Reader<'a, F> {
    text: &'a str,
    rest: &'a str,
    origin_at: F,
    limits: &'a Limits,
    values: u64,
}

impl<F: FnMut(usize) -> Origin> Reader<'_, F> {
    /// The line that is this many bytes ahead of the reader.
    fn origin(&mut self, ahead: usize) -> Origin {
        (self.origin_at)(self.text.len() - self.rest.len() + ahead)
    }

    /// Converts an error whose lines are counted from the reader's position.
    fn invalid(&mut self, error: &serde_json::Error) -> Error {
        let lines_before = self.rest.split_inclusive('\n').take(error.line().saturating_sub(1));
        let origin = self.origin(lines_before.map(str::len).sum());
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Error::new(Code::Syntax, format!("invalid JSON: {cause}")).at(origin)
    }

    /// Skips separators, and then `bracket` if that is next. Returns whether it was.
    fn take(&mut self, bracket: u8) -> bool {
        let is_separator = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':');
        let separators = self.rest.bytes().take_while(is_separator).count();
        let is_next = self.rest.as_bytes().get(separators) == Some(&bracket);
        self.rest = &self.rest[separators + usize::from(is_next)..];
        is_next
    }

    fn value(&mut self, depth: u32) -> Result<Value> {
        let is_list = self.take(b'[');
        let is_map = !is_list && self.take(b'{');
        let (origin, depth) = (self.origin(0), depth + u32::from(is_list || is_map));
        self.values += 1;
        let size = Summary { values: self.values, depth, ..Summary::default() };
        self.limits.check_size(size).map_err(|error| error.at(origin))?;
        let value = if is_list {
            std::iter::from_fn(|| (!self.take(b']')).then(|| self.value(depth)))
                .collect::<Result<_>>()?
        } else if is_map {
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            while !self.take(b'}') {
                let (origin, key) = (self.origin(0), self.scalar()?);
                keys.push(Key(key));
                values.push(self.value(depth)?.at(origin));
            }
            Map::from_columns(keys.into_iter(), values)?.into()
        } else {
            self.scalar()?
        };
        Ok(value.at(origin))
    }

    fn scalar(&mut self) -> Result<Value> {
        // Most scalars are strings without an escape, which need no second look.
        if let Some(inside) = self.rest.strip_prefix('"')
            && let Some(end) = inside.bytes().position(|byte| matches!(byte, b'"' | b'\\'))
            && let Some(after) = inside[end..].strip_prefix('"')
        {
            self.rest = after;
            return Ok(inside[..end].into());
        }
        if let Some((word, number)) = NOT_FINITE.iter().find(|it| self.rest.starts_with(it.0)) {
            self.rest = &self.rest[word.len()..];
            return Ok((*number).into());
        }
        let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(self.rest));
        let raw = raw.map_err(|error| self.invalid(&error))?.get();
        let value = match raw.parse::<f64>() {
            Ok(number) if raw.contains(['.', 'e', 'E']) => number.into(),
            Ok(_) => Value::integer(raw),
            // Half a surrogate pair is noticed only now.
            Err(_) => serde_json::from_str(raw).map_err(|error| self.invalid(&error))?,
        };
        self.rest = &self.rest[raw.len()..];
        Ok(value)
    }
}
