//! Carries a template's values to a function of Salt's, and that function's changes back.

use foldhash::HashMap;
use minijinja::Value as Jinja;

use crate::error::Result;
use crate::render::jinja::python::convert::{from_jinja, to_jinja};
use crate::render::jinja::python::{self, Args, Py, SeqKind, view};
use crate::render::jinja::run::descend;
use crate::render::jinja::taint;
use crate::render::{Answer, Call, Object};

#[derive(Default)]
pub(super) struct Arguments {
    pub call: Call,
    /// The template's own list or dict for each item of `call.shared`.
    originals: Vec<Jinja>,
    /// The index into `originals` of each container, by its address.
    indices: HashMap<usize, usize>,
}

impl Arguments {
    pub(super) fn new(args: &Args<'_>) -> Result<Arguments> {
        let mut this = Arguments::default();
        for value in args.plain.iter() {
            let object = this.export(value, 0)?;
            this.call.args.push(object);
        }
        for (name, value) in &args.named {
            let object = this.export(value, 0)?;
            this.call.kwargs.push((name.clone(), object));
        }
        Ok(this)
    }

    fn export(&mut self, value: &Jinja, depth: usize) -> Result<Object> {
        let address = match view(value) {
            Py::Dict(dict) => std::ptr::from_ref(dict).addr(),
            Py::Seq(seq) if seq.kind == SeqKind::List => std::ptr::from_ref(seq).addr(),
            Py::Seq(seq) if seq.kind != SeqKind::Generator => return self.contents(value, depth),
            _ => return from_jinja(value, depth).map(Object::Scalar),
        };
        if let Some(index) = self.indices.get(&address) {
            return Ok(Object::Shared(*index));
        }
        // The container gets its number first, since it may contain itself.
        let index = self.originals.len();
        self.indices.insert(address, index);
        self.originals.push(value.clone());
        self.call.shared.push(Object::Shared(index));
        self.call.shared[index] = self.contents(value, depth)?;
        Ok(Object::Shared(index))
    }

    fn contents(&mut self, container: &Jinja, depth: usize) -> Result<Object> {
        descend(depth, |depth| {
            let Py::Dict(dict) = view(container) else {
                let items = python::items(container)?;
                let items = items.iter().map(|item| self.export(item, depth));
                return items.collect::<Result<_>>().map(Object::List);
            };
            let entries = dict.entries()?.into_iter().map(|(key, value)| match view(&key) {
                Py::Seq(_) => Err(python::wrong_type(&key, "a key that Salt can be given")),
                _ => Ok((from_jinja(&key, depth)?, self.export(&value, depth)?)),
            });
            entries.collect::<Result<_>>().map(Object::Dict)
        })
    }

    /// Does to the template's lists and dicts what the function did to them, and gives its result.
    pub(super) fn apply(&self, args: &Args<'_>, answer: &Answer) -> Result<Jinja> {
        let states = self.originals.iter().zip(self.call.shared.iter().zip(&answer.shared));
        let changed = states.filter(|(_, (before, after))| !after.is_identical(before));
        let changes = changed.map(|(original, (_, after))| Ok((original, self.import(after, 0)?)));
        let changes = changes.collect::<Result<Vec<_>>>()?;
        taint::note_changes_by_call(args, &changes)?;
        for (original, contents) in changes {
            if let Py::Seq(list) = view(original) {
                let items = python::items(&contents)?;
                list.change(|old| *old = items);
            } else {
                let (dict, entries) =
                    (python::mapping(original)?, python::mapping(&contents)?.entries()?);
                dict.clear()?;
                entries.into_iter().try_for_each(|(key, value)| dict.insert(key, value))?;
            }
        }
        self.import(&answer.result, 0)
    }

    /// All that Salt hands to a template comes through here.
    fn import(&self, object: &Object, depth: usize) -> Result<Jinja> {
        match object {
            Object::Scalar(value) => to_jinja(value),
            Object::Shared(index) => Ok(self.originals[*index].clone()),
            Object::List(items) => descend(depth, |depth| {
                python::list(items.iter().map(|it| self.import(it, depth)).collect::<Result<_>>()?)
            }),
            Object::Dict(entries) => descend(depth, |depth| {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((to_jinja(key)?, self.import(value, depth)?)));
                python::dict(entries.collect::<Result<Vec<_>>>()?)
            }),
        }
    }
}
