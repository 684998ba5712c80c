//! Shared lists.

use std::ops::Deref;
use std::sync::Arc;

use super::{Summary, Value};

#[derive(Clone)]
pub(crate) struct List(Arc<Items>);

#[derive(Clone)]
struct Items {
    items: Vec<Value>,
    summary: Summary,
    replaces: bool,
}

impl List {
    pub(crate) fn new(items: Vec<Value>) -> Self {
        let mut summary = Summary::CONTAINER;
        items.iter().for_each(|item| summary.add_child(item.summary()));
        List(Arc::new(Items { items, summary, replaces: false }))
    }

    pub(crate) fn summary(&self) -> Summary {
        self.0.summary
    }

    pub(super) fn shared_address(&self) -> Option<usize> {
        (Arc::strong_count(&self.0) > 1).then(|| Arc::as_ptr(&self.0).addr())
    }

    /// Whether the list was written with `^` first.
    pub(crate) fn replaces(&self) -> bool {
        self.0.replaces
    }

    pub(crate) fn replacing(mut self) -> Self {
        Arc::make_mut(&mut self.0).replaces = true;
        self
    }

    pub(crate) fn extend(&mut self, more: &[Value]) {
        let list = Arc::make_mut(&mut self.0);
        more.iter().for_each(|item| list.summary.add_child(item.summary()));
        list.items.extend_from_slice(more);
    }

    pub(crate) fn map_items<'a, E>(
        &'a self,
        mut change: impl FnMut(&'a Value) -> Result<Value, E>,
    ) -> Result<List, E> {
        let mut items = Vec::with_capacity(self.len());
        for item in self.iter() {
            items.push(change(item)?);
        }
        Ok(List::new(items))
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.items
    }
}
