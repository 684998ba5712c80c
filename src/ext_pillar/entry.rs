//! The `ext_pillar` list, in the spellings that Salt takes.

use serde::de::DeserializeOwned;

use super::bad_option;
use crate::error::{Origin, Result, quoted};
use crate::tree::deserialize;
use crate::value::{Map, Value, View};

const OPTIONAL: &str = "optional";

/// One item of the list.
pub(super) struct Entry {
    pub name: String,
    pub origin: Origin,
    /// The options as written, but without `optional`.
    pub options: Value,
    pub is_optional: bool,
}

pub(super) fn read(section: Option<&Value>) -> Result<Vec<Entry>> {
    let Some(section) = section.filter(|section| !section.is_empty()) else {
        return Ok(Vec::new());
    };
    let items = section.as_list().ok_or_else(|| {
        bad_option(format!("`ext_pillar` must be a list, not {}", section.describe()))
            .at(section.origin)
            .with_hint("start each plugin with `- `")
    })?;
    items.iter().map(|item| Entry::read(item).map_err(|error| error.at(section.origin))).collect()
}

impl Entry {
    fn read(item: &Value) -> Result<Entry> {
        let (item, beside) = take_optional(item)?;
        let plugins: Vec<_> = item.as_map().into_iter().flat_map(Map::iter).collect();
        let (name, options) = match plugins[..] {
            [(name, options)] => (name.to_step().into_owned(), options),
            [(first, _), (second, value), ..] => {
                let (first, second) = (quoted(&first.to_step()), quoted(&second.to_step()));
                return Err(bad_option(format!(
                    "one item of `ext_pillar` has {first} and {second}"
                ))
                .at(value.origin)
                .with_hint(
                    "indent a plugin's options below its name, and start each plugin with `- `",
                ));
            }
            [] => {
                return Err(bad_option("an item of `ext_pillar` must be `<plugin>: <options>`")
                    .at(item.origin)
                    .with_hint("a plugin without options keeps its colon, as in `- gpg:`"));
            }
        };
        let (options, within) = take_optional(options)?;
        Ok(Entry { name, origin: options.origin, options, is_optional: beside || within })
    }

    /// The options by name. As in Salt, a list gives them in the order of `positional`, and a lone
    /// value is the first.
    pub(super) fn named(&self, positional: &[&str]) -> Result<Value> {
        let values = match self.options.view() {
            View::Map(_) => return Ok(self.options.clone()),
            View::List(items) => items,
            _ if self.options.is_empty() => &[],
            _ => std::slice::from_ref(&self.options),
        };
        if values.len() > positional.len() {
            return Err(bad_option("its options must be written `name: value`, without dashes"));
        }
        let named = positional.iter().copied().zip(values.iter().cloned());
        Ok(Value::from(Map::from_entries(named)).at(self.origin))
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, positional: &[&str]) -> Result<T> {
        deserialize(&self.named(positional)?)
    }
}

fn take_optional(value: &Value) -> Result<(Value, bool)> {
    let Some((map, flag)) = value.as_map().and_then(|map| Some((map, map.get(OPTIONAL)?))) else {
        return Ok((value.clone(), false));
    };
    let View::Bool(is_optional) = flag.view() else {
        return Err(bad_option("`optional` must be true or false").at(flag.origin));
    };
    Ok((Value::from(map.filtered(|name| name != OPTIONAL)).at(value.origin), is_optional))
}
