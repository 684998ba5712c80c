//! Converts values to and from Python objects.

use foldhash::HashMap;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PySet, PyString,
    PyTuple,
};
use saltclass::embed;
use saltclass::{Map, Value, View};

/// Deeper data contains itself, or comes from a minion that means harm.
const DEEPEST: usize = 200;

/// Converts a value. Lists and dicts are always new, since Salt merges into what it is given.
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    Converter::new(py).value(value)
}

pub fn to_dict<'py>(py: Python<'py>, map: &Map) -> PyResult<Bound<'py, PyDict>> {
    Converter::new(py).dict(map)
}

struct Converter<'a, 'py> {
    py: Python<'py>,
    /// Keys repeat, and a string that is used again need be neither decoded nor hashed.
    keys: HashMap<&'a str, Bound<'py, PyString>>,
    /// The values for the holes that are left in the pattern at hand.
    fills: std::slice::Iter<'a, Value>,
}

impl<'a, 'py> Converter<'a, 'py> {
    fn new(py: Python<'py>) -> Self {
        Converter { py, keys: HashMap::default(), fills: [].iter() }
    }

    fn value(&mut self, value: &'a Value) -> PyResult<Bound<'py, PyAny>> {
        let (py, fill) = (self.py, embed::is_hole(value).then(|| self.fills.next()).flatten());
        match fill.unwrap_or(value).view() {
            View::Str(text) => text.into_bound_py_any(py),
            View::Null => Ok(py.None().into_bound(py)),
            View::Bool(value) => value.into_bound_py_any(py),
            View::Int(value) => value.into_bound_py_any(py),
            View::BigInt(digits) => py.get_type::<PyInt>().call1((digits,)),
            View::Float(value) => value.into_bound_py_any(py),
            View::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            View::List(items) => {
                let items: Vec<_> =
                    items.iter().map(|item| self.value(item)).collect::<PyResult<_>>()?;
                Ok(PyList::new(py, items)?.into_any())
            }
            View::Map(map) => Ok(self.dict(map)?.into_any()),
            _ => Err(PyValueError::new_err("a value of a kind that this package does not know")),
        }
    }

    fn dict(&mut self, map: &'a Map) -> PyResult<Bound<'py, PyDict>> {
        if let Some((pattern, fills)) = embed::pattern_and_fills(map) {
            let outer = std::mem::replace(&mut self.fills, fills.iter());
            let dict = self.dict(pattern);
            self.fills = outer;
            return dict;
        }
        let (py, dict) = (self.py, PyDict::new(self.py));
        for (key, value) in map.iter() {
            let value = self.value(value)?;
            match key.as_str() {
                Some(name) => {
                    let key = self.keys.entry(name).or_insert_with(|| PyString::new(py, name));
                    dict.set_item(&*key, value)?;
                }
                None => dict.set_item(self.value(key)?, value)?,
            }
        }
        Ok(dict)
    }
}

pub fn to_map(object: &Bound<'_, PyAny>) -> PyResult<Map> {
    to_value(object)?.as_map().cloned().ok_or_else(|| PyValueError::new_err("expected a mapping"))
}

pub fn to_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    convert(object, 0)
}

pub fn to_key(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    to_value(object).map(embed::key)
}

pub fn check_depth(depth: usize) -> PyResult<()> {
    if depth > DEEPEST {
        return Err(PyValueError::new_err(format!(
            "data is nested more than {DEEPEST} levels deep"
        )));
    }
    Ok(())
}

pub fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PySet>()
        || object.is_instance_of::<PyFrozenSet>()
}

fn convert(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    check_depth(depth)?;
    Ok(if let Ok(text) = object.cast::<PyString>() {
        (&*text.to_string_lossy()).into()
    } else if object.is_none() {
        Value::default()
    } else if let Ok(value) = object.cast::<PyBool>() {
        value.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        match object.extract::<i64>() {
            Ok(value) => value.into(),
            Err(_) => embed::integer(object.str()?.to_str()?),
        }
    } else if let Ok(value) = object.cast::<PyFloat>() {
        value.value().into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else if is_sequence(object) {
        object.try_iter()?.map(|item| convert(&item?, depth + 1)).collect::<PyResult<_>>()?
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        let entry = |item: Bound<'_, PyAny>| {
            let key = embed::key(convert(&item.get_item(0)?, depth + 1)?);
            Ok((key, convert(&item.get_item(1)?, depth + 1)?))
        };
        embed::map(mapping.items()?.iter().map(entry).collect::<PyResult<_>>()?).into()
    } else {
        // Anything else, such as a date, becomes text, so that a template can at least print it as
        // Python would.
        (&*object.str()?.to_string_lossy()).into()
    })
}
