//! How Salt merges ext_pillars and options, which is not how classes merge: `^` is data, and lists
//! replace.

use foldhash::HashSet;

use super::{Key, Kind, Value};

impl Value {
    /// Merges `later` over this value. Maps merge key by key. With `appends_lists`, a list gains
    /// the items that it does not hold yet. In all other cases `later` wins.
    pub(crate) fn overlay(&mut self, later: &Value, appends_lists: bool) {
        match (&mut self.kind, &later.kind) {
            (Kind::Map(merged), Kind::Map(map)) => {
                for (key, value) in map.entries() {
                    match merged.position(key) {
                        Some(index) => {
                            merged.update(index, |old| old.overlay(value, appends_lists))
                        }
                        None => merged.push(key.clone(), value.clone()),
                    }
                }
            }
            (Kind::List(merged), Kind::List(items)) if appends_lists => {
                // The items are wrapped as keys, since those compare as Python's values do.
                let held: HashSet<Key> = merged.iter().cloned().map(Key).collect();
                let new = items.iter().filter(|item| !held.contains(&Key((*item).clone())));
                merged.extend(&new.cloned().collect::<Vec<_>>());
            }
            _ => *self = later.clone(),
        }
    }
}
