//! The arguments of a call, and Python's rules for matching them to parameters.

use std::borrow::Cow;

use minijinja::Value as Jinja;

use super::{error, integer, items, mapping, text};
use crate::error::{Result, did_you_mean, quoted};

pub(in crate::render::jinja) struct Args<'a> {
    pub callee: &'a str,
    pub plain: Cow<'a, [Jinja]>,
    pub named: Vec<(String, Jinja)>,
}

/// One parameter's argument, if it was passed.
#[derive(Clone, Copy)]
pub(in crate::render::jinja) struct Arg<'a>(Option<&'a Jinja>);

impl<'a> Args<'a> {
    pub fn of(callee: &'a str, plain: &'a [Jinja]) -> Self {
        Args { callee, plain: plain.into(), named: Vec::new() }
    }

    /// Builds the arguments of a call. The rewriter's `shape` gives for each value its name, `*`,
    /// `**` or nothing.
    pub fn new(callee: &'a str, shape: &Jinja, values: &'a [Jinja]) -> Result<Self> {
        let shape = shape.as_str().unwrap_or_default();
        if shape.is_empty() {
            return Ok(Args::of(callee, values));
        }
        let (mut plain, mut named) = (Vec::new(), indexmap::IndexMap::new());
        let mut name = |name: &str, value: Jinja| match named.insert(name.to_owned(), value) {
            None => Ok(()),
            Some(_) => Err(error(format!("the argument {} is given twice", quoted(name)))),
        };
        for (kind, value) in shape.split(',').zip(values) {
            match kind {
                "" => plain.push(value.clone()),
                "*" => plain.extend(items(value)?),
                "**" => mapping(value)?
                    .entries()?
                    .into_iter()
                    .try_for_each(|(key, value)| name(text(&key)?, value))?,
                _ => name(kind, value.clone())?,
            }
        }
        Ok(Args { callee, plain: plain.into(), named: named.into_iter().collect() })
    }

    /// Matches the arguments to parameters. The first `required` must be passed, and one with an
    /// empty name cannot be passed by name.
    pub fn bind<const N: usize>(&self, names: [&str; N], required: usize) -> Result<[Arg<'_>; N]> {
        let callee = self.callee;
        if self.plain.len() > N {
            return Err(error(format!(
                "`{callee}` takes at most {N} arguments, not {}",
                self.plain.len()
            )));
        }
        let mut bound: [Arg<'_>; N] = std::array::from_fn(|index| Arg(self.plain.get(index)));
        for (name, value) in &self.named {
            match names.iter().position(|known| known == name && !name.is_empty()) {
                Some(index) if bound[index].is_absent() => bound[index] = Arg(Some(value)),
                Some(_) => return Err(error(format!("the argument `{name}` is given twice"))),
                None => {
                    let message = format!("`{callee}` has no argument named {}", quoted(name));
                    return Err(error(message)
                        .with_hint(did_you_mean(name, names.iter().filter(|it| !it.is_empty()))));
                }
            }
        }
        match bound[..required].iter().position(|arg| arg.is_absent()) {
            Some(index) if names[index].is_empty() => {
                Err(error(format!("`{callee}` needs more arguments")))
            }
            Some(index) => Err(error(format!("`{callee}` needs the argument `{}`", names[index]))),
            None => Ok(bound),
        }
    }

    /// Drops the positional arguments, for a function that takes any number of them.
    pub fn only_named(&self) -> Args<'a> {
        Args { callee: self.callee, plain: Cow::Borrowed(&[]), named: self.named.clone() }
    }

    pub fn all_plain(&self) -> Result<&[Jinja]> {
        match self.named.first() {
            Some((name, _)) => {
                Err(error(format!("`{}` has no argument named {}", self.callee, quoted(name))))
            }
            None => Ok(&self.plain),
        }
    }
}

impl<'a> Arg<'a> {
    pub fn is_absent(self) -> bool {
        self.0.is_none()
    }

    /// Returns the argument of a required parameter.
    pub fn value(self) -> &'a Jinja {
        self.0.expect("`bind` checked that it was passed")
    }

    /// Returns the argument, unless it is absent or `None`.
    pub fn given(self) -> Option<&'a Jinja> {
        self.0.filter(|value| !value.is_none())
    }

    pub fn or(self, default: impl Into<Jinja>) -> Jinja {
        self.0.cloned().unwrap_or_else(|| default.into())
    }

    pub fn flag(self) -> bool {
        self.flag_or(false)
    }

    pub fn flag_or(self, default: bool) -> bool {
        self.0.map_or(default, Jinja::is_true)
    }

    pub fn int_or(self, default: i64) -> Result<i64> {
        self.0
            .map_or(Ok(default), |value| integer(value)?.try_into().map_err(|_| super::overflow()))
    }

    /// Reads a size, and takes a negative one for zero.
    pub fn size_or(self, default: i64) -> Result<usize> {
        Ok(self.int_or(default)?.max(0) as usize)
    }

    pub fn text_or(self, default: &'a str) -> Result<&'a str> {
        self.0.map_or(Ok(default), text)
    }
}
