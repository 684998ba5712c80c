//! `__salt__`: the functions of the Salt process that we run in.

use std::sync::Arc;

use minijinja::value::{Object, ValueKind};
use minijinja::{State, Value as Jinja};

use super::bridge::to_jinja;
use super::run::Run;
use crate::error::{Code, Error, Result};
use crate::value::{Key, Map, Value};

/// `__salt__`, or a module or function within it.
#[derive(Debug)]
pub(super) struct SaltName(pub String);

impl SaltName {
    fn child(&self, name: &str) -> SaltName {
        SaltName(if self.0.is_empty() { name.to_owned() } else { format!("{}.{name}", self.0) })
    }

    fn run(&self, args: &[Jinja]) -> Result<Value> {
        let name = &self.0;
        let salt = Run::with(Run::salt).ok_or_else(|| {
            Error::new(Code::Template, format!("Salt's function `{name}` needs Salt"))
        })?;
        let named = args.last().is_some_and(Jinja::is_kwargs);
        let mut args = args.iter().map(from_jinja).collect::<Result<Vec<_>>>()?;
        let kwargs = args.pop_if(|_| named).and_then(|last| last.as_map().cloned());
        salt.call(name, &args, &kwargs.unwrap_or_default())
            .map_err(|cause| Error::new(Code::Template, format!("`{name}` failed: {cause}")))
    }
}

impl Object for SaltName {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let child = self.child(key.as_str()?);
        let exists = !child.0.contains('.')
            || Run::with(Run::salt).is_some_and(|salt| salt.has_function(&child.0) != Ok(false));
        exists.then(|| Jinja::from_object(child))
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Jinja]) -> Result<Jinja, minijinja::Error> {
        self.run(args)
            .map(|value| to_jinja(&value))
            .map_err(|error| Run::with(|run| run.fail(error)))
    }
}

fn from_jinja(value: &Jinja) -> Result<Value> {
    let items = || value.try_iter().into_iter().flatten();
    Ok(match value.kind() {
        ValueKind::None => Value::default(),
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => Value::integer(&value.to_string()),
        ValueKind::Number => f64::try_from(value.clone()).unwrap_or(f64::NAN).into(),
        ValueKind::String => value.to_string().into(),
        ValueKind::Seq => items().map(|item| from_jinja(&item)).collect::<Result<_>>()?,
        ValueKind::Map => {
            let mut map = Map::default();
            for key in items() {
                let entry = value.get_item(&key).unwrap_or_default();
                map.insert(Key(from_jinja(&key)?), from_jinja(&entry)?);
            }
            map.into()
        }
        _ => return Err(Error::new(Code::Template, "this value cannot be passed to Salt")),
    })
}
