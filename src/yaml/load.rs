//! Builds values from YAML events, without recursion and counting against the limits as it goes.

use foldhash::HashMap;

use super::events::{Event, Parser, Properties, SyntaxError};
use super::scalar;
use crate::error::{Code, Error, LineMap, Origin, Result, quoted};
use crate::value::{Key, Kind, Limits, Map, Summary, Value};

const STANDARD_TAG: &str = "tag:yaml.org,2002:";
/// Pasted from a web page, it looks like the `: ` after a key, but to YAML it is part of a string.
const FALSE_COLON: &str = ":\u{a0}";

/// Reads the one document in `text`. An empty text is null.
pub(crate) fn load(text: &str, lines: &LineMap, limits: &Limits) -> Result<Value> {
    let mut parser = Parser::new(text);
    let mut builder = Builder::default();
    let has_false_colon = !text.is_ascii() && text.contains(FALSE_COLON);
    loop {
        let (event, offset) = parser.next().map_err(|error| syntax_error(error, text, lines))?;
        if let Event::StreamEnd = event {
            return Ok(builder.document);
        }
        let origin = lines.at(offset);
        if has_false_colon
            && let Event::Scalar { text: scalar, is_plain: true, .. } = event
            && scalar.contains(FALSE_COLON)
            && (builder.is_at_key() || starts_line(text, offset))
        {
            return Err(false_colon().at(origin));
        }
        builder.take(event, origin, limits).map_err(|error| error.at(origin))?;
    }
}

#[derive(Default)]
struct Builder {
    open: Vec<Collection>,
    /// The children of all open collections; a map's are keys and values in turn.
    children: Vec<Value>,
    anchors: HashMap<String, Value>,
    /// All that was read so far, with each alias at its full size.
    total: Summary,
    document: Value,
}

struct Collection {
    is_map: bool,
    origin: Origin,
    anchor: Option<String>,
    tag: Option<String>,
    first_child: usize,
    /// Which children are the key `<<`.
    merge_keys: Vec<usize>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, origin: Origin, limits: &Limits) -> Result<()> {
        let (value, anchor) = match event {
            Event::Boundary | Event::StreamEnd => return Ok(()),
            Event::ListStart(properties) => return self.start(false, &properties, origin, limits),
            Event::MapStart(properties) => return self.start(true, &properties, origin, limits),
            Event::CollectionEnd => {
                let Some(mut collection) = self.open.pop() else { return Ok(()) };
                let anchor = collection.anchor.take();
                (self.finish(&collection)?.at(collection.origin), anchor)
            }
            Event::Alias(name) => {
                let value = self.anchors.get(name).ok_or_else(|| unknown_alias(name))?;
                (self.count(value.clone().at(origin), limits)?, None)
            }
            Event::Scalar { text, is_plain, properties } => {
                let value = match properties.tag {
                    None | Some("!") if is_plain => self.plain(text)?,
                    None | Some("!") => text.into(),
                    Some(tag) => tag
                        .strip_prefix(STANDARD_TAG)
                        .and_then(|tag| scalar::tagged(tag, text))
                        .ok_or_else(|| bad_tag(tag))?,
                };
                (self.count(value.at(origin), limits)?, properties.anchor.map(str::to_owned))
            }
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, value.clone());
        }
        if !self.open.is_empty() {
            self.children.push(value);
        } else if matches!(self.document.kind, Kind::Null) {
            self.document = value;
        } else if !matches!(value.kind, Kind::Null) {
            return Err(Error::new(Code::Syntax, "the file holds a second YAML document")
                .at(value.origin)
                .help("remove the `---` above this"));
        }
        Ok(())
    }

    fn is_at_key(&self) -> bool {
        let is_even =
            |parent: &Collection| (self.children.len() - parent.first_child).is_multiple_of(2);
        self.open.last().is_some_and(|parent| parent.is_map && is_even(parent))
    }

    fn plain(&mut self, text: &str) -> Result<Value> {
        if text == "<<"
            && self.is_at_key()
            && let Some(parent) = self.open.last_mut()
        {
            parent.merge_keys.push(self.children.len() - parent.first_child);
        }
        match scalar::implicit(text) {
            Some(value) => Ok(value),
            None if scalar::is_number(text) => Err(Error::new(
                Code::Syntax,
                "this looks like a number, but has no digits or too many",
            )
            .help("put it in quotes")),
            // To YAML it is a letter, so a line indented with it would silently lose its place.
            None if text.starts_with('\u{a0}') => {
                Err(Error::new(Code::Syntax, "this starts with a no-break space")
                    .help("replace it with an ordinary space, or put the text in quotes"))
            }
            None => Ok(text.into()),
        }
    }

    fn count(&mut self, value: Value, limits: &Limits) -> Result<Value> {
        let size = value.summary();
        self.total.values += if self.is_at_key() { 0 } else { size.values };
        self.total.bytes += size.bytes;
        limits.check_size(Summary { depth: size.depth + self.open.len() as u32, ..self.total })?;
        Ok(value)
    }

    fn start(
        &mut self,
        is_map: bool,
        properties: &Properties<'_>,
        origin: Origin,
        limits: &Limits,
    ) -> Result<()> {
        self.open.push(Collection {
            is_map,
            origin,
            anchor: properties.anchor.map(str::to_owned),
            tag: properties.tag.filter(|tag| *tag != "!").map(str::to_owned),
            first_child: self.children.len(),
            merge_keys: Vec::new(),
        });
        self.total.values += 1;
        limits.check_size(Summary { depth: self.open.len() as u32, ..self.total })
    }

    fn finish(&mut self, collection: &Collection) -> Result<Value> {
        let children = self.children.drain(collection.first_child..);
        let value: Value = match collection.is_map {
            true => build_map(children, &collection.merge_keys)?.into(),
            false => children.collect(),
        };
        match &collection.tag {
            None => Ok(value),
            Some(tag) => retag(value, tag).ok_or_else(|| bad_tag(tag).at(collection.origin)),
        }
    }
}

fn build_map(
    mut children: impl ExactSizeIterator<Item = Value>,
    merge_keys: &[usize],
) -> Result<Map> {
    let mut own = Map::with_capacity(children.len() / 2);
    let mut inherited = Vec::new();
    let mut index = 0;
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let origin = key.origin;
        if merge_keys.binary_search(&index).is_ok() {
            // Of a list of maps the first wins, so it goes in last.
            for source in value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                let not_a_map =
                    || Error::new(Code::Syntax, "`<<` takes a map or a list of maps").at(origin);
                inherited.push(source.as_map().ok_or_else(not_a_map)?.clone());
            }
        } else if matches!(key.kind, Kind::List(_) | Kind::Map(_)) {
            return Err(Error::new(Code::Syntax, format!("{} cannot be a key", key.describe()))
                .at(origin)
                .help("quote it; if it is a `{{ … }}`, the file needs the jinja stage"));
        } else {
            own.push_new(Key(key), value.at(origin))?;
        }
        index += 2;
    }
    if inherited.is_empty() {
        return Ok(own);
    }
    let inherited =
        inherited.iter().flat_map(Map::entries).filter(|(key, _)| own.position(key).is_none());
    Ok(Map::from_entries(
        inherited.chain(own.entries()).map(|(key, value)| (key.clone(), value.clone())),
    ))
}

/// Sets and pairs become lists, which is how they reach a minion.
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

/// Whether only indentation and the dashes of lists come before `offset` on its line.
fn starts_line(text: &str, offset: usize) -> bool {
    let before = text.get(..offset).unwrap_or(text).trim_end_matches([' ', '-']);
    before.is_empty() || before.ends_with('\n')
}

fn false_colon() -> Error {
    Error::new(Code::Syntax, "a no-break space follows the colon")
        .help("replace it with an ordinary space, or put the text in quotes")
}

fn unknown_alias(name: &str) -> Error {
    Error::new(Code::Syntax, format!("the alias {} has no finished anchor before it", quoted(name)))
        .help("quote a string that starts with `*`")
}

fn bad_tag(tag: &str) -> Error {
    let tag = quoted(&tag.replace(STANDARD_TAG, "!!"));
    Error::new(Code::Syntax, format!("the tag {tag} is unknown or does not fit this value"))
        .help("quote a string that starts with `!`")
}

fn syntax_error(error: SyntaxError, text: &str, lines: &LineMap) -> Error {
    let SyntaxError { problem, mut offset, context } = error;
    let mut message = format!("invalid YAML: {problem}");
    if let Some((doing, start)) = context {
        // What is still open at the end, or lacks its colon, went wrong where it began.
        if offset >= text.len() || problem.contains("expected ':'") {
            offset = start;
        }
        message = format!("{message} {doing}");
        if lines.at(start) != lines.at(offset) {
            message = format!("{message} that starts at line {}", lines.at(start).line);
        }
    }
    let (before, after) = text.split_at_checked(offset).unwrap_or((text, ""));
    // It runs its line into the next, whose colon then gets the blame.
    if let Some(at) = before.rfind(FALSE_COLON).filter(|_| problem.contains("mapping values"))
        && before[at..].matches('\n').count() <= 1
    {
        return false_colon().at(lines.at(at));
    }
    let line = [before.rsplit('\n').next(), after.split('\n').next()];
    let hint = if text.starts_with("<<<<<<< ") || text.contains("\n<<<<<<< ") {
        "the file has an unresolved merge conflict"
    } else if line.iter().flatten().any(|part| part.contains('\t')) {
        "this line has a tab; YAML is indented with spaces"
    } else if line.iter().flatten().any(|part| part.contains('\u{a0}')) {
        "this line has a no-break space; replace it with an ordinary one"
    } else if after.starts_with("```") {
        "remove the Markdown fence around the text"
    } else if problem.contains("control characters") {
        "remove the character; if the file is UTF-16, save it as UTF-8"
    } else {
        "check the indentation, and quote strings that hold `: ` or start with punctuation"
    };
    Error::new(Code::Syntax, message).at(lines.at(offset)).help(hint)
}
