//! Lets the validator read a [`Value`] in place, as the JSON that `show` would print for it.
//!
//! A secret's text reads `<secret>` here even if it is open, so the validator never holds plaintext.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, unique};
use serde_json::Number;

use super::budget;
use crate::value::{Kind, Map, REDACTED, Value, View};

/// The validator copies a value for each error, and asks for its identity at each `$ref`.
const STEPS_PER_ERROR: u64 = 50;
const STEPS_PER_REFERENCE: u64 = 2;

pub(super) struct Pillar;

#[derive(Clone, Copy)]
pub(super) enum Instance<'a> {
    Value(&'a Value),
    /// A key, for `propertyNames`.
    Name(&'a str),
}

pub(super) struct Entries<'a>(&'a Map, usize);

pub(super) struct Items<'a>(&'a [Value]);

/// A key as JSON spells it.
pub(super) fn name_of(key: &Value) -> Cow<'_, str> {
    match key.view() {
        View::Str(name) => name.into(),
        View::Bool(flag) => flag.to_string().into(),
        _ => key.to_step(),
    }
}

/// The entry or item that a step of a JSON Pointer names.
pub(super) fn child<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match value.as_map() {
        Some(map) => entry(map, step),
        None => value.child(step),
    }
}

fn entry<'a>(map: &'a Map, name: &str) -> Option<&'a Value> {
    map.get(name).or_else(|| {
        let mut entries = map.summary().has_typed_keys.then(|| map.iter())?;
        Some(entries.find(|(key, _)| name_of(key) == name)?.1)
    })
}

pub(super) fn to_json(value: &Value) -> serde_json::Value {
    let instance = Instance::Value(value);
    match value.view() {
        View::Null => serde_json::Value::Null,
        View::Bool(flag) => flag.into(),
        View::Int(_) | View::BigInt(_) | View::Float(_) => instance.as_number().into(),
        View::Str(_) | View::Bytes(_) => instance.as_string().into(),
        View::List(items) => items.iter().map(to_json).collect(),
        View::Map(map) => map.iter().map(|(key, it)| (name_of(key), to_json(it))).collect(),
    }
}

impl<'a> Instance<'a> {
    fn view(self) -> View<'a> {
        match self {
            Instance::Value(value) => value.view(),
            Instance::Name(name) => View::Str(name),
        }
    }
}

impl Json for Pillar {
    type Node<'a> = Instance<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>(_: &mut (), name: &str, use_it: impl FnOnce(Instance<'_>) -> T) -> T {
        use_it(Instance::Name(name))
    }
}

impl<'a> Node<'a, Pillar> for Instance<'a> {
    type Object = Entries<'a>;
    type Array = Items<'a>;
    type Number = Number;

    fn as_object(&self) -> Option<Entries<'a>> {
        if let View::Map(map) = self.view() { Some(Entries(map, 0)) } else { None }
    }

    fn as_array(&self) -> Option<Items<'a>> {
        if let View::List(items) = self.view() { Some(Items(items)) } else { None }
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let is_secret = matches!(self, Instance::Value(Value { kind: Kind::Secret(_), .. }));
        match self.view() {
            View::Str(_) | View::Bytes(_) if is_secret => Some(REDACTED.into()),
            View::Str(text) => Some(text.into()),
            View::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
            _ => None,
        }
    }

    fn as_number(&self) -> Option<Number> {
        let float = match self.view() {
            View::Int(number) => return Some(number.into()),
            View::BigInt(digits) if let Ok(number) = digits.parse() => return Some(number),
            View::BigInt(digits) => digits.parse().unwrap_or(f64::MAX),
            View::Float(number) => number,
            _ => return None,
        };
        // JSON has no infinity and no NaN. The largest number stands in for them.
        Number::from_f64(float).or_else(|| Number::from_f64(f64::MAX.copysign(float)))
    }

    fn as_boolean(&self) -> Option<bool> {
        if let View::Bool(flag) = self.view() { Some(flag) } else { None }
    }

    fn is_null(&self) -> bool {
        matches!(self.view(), View::Null)
    }

    fn json_type(&self) -> JsonType {
        match self.view() {
            View::Null => JsonType::Null,
            View::Bool(_) => JsonType::Boolean,
            View::Int(_) | View::BigInt(_) | View::Float(_) => JsonType::Number,
            View::Str(_) | View::Bytes(_) => JsonType::String,
            View::List(_) => JsonType::Array,
            View::Map(_) => JsonType::Object,
        }
    }

    fn to_value(&self) -> Cow<'a, serde_json::Value> {
        budget::spend(STEPS_PER_ERROR);
        Cow::Owned(match *self {
            Instance::Value(value) => {
                budget::spend(value.summary().values + value.summary().bytes / 64);
                to_json(value)
            }
            Instance::Name(name) => name.into(),
        })
    }

    fn identity(&self) -> Option<NodeIdentity> {
        budget::spend(STEPS_PER_REFERENCE);
        Some(match *self {
            Instance::Value(value) => NodeIdentity::new(std::ptr::from_ref(value).addr()),
            Instance::Name(name) => NodeIdentity::tagged(name.as_ptr().addr(), 1),
        })
    }
}

impl<'a> Object<'a, Pillar> for Entries<'a> {
    type Node = Instance<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Entries<'a>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, name: &Box<str>) -> Option<Instance<'a>> {
        entry(self.0, name).map(Instance::Value)
    }

    fn members(&self) -> Entries<'a> {
        Entries(self.0, 0)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (Cow<'a, str>, Instance<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.0.entry_at(self.1)?;
        self.1 += 1;
        Some((name_of(key), Instance::Value(value)))
    }
}

impl<'a> Array<'a, Pillar> for Items<'a> {
    type Node = Instance<'a>;
    type ElementsIter = std::iter::Map<std::slice::Iter<'a, Value>, fn(&'a Value) -> Instance<'a>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.0.iter().map(Instance::Value as fn(&'a Value) -> Instance<'a>)
    }

    /// Checks `uniqueItems`. All secrets read alike here, so items that hold one are left out.
    fn is_unique(&self) -> bool {
        let plain = self.0.iter().filter(|item| !item.summary().has_secrets);
        unique::is_unique(&Vec::from_iter(plain.map(to_json)))
    }
}
