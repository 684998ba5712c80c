//! Finds the writes that concern a path, without a pass over all writes.
//!
//! An explanation follows any number of references, and each has a history of its own.

use foldhash::HashMap;

use super::write::{Steps, Write};
use crate::resolve::Action;
use crate::value::Kind;

/// Positions in the list of writes, each list in ascending order.
#[derive(Default)]
pub(super) struct WriteIndex {
    /// The writes that concern a path itself.
    at: HashMap<Steps, Vec<usize>>,
    /// The writes, at a path or just above it, that may concern anything below it.
    below: HashMap<Steps, Vec<usize>>,
}

impl WriteIndex {
    pub(super) fn new(writes: &[Write]) -> WriteIndex {
        let mut index = WriteIndex::default();
        for (position, write) in writes.iter().enumerate() {
            let add = |lists: &mut HashMap<Steps, Vec<usize>>, path| {
                lists.entry(path).or_default().push(position);
            };
            add(&mut index.at, write.path.clone());
            let Some(steps) = steps_reached(write) else {
                add(&mut index.below, write.path.clone());
                continue;
            };
            for step in steps {
                let path = [&write.path[..], &[step]].concat();
                add(&mut index.at, path.clone());
                add(&mut index.below, path);
            }
        }
        index
    }

    /// In the order of merging.
    pub(super) fn concerning(&self, path: &[String]) -> Vec<usize> {
        let above = (0..path.len()).filter_map(|depth| self.below.get(&path[..depth]));
        let mut found = Vec::from_iter(above.chain(self.at.get(path)).flatten().copied());
        found.sort_unstable();
        found
    }
}

/// The keys or items below its own path that a write can change. `None` stands for all of them.
fn steps_reached(write: &Write) -> Option<Vec<String>> {
    match (write.action, &write.value.kind) {
        // Each key of a merged map has a write of its own.
        (Action::Merge, _) => Some(Vec::new()),
        (Action::Append, Kind::List(items)) => {
            Some((write.earlier_items..).take(items.len()).map(|it| it.to_string()).collect())
        }
        (Action::Defer | Action::Remove, Kind::Map(map))
            if !map.replaces() && map.names().count() == map.len() =>
        {
            Some(map.names().map(str::to_owned).collect())
        }
        _ => None,
    }
}
