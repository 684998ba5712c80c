//! Where two pillars differ.
//!
//! Secrets are compared as they are sealed, and redacted before a difference leaves this file.

use foldhash::{HashMap, HashSet};

use crate::error::{FileId, Origin};
use crate::report::fully_redacted;
use crate::value::path::steps;
use crate::value::{Key, Map, Value};

/// A path at which one node differs. It is the topmost one that is not a map on both sides.
pub(crate) struct Difference {
    pub path: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
    /// The items that came and went, if both sides are lists.
    pub items: Option<ItemChanges>,
    /// Whether the two sides differ in their secrets alone.
    pub is_secret: bool,
    /// The lines of the items that moved, if a list has changed its order and nothing else.
    moved: Vec<Origin>,
}

/// The items that a list has gained and lost. Both are empty if only the order has changed.
#[derive(PartialEq)]
pub(crate) struct ItemChanges {
    pub added: Vec<Value>,
    pub removed: Vec<Value>,
}

/// A line that a difference comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Source {
    pub origin: Origin,
    /// Whether the line is in the old tree.
    pub is_old: bool,
}

/// Compares two pillars, leaving out the paths in `ignored`, which are given as typed.
pub(super) fn differences(old: &Value, new: &Value, ignored: &[String]) -> Vec<Difference> {
    let [old, new] = [old, new].map(|pillar| {
        ignored.iter().fold(pillar.clone(), |rest, path| without(&rest, &steps(pillar, path)))
    });
    let mut found = Vec::new();
    compare(&old, &new, &mut Vec::new(), &mut found);
    found
}

/// Removes a path from a value. A map on the way that is left empty goes too, as the other side may
/// not have it at all.
fn without(value: &Value, path: &[String]) -> Value {
    let (Some(map), [step, rest @ ..]) = (value.as_map(), path) else { return value.clone() };
    let kept = map.entries().filter_map(|(key, child)| {
        if key.0.to_step() != *step {
            return Some((key.clone(), child.clone()));
        }
        let child = without(child, rest);
        let is_gone = rest.is_empty() || child.as_map().is_some_and(Map::is_empty);
        (!is_gone).then(|| (key.clone(), child))
    });
    Value::from(Map::from_entries(kept)).at(value.origin)
}

fn compare<'a>(
    old: &'a Value,
    new: &'a Value,
    path: &mut Vec<&'a Key>,
    found: &mut Vec<Difference>,
) {
    let (Some(old_map), Some(new_map)) = (old.as_map(), new.as_map()) else {
        if old != new {
            found.push(Difference::new(path, Some(old), Some(new)));
        }
        return;
    };
    let mut kept = 0;
    let mut in_step = old_map.entries();
    for (key, value) in new_map.entries() {
        // Nearly always the keys are in the same order, and need no hashing.
        let earlier = match in_step.next() {
            Some((old_key, earlier)) if old_key == key => Some(earlier),
            _ => old_map.get_key(key),
        };
        path.push(key);
        match earlier {
            Some(earlier) => {
                kept += 1;
                compare(earlier, value, path, found);
            }
            None => found.push(Difference::new(path, None, Some(value))),
        }
        path.pop();
    }
    if kept < old_map.len() {
        for (key, value) in old_map.entries().filter(|(key, _)| new_map.position(key).is_none()) {
            found.push(Difference::new(&[path, &[key][..]].concat(), Some(value), None));
        }
    }
}

impl Difference {
    fn new(path: &[&Key], old: Option<&Value>, new: Option<&Value>) -> Difference {
        let steps: Vec<_> = path.iter().map(|key| key.0.to_step()).collect();
        let lists = old.and_then(Value::as_list).zip(new.and_then(Value::as_list));
        let items = lists
            .map(|(old, new)| ItemChanges { added: surplus(new, old), removed: surplus(old, new) });
        let is_reordered = items.as_ref().is_some_and(|it| it.added.len() + it.removed.len() == 0);
        let moved = lists.filter(|_| is_reordered).map_or(Vec::new(), |(old, new)| moves(old, new));
        let (old, new) = (old.map(fully_redacted), new.map(fully_redacted));
        Difference { path: steps.join(":"), is_secret: old == new, old, new, items, moved }
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        let at = |is_old| move |value: &Value| Source { origin: value.origin, is_old };
        let (new, old): (Vec<_>, Vec<_>) = match &self.items {
            _ if !self.moved.is_empty() => (
                self.moved.iter().map(|&origin| Source { origin, is_old: false }).collect(),
                vec![],
            ),
            Some(ItemChanges { added, removed }) => {
                (added.iter().map(at(false)).collect(), removed.iter().map(at(true)).collect())
            }
            None => {
                (self.new.iter().map(at(false)).collect(), self.old.iter().map(at(true)).collect())
            }
        };
        // If both lines are in one file, the new one is enough.
        let new_files = HashSet::from_iter(new.iter().map(|new| new.origin.file));
        let is_elsewhere = |old: &Source| !new_files.contains(&old.origin.file);
        let sources = new.iter().copied().chain(old.into_iter().filter(is_elsewhere));
        sources.filter(|source| source.origin.is_known()).collect()
    }
}

/// Where a list's new order comes from: in each file, the first item that is out of its old order.
fn moves(old: &[Value], new: &[Value]) -> Vec<Origin> {
    let mut by_file: HashMap<FileId, Vec<&Value>> = HashMap::default();
    old.iter().rev().for_each(|item| by_file.entry(item.origin.file).or_default().push(item));
    let (mut moved, mut files) = (Vec::new(), HashSet::default());
    for item in new {
        let file = item.origin.file;
        let expected = by_file.get_mut(&file).and_then(Vec::pop);
        if expected != Some(item) && files.insert(file) {
            moved.push(item.origin);
        }
    }
    if moved.is_empty() {
        // The files themselves have changed places.
        moved.extend(old.iter().zip(new).find(|(old, new)| old != new).map(|(_, new)| new.origin));
    }
    moved
}

/// The items of `list` that `other` does not have, or has less often.
fn surplus(list: &[Value], other: &[Value]) -> Vec<Value> {
    let mut unmatched: HashMap<u64, Vec<&Value>> = HashMap::default();
    other.iter().for_each(|item| unmatched.entry(fingerprint(item)).or_default().push(item));
    let is_surplus = |item: &&Value| {
        let Some(alike) = unmatched.get_mut(&fingerprint(item)) else { return true };
        alike.iter().position(|it| it == item).map(|index| alike.swap_remove(index)).is_none()
    };
    list.iter().filter(is_surplus).map(fully_redacted).collect()
}

/// Hashes a value so that equal values hash alike. It is for tables in memory only.
pub(super) fn fingerprint(value: &Value) -> u64 {
    Key(value.clone()).fingerprint()
}
