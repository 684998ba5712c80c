//! Keys that differ only in type, as `80` and `"80"` do.
//!
//! To Salt they are two keys, so one class does not override the other as its author meant. In JSON
//! they are one key, written twice.

use super::Value;
use crate::error::{Code, Error, quoted};

impl Value {
    /// A warning for the first such pair, anywhere in this value.
    pub(crate) fn twin_keys(&self) -> Option<Error> {
        let (typed, text) = find(self)?;
        let path = quoted(&self.path_to(typed).unwrap_or_default());
        let message = format!("{path} is two keys, as it is also written in quotes");
        let hint = format!("the one in quotes is at {}; write both the same way", text.origin);
        Some(Error::warning(Code::TwinKeys, message).at(typed.origin).with_hint(hint))
    }
}

/// Finds a pair of twin keys. It returns the value of the key that is not a string, then the
/// other's.
fn find(value: &Value) -> Option<(&Value, &Value)> {
    if !value.summary().has_typed_keys {
        return None;
    }
    let own = value.as_map().and_then(|map| {
        let mut typed = map.entries().filter(|(key, _)| key.is_typed());
        typed.find_map(|(key, value)| Some((value, map.get(&key.0.to_json())?)))
    });
    own.or_else(|| value.children().iter().find_map(find))
}
