//! Storage for values that are made during an expansion, and must stay borrowed until its end.

use std::cell::OnceCell;

use crate::value::Value;

/// A list that grows at its end through shared references.
#[derive(Default)]
pub(in crate::resolve) struct ValueArena(OnceCell<Box<(Value, ValueArena)>>);

impl ValueArena {
    /// Puts `value` at `end`, which must be the end of its list, and moves `end` on.
    pub(in crate::resolve) fn add<'a>(end: &mut &'a ValueArena, value: Value) -> &'a Value {
        let (value, next) = &**end.0.get_or_init(|| Box::new((value, ValueArena::default())));
        *end = next;
        value
    }
}

/// The list is freed in a loop, as recursion over a long one would overflow the stack.
impl Drop for ValueArena {
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut link) = next {
            next = link.1.0.take();
        }
    }
}
