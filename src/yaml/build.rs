//! Builds values from YAML events, without recursion and counting against the limits as it goes.

use foldhash::HashMap;

use super::events::{Event, Properties};
use super::flavor::{Flavor, MERGE_KEY, REMOVE_TAG};
use super::scalar;
use super::spaces::{self, is_false_space};
use crate::error::{Code, Error, Origin, Result};
use crate::value::{Key, Kind, Limits, Mode, Summary, Value};

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

pub(super) struct Builder<'a> {
    flavor: Flavor,
    limits: &'a Limits,
    open: Vec<Collection>,
    /// The keys read so far of all maps that are still open.
    keys: Vec<Key>,
    /// The values read so far of all lists and maps that are still open.
    values: Vec<Value>,
    anchors: HashMap<String, Value>,
    /// The totals of all that was read so far, with each alias at its full size.
    total: Summary,
    expected: Expected,
    pub document: Value,
    pub warnings: Vec<Error>,
}

#[derive(Clone, Copy)]
enum Expected {
    Document,
    Item,
    Key,
    /// The value of the key that is written at this origin.
    Value(Origin),
}

struct Collection {
    is_map: bool,
    origin: Origin,
    /// The role that this collection has in the one around it.
    role: Expected,
    anchor: Option<String>,
    tag: Option<String>,
    first_key: usize,
    first_value: usize,
    /// Which entries have the key `<<`.
    merge_keys: Vec<usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(flavor: Flavor, limits: &'a Limits) -> Self {
        Builder {
            flavor,
            limits,
            open: Vec::with_capacity(8),
            keys: Vec::with_capacity(32),
            values: Vec::with_capacity(32),
            anchors: HashMap::default(),
            total: Summary::default(),
            expected: Expected::Document,
            document: Value::default(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn is_at_key(&self) -> bool {
        matches!(self.expected, Expected::Key)
    }

    /// Takes the next event. It is inlined, so that a caller which knows the kind of event pays for
    /// that kind alone.
    #[inline(always)]
    pub(super) fn take(&mut self, event: Event<'_>, origin: Origin) -> Result<()> {
        match event {
            Event::Boundary | Event::StreamEnd => Ok(()),
            Event::ListStart(properties) => self.start(false, &properties, origin),
            Event::MapStart(properties) => self.start(true, &properties, origin),
            Event::CollectionEnd => self.finish(),
            Event::Alias(name) => {
                let value = self.anchors.get(name).ok_or_else(unknown_alias)?.clone();
                self.count(value.summary())?;
                self.place(value.at(origin), None)
            }
            Event::Scalar { text, is_plain, properties } => {
                self.scalar(text, is_plain, &properties, origin)
            }
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        is_plain: bool,
        properties: &Properties<'_>,
        origin: Origin,
    ) -> Result<()> {
        let value = match properties.tag {
            None | Some("!") if is_plain => self.plain(text)?,
            None | Some("!") => text.into(),
            Some(tag) if self.removes(tag, self.expected) => {
                let value = if is_plain { self.plain(text)? } else { text.into() };
                Value::deferred(Mode::Remove, value.at(origin))
            }
            Some(tag) => tag
                .strip_prefix(STANDARD_TAG)
                .and_then(|tag| scalar::tagged(tag, text, self.flavor))
                .ok_or_else(bad_tag)?,
        };
        self.count(value.summary())?;
        self.place(value.at(origin), properties.anchor)
    }

    fn removes(&self, tag: &str, role: Expected) -> bool {
        tag == REMOVE_TAG
            && self.flavor == Flavor::Saltclass
            && matches!(role, Expected::Item | Expected::Value(_))
    }

    #[inline]
    fn plain(&mut self, text: &str) -> Result<Value> {
        if text == MERGE_KEY
            && self.is_at_key()
            && let Some(parent) = self.open.last_mut()
        {
            parent.merge_keys.push(self.keys.len() - parent.first_key);
        }
        match scalar::implicit_in(self.flavor, text) {
            Some(value) => Ok(value),
            None if scalar::is_number(text) => Err(Error::new(
                Code::Syntax,
                "this looks like a number, but has no digits or too many",
            )
            .with_hint("put it in quotes")),
            None if let Some(space) = text.chars().next().filter(|c| is_false_space(*c)) => {
                Err(spaces::refusal(space, "at the start of this"))
            }
            None => Ok(text.into()),
        }
    }

    #[inline]
    fn count(&mut self, size: Summary) -> Result<()> {
        self.total.values += if self.is_at_key() { 0 } else { size.values };
        self.total.bytes += size.bytes;
        self.limits.check_size(Summary { depth: size.depth + self.open.len() as u32, ..self.total })
    }

    /// Adds a finished value to the list, map or document that holds it.
    #[inline(always)]
    fn place(&mut self, value: Value, anchor: Option<&str>) -> Result<()> {
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor.to_owned(), value.clone());
        }
        match self.expected {
            Expected::Item => self.values.push(value),
            Expected::Key
                if matches!(value.kind, Kind::List(_) | Kind::Map(_) | Kind::Deferred(_)) =>
            {
                return Err(bad_key(&value));
            }
            Expected::Key => {
                self.expected = Expected::Value(value.origin);
                self.keys.push(Key(value));
            }
            Expected::Value(key_origin) => {
                self.expected = Expected::Key;
                self.values.push(value.at(key_origin));
            }
            Expected::Document if matches!(self.document.kind, Kind::Null) => self.document = value,
            Expected::Document if matches!(value.kind, Kind::Null) => {}
            Expected::Document => return Err(second_document().at(value.origin)),
        }
        Ok(())
    }

    fn start(&mut self, is_map: bool, properties: &Properties<'_>, origin: Origin) -> Result<()> {
        self.open.push(Collection {
            is_map,
            origin,
            role: self.expected,
            anchor: properties.anchor.map(str::to_owned),
            tag: properties.tag.filter(|tag| *tag != "!").map(str::to_owned),
            first_key: self.keys.len(),
            first_value: self.values.len(),
            merge_keys: Vec::new(),
        });
        self.expected = if is_map { Expected::Key } else { Expected::Item };
        self.total.values += 1;
        self.limits.check_size(Summary { depth: self.open.len() as u32, ..self.total })
    }

    fn finish(&mut self) -> Result<()> {
        let Some(collection) = self.open.pop() else { return Ok(()) };
        let keys = self.keys.drain(collection.first_key..);
        let values: Vec<Value> = self.values.drain(collection.first_value..).collect();
        let mut value: Value = match &collection.merge_keys[..] {
            _ if !collection.is_map => {
                drop(keys);
                values.into()
            }
            [] => self.flavor.map(keys, values, &mut self.warnings)?.into(),
            merge_keys => self
                .flavor
                .map_with_merges(keys.zip(values), merge_keys, &mut self.warnings)?
                .into(),
        };
        if let Some(tag) = &collection.tag {
            value = match self.removes(tag, collection.role) {
                true => Value::deferred(Mode::Remove, value.at(collection.origin)),
                false => retag(value, tag).ok_or_else(|| bad_tag().at(collection.origin))?,
            };
        }
        self.expected = collection.role;
        self.place(value.at(collection.origin), collection.anchor.as_deref())
    }
}

/// Applies a collection's tag. Sets and pairs become lists, which is how they reach a minion.
fn retag(value: Value, tag: &str) -> Option<Value> {
    let pair = |item: &Value| {
        let (key, value) = item.as_map().filter(|map| map.len() == 1)?.iter().next()?;
        Some(Value::from(vec![key.clone(), value.clone()]).at(item.origin))
    };
    match (tag.strip_prefix(STANDARD_TAG)?, &value.kind) {
        ("map", Kind::Map(_)) | ("seq", Kind::List(_)) => Some(value),
        ("set", Kind::Map(map)) => Some(map.iter().map(|(key, _)| key.clone()).collect()),
        ("omap" | "pairs", Kind::List(items)) => items.iter().map(pair).collect(),
        _ => None,
    }
}

fn bad_key(key: &Value) -> Error {
    Error::new(Code::Syntax, format!("{} cannot be a key", key.describe()))
        .at(key.origin)
        .with_hint("quote it; if it is a `{{ … }}`, the file needs the jinja stage")
}

fn second_document() -> Error {
    Error::new(Code::Syntax, "the file holds a second YAML document")
        .with_hint("remove the `---` above this")
}

/// Neither this nor [`bad_tag`] quotes the name, which may be a password that lacks its quotes.
fn unknown_alias() -> Error {
    Error::new(Code::Syntax, "this alias has no finished anchor before it")
        .with_hint("quote a string that starts with `*`")
}

fn bad_tag() -> Error {
    Error::new(Code::Syntax, "this tag is unknown or does not fit its value")
        .with_hint("quote a string that starts with `!`")
}
