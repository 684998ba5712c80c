//! Visiting and rewriting all of a value.

use std::convert::Infallible;

use foldhash::HashMap;

use super::{Kind, Value};
use crate::error::Origin;

/// The results of a rewrite for values that are shared, as YAML aliases make them. Without it, a
/// rewrite would turn a few lines of aliases into millions of copies.
#[derive(Default)]
pub(crate) struct Rewritten(HashMap<usize, Kind>);

impl Rewritten {
    pub(crate) fn get(&self, value: &Value) -> Option<Value> {
        Some(Value::new(self.0.get(&value.shared_address()?)?.clone(), value.origin))
    }

    /// Remembers the result for `value`. Its address is the key, so it must outlive this cache.
    pub(crate) fn insert(&mut self, value: &Value, result: &Value) {
        self.0.extend(value.shared_address().map(|address| (address, result.kind.clone())));
    }
}

impl Value {
    /// What identifies a container that has several owners, or a long string that may have.
    pub(crate) fn shared_address(&self) -> Option<usize> {
        match &self.kind {
            Kind::List(list) => list.shared_address(),
            Kind::Map(map) => map.shared_address(),
            Kind::Str(text) if text.len() > 100 => Some(text.as_ptr().addr()),
            _ => None,
        }
    }

    /// A list or map with `change` applied to each child; any other value as it is.
    pub(crate) fn map_children<'a, E>(
        &'a self,
        change: impl FnMut(&'a Value) -> Result<Value, E>,
    ) -> Result<Value, E> {
        let kind = match &self.kind {
            Kind::List(list) => Kind::List(list.map_items(change)?),
            Kind::Map(map) => Kind::Map(map.map_values(change)?),
            other => other.clone(),
        };
        Ok(Value::new(kind, self.origin))
    }

    /// The same structure with `change` applied to everything that is no list or map. What is shared
    /// is changed once.
    pub(crate) fn map_leaves(&self, change: &mut impl FnMut(&Value) -> Value) -> Value {
        let Ok(changed) = self.try_map_leaves(&mut |leaf| Ok::<_, Infallible>(change(leaf)));
        changed
    }

    pub(crate) fn try_map_leaves<E>(
        &self,
        change: &mut impl FnMut(&Value) -> Result<Value, E>,
    ) -> Result<Value, E> {
        self.rewrite(change, &mut Rewritten::default())
    }

    fn rewrite<E>(
        &self,
        change: &mut impl FnMut(&Value) -> Result<Value, E>,
        done: &mut Rewritten,
    ) -> Result<Value, E> {
        if let Some(result) = done.get(self) {
            return Ok(result);
        }
        let result = match self.kind {
            Kind::List(_) | Kind::Map(_) => {
                self.map_children(|child| child.rewrite(change, done))?
            }
            Kind::Deferred(_) => self.map_stack(|value| value.rewrite(change, done))?,
            _ => change(self)?,
        };
        done.insert(self, &result);
        Ok(result)
    }

    pub(crate) fn visit_leaves<'a>(&'a self, visit: &mut impl FnMut(&'a Value)) {
        match self.kind {
            Kind::List(_) | Kind::Map(_) => {
                self.children().iter().for_each(|child| child.visit_leaves(visit))
            }
            Kind::Deferred(_) => self.stack().for_each(|(_, value)| value.visit_leaves(visit)),
            _ => visit(self),
        }
    }

    /// The same data with `origin` wherever there was none.
    pub(crate) fn with_default_origin(&self, origin: Origin) -> Value {
        let Ok(value) =
            self.map_children(|child| Ok::<_, Infallible>(child.with_default_origin(origin)));
        if value.origin.is_known() { value } else { value.at(origin) }
    }

    /// The path to `inner`, which is borrowed from within `self`. Walks keep no path, as only an
    /// error needs one.
    pub(crate) fn path_to(&self, inner: &Value) -> Option<String> {
        if self.as_deferred().is_some() {
            return self.stack().find_map(|(_, value)| value.path_to(inner));
        }
        self.children().iter().enumerate().find_map(|(index, child)| {
            let is_inner = |value: &Value| std::ptr::eq(value, inner);
            let rest = if is_inner(child) || child.stack().any(|(_, value)| is_inner(value)) {
                String::new()
            } else {
                format!(":{}", child.path_to(inner)?)
            };
            let key = self.as_map().and_then(|map| map.iter().nth(index));
            Some(
                key.map_or_else(|| index.to_string(), |(key, _)| key.to_step().into_owned())
                    + &rest,
            )
        })
    }
}
