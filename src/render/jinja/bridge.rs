//! Our values as a template sees them.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Output, State, Value as Jinja};

use super::run::Run;
use crate::error::{Code, Error};
use crate::render::{Input, Namespace};
use crate::value::{Key, Value, View};

pub(super) fn context() -> Jinja {
    Jinja::from_object(Context)
}

#[derive(Debug)]
struct Context;

impl Object for Context {
    fn get_value(self: &Arc<Self>, name: &Jinja) -> Option<Jinja> {
        let namespace = match name.as_str()? {
            "minion_id" => return read(Input::NodeId),
            "__grains__" | "grains" => Namespace::Grains,
            "__pillar__" | "pillar" => Namespace::Pillar,
            "__opts__" | "opts" => Namespace::Opts,
            "__salt__" | "salt" => {
                return Some(Jinja::from_object(super::salt::SaltName(String::new())));
            }
            _ => return None,
        };
        Some(Jinja::from_object(Tracked(namespace)))
    }
}

fn read(input: Input) -> Option<Jinja> {
    Run::with(|run| match run.read(input) {
        Ok(value) => value.as_ref().map(to_jinja),
        Err(error) => Some(run.fail(error).into()),
    })
}

/// A map whose entries are fetched, and noted, as the template asks for them.
struct Tracked(Namespace);

impl fmt::Debug for Tracked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        read(Input::Whole(self.0)).unwrap_or_default().fmt(f)
    }
}

impl Object for Tracked {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        match key.as_str() {
            Some("id") if self.0 == Namespace::Grains => read(Input::NodeId),
            Some(name) => read(Input::Entry(self.0, name.into())),
            None => read(Input::Entry(self.0, Key(key.as_i64()?.into()))),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let keys = read(Input::Whole(self.0)).and_then(|whole| whole.try_iter().ok());
        Enumerator::Values(keys.into_iter().flatten().collect())
    }
}

pub(super) fn to_jinja(value: &Value) -> Jinja {
    match value.view() {
        _ if value.is_secret() => Jinja::from_object(Hidden),
        View::Null => ().into(),
        View::Bool(value) => value.into(),
        View::Int(value) => value.into(),
        View::BigInt(digits) => digits.parse::<i128>().map_or_else(|_| digits.into(), Jinja::from),
        View::Float(value) => value.into(),
        View::Str(text) => text.into(),
        View::Bytes(bytes) => Jinja::from_bytes(bytes.to_vec()),
        View::List(items) => items.iter().map(to_jinja).collect(),
        View::Map(map) => {
            Jinja::from_pairs(map.iter().map(|(key, value)| (to_jinja(key), to_jinja(value))))
        }
    }
}

/// A secret: a template can tell that it is there, and nothing more.
#[derive(Debug)]
struct Hidden;

impl Object for Hidden {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = Error::new(Code::Template, "a template cannot print a secret")
            .help("refer to it as `${path:to:key}`, which is filled in after rendering");
        Run::with(|run| run.fail(error));
        Ok(())
    }
}

pub(super) fn print(
    out: &mut Output<'_>,
    state: &mut State<'_, '_>,
    value: &Jinja,
) -> Result<(), minijinja::Error> {
    minijinja::escape_formatter(out, state, value)?;
    Run::with(|run| {
        run.printed_undefined |= value.is_undefined();
        run.failure.as_ref().map_or(Ok(()), |_| Err(minijinja::ErrorKind::InvalidOperation.into()))
    })
}
