//! The arguments of a Salt function as Python objects, and those objects again after the call.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyMapping};
use saltclass::embed::{Answer, Call, Object};

use crate::convert::{check_depth, is_sequence, to_key, to_python, to_value};

/// The Python object for each item of [`Call::shared`].
pub struct Shared<'py> {
    py: Python<'py>,
    objects: Vec<Bound<'py, PyAny>>,
    /// The index into `objects` of each object, by its address.
    indices: HashMap<usize, usize>,
}

impl<'py> Shared<'py> {
    pub fn new(py: Python<'py>, call: &Call) -> PyResult<Self> {
        // All objects are created before any is filled, since they may hold each other.
        let objects: Vec<_> = call.shared.iter().map(|object| empty(py, object)).collect();
        let addresses = objects.iter().map(|object| object.as_ptr().addr());
        let shared = Shared { py, indices: addresses.zip(0..).collect(), objects };
        for (container, contents) in shared.objects.iter().zip(&call.shared) {
            shared.fill(container, contents)?;
        }
        Ok(shared)
    }

    pub fn arguments(&self, call: &Call) -> PyResult<(Vec<Bound<'py, PyAny>>, Bound<'py, PyDict>)> {
        let kwargs = PyDict::new(self.py);
        for (name, object) in &call.kwargs {
            kwargs.set_item(name, self.write(object)?)?;
        }
        Ok((call.args.iter().map(|object| self.write(object)).collect::<PyResult<_>>()?, kwargs))
    }

    pub fn answer(&self, result: &Bound<'py, PyAny>) -> PyResult<Answer> {
        let shared = self.objects.iter().map(|object| self.read_contents(object, 0));
        Ok(Answer { result: self.read(result, 0)?, shared: shared.collect::<PyResult<_>>()? })
    }

    fn write(&self, object: &Object) -> PyResult<Bound<'py, PyAny>> {
        match object {
            Object::Scalar(value) => to_python(self.py, value),
            Object::Shared(index) => Ok(self.objects[*index].clone()),
            Object::List(_) | Object::Dict(_) => {
                let container = empty(self.py, object);
                self.fill(&container, object).map(|()| container)
            }
        }
    }

    fn fill(&self, container: &Bound<'py, PyAny>, contents: &Object) -> PyResult<()> {
        match contents {
            Object::List(items) => {
                let list = container.cast::<PyList>()?;
                items.iter().try_for_each(|item| list.append(self.write(item)?))
            }
            Object::Dict(entries) => entries.iter().try_for_each(|(key, value)| {
                container.set_item(to_python(self.py, key)?, self.write(value)?)
            }),
            Object::Scalar(_) | Object::Shared(_) => Ok(()),
        }
    }

    fn read(&self, object: &Bound<'py, PyAny>, depth: usize) -> PyResult<Object> {
        match self.indices.get(&object.as_ptr().addr()) {
            Some(index) => Ok(Object::Shared(*index)),
            None => self.read_contents(object, depth),
        }
    }

    fn read_contents(&self, object: &Bound<'py, PyAny>, depth: usize) -> PyResult<Object> {
        check_depth(depth)?;
        if is_sequence(object) {
            let items = object.try_iter()?.map(|item| self.read(&item?, depth + 1));
            items.collect::<PyResult<_>>().map(Object::List)
        } else if let Ok(mapping) = object.cast::<PyMapping>() {
            let entry = |item: Bound<'py, PyAny>| {
                Ok((to_key(&item.get_item(0)?)?, self.read(&item.get_item(1)?, depth + 1)?))
            };
            mapping.items()?.iter().map(entry).collect::<PyResult<_>>().map(Object::Dict)
        } else {
            to_value(object).map(Object::Scalar)
        }
    }
}

fn empty<'py>(py: Python<'py>, like: &Object) -> Bound<'py, PyAny> {
    match like {
        Object::Dict(_) => PyDict::new(py).into_any(),
        _ => PyList::empty(py).into_any(),
    }
}
