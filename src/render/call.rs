//! A call of one of Salt's functions, as it crosses into Python and back.
//!
//! Python passes lists and dicts by reference, and functions such as `slsutil.update` rely on that.
//! So each one that the arguments hold crosses once, under a number, and comes back as the function
//! left it.

use crate::value::Value;

/// A Python object.
#[derive(Clone)]
pub enum Object {
    /// Anything without items.
    Scalar(Value),
    /// A list or tuple.
    List(Vec<Object>),
    /// A dict.
    Dict(Vec<(Value, Object)>),
    /// The very list or dict at this index of [`Call::shared`].
    Shared(usize),
}

/// The arguments of a call.
#[derive(Default)]
pub struct Call {
    /// The positional arguments.
    pub args: Vec<Object>,
    /// The named arguments.
    pub kwargs: Vec<(String, Object)>,
    /// Each list and dict of the template's that the arguments lead to.
    pub shared: Vec<Object>,
}

/// The result of a call, and its changes to the arguments.
pub struct Answer {
    /// The function's result.
    pub result: Object,
    /// [`Call::shared`] after the call, in the same order.
    pub shared: Vec<Object>,
}

impl Object {
    /// Unlike `==`, this tells `1` from `true`, and minds the order of keys.
    pub(crate) fn is_identical(&self, other: &Object) -> bool {
        match (self, other) {
            (Object::Scalar(a), Object::Scalar(b)) => a.is_identical(b),
            (Object::Shared(a), Object::Shared(b)) => a == b,
            (Object::List(a), Object::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_identical(b))
            }
            (Object::Dict(a), Object::Dict(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|(a, b)| a.0.is_identical(&b.0) && a.1.is_identical(&b.1))
            }
            _ => false,
        }
    }
}
