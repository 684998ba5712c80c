//! Reads JSON with origins and exact integers.
//!
//! serde_json gives neither when it builds values, so each level is taken as raw slices of the text,
//! whose addresses tell where they stand.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Code, Error, LineMap, Result};
use crate::value::{Key, Limits, Map, Summary, Value};

/// An empty text is null.
pub(crate) fn load(text: &str, lines: &LineMap, limits: &Limits) -> Result<Value> {
    if text.trim().is_empty() {
        return Ok(Value::default());
    }
    let mut reader = Reader { text, lines, limits, values: 0 };
    let root = reader.parse(text)?;
    reader.value(root, 0)
}

struct Reader<'a> {
    text: &'a str,
    lines: &'a LineMap,
    limits: &'a Limits,
    values: u64,
}

impl<'a> Reader<'a> {
    fn offset(&self, slice: &str) -> usize {
        slice.as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn parse<T: Deserialize<'a>>(&self, slice: &'a str) -> Result<T> {
        serde_json::from_str(slice).map_err(|error| {
            let lines_before = slice.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset = self.offset(slice) + lines_before.map(str::len).sum::<usize>();
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            Error::new(Code::Syntax, format!("invalid JSON: {cause}")).at(self.lines.at(offset))
        })
    }

    fn value(&mut self, raw: &'a RawValue, depth: u32) -> Result<Value> {
        let raw = raw.get();
        let origin = self.lines.at(self.offset(raw));
        let depth = depth + u32::from(raw.starts_with(['[', '{']));
        self.values += 1;
        let size = Summary { values: self.values, depth, ..Summary::default() };
        self.limits.check_size(size).map_err(|error| error.at(origin))?;
        let value = match raw.as_bytes() {
            [b'{', ..] => {
                let Entries(entries) = self.parse(raw)?;
                let mut map = Map::with_capacity(entries.len());
                for (key, value) in entries {
                    let origin = self.lines.at(self.offset(key.get()));
                    map.push_new(
                        Key(self.parse(key.get())?),
                        self.value(value, depth)?.at(origin),
                    )?;
                }
                map.into()
            }
            [b'[', ..] => {
                let items: Vec<&RawValue> = self.parse(raw)?;
                items.into_iter().map(|item| self.value(item, depth)).collect::<Result<_>>()?
            }
            [b'-' | b'0'..=b'9', ..] => match raw.parse::<f64>() {
                Ok(number) if raw.contains(['.', 'e', 'E']) => number.into(),
                _ => Value::integer(raw),
            },
            _ => self.parse::<Value>(raw)?,
        };
        Ok(value.at(origin))
    }
}

/// An object's entries in order, duplicates included.
struct Entries<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
