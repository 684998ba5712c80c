//! All the merge rules.

use indexmap::IndexMap;

use super::document::REPLACE;
use super::recorder::{Action, Recorder};
use crate::value::{Key, Kind, Value};

/// Maps merge key by key and lists append, unless the later is marked `^`. Otherwise the later wins.
pub(crate) fn merge(earlier: &mut Value, later: &Value, recorder: &mut impl Recorder) {
    let action = match (&earlier.kind, &later.kind) {
        (_, Kind::Map(map)) if map.replaces() => Action::Replace,
        (_, Kind::List(list)) if list.replaces() => Action::Replace,
        (Kind::Map(_), Kind::Map(_)) => Action::Merge,
        (Kind::List(_), Kind::List(_)) => Action::Append,
        _ => Action::Override,
    };
    recorder.value(action, Some(earlier), later);
    match (action, &mut earlier.kind, &later.kind) {
        (Action::Merge, Kind::Map(merged), Kind::Map(map)) => {
            for (key, value) in map.entries() {
                recorder.enter(key);
                match merged.position(key) {
                    Some(index) => merged.update(index, |earlier| merge(earlier, value, recorder)),
                    None => {
                        recorder.value(Action::Set, None, value);
                        merged.push(key.clone(), value.clone());
                    }
                }
                recorder.leave();
            }
        }
        (Action::Append, Kind::List(merged), Kind::List(items)) => merged.extend(items),
        _ => *earlier = later.clone(),
    }
}

/// [`Value::overlay`], which is how Salt merges SLS files, told to a recorder.
pub(super) fn overlay(
    earlier: &mut Value,
    later: &Value,
    appends_lists: bool,
    recorder: &mut impl Recorder,
) {
    let before = earlier.clone();
    earlier.overlay(later, appends_lists);
    record_overlay(&before, later, earlier, appends_lists, recorder);
}

fn record_overlay(
    before: &Value,
    later: &Value,
    after: &Value,
    appends_lists: bool,
    recorder: &mut impl Recorder,
) {
    match (&before.kind, &later.kind, &after.kind) {
        (Kind::Map(old), Kind::Map(map), Kind::Map(new)) => {
            recorder.value(Action::Merge, Some(before), later);
            for (key, value) in map.entries() {
                recorder.enter(key);
                match old.get_key(key).zip(new.get_key(key)) {
                    Some((old, new)) => record_overlay(old, value, new, appends_lists, recorder),
                    None => recorder.value(Action::Set, None, value),
                }
                recorder.leave();
            }
        }
        (Kind::List(old), Kind::List(_), Kind::List(new)) if appends_lists => {
            let added = Value::from(new[old.len()..].to_vec()).at(later.origin);
            recorder.value(Action::Append, Some(before), &added);
        }
        _ => recorder.value(Action::Override, Some(before), later),
    }
}

/// Each state with its turn, which removing another leaves as it is.
pub(super) struct States {
    turns: IndexMap<Key, usize, foldhash::fast::RandomState>,
    next_turn: usize,
}

impl States {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        States {
            turns: IndexMap::with_capacity_and_hasher(capacity, Default::default()),
            next_turn: 0,
        }
    }

    /// States append, each once. `^` first drops all earlier ones, and `~name` drops one.
    pub(super) fn merge(&mut self, later: &[Value], recorder: &mut impl Recorder) {
        for (index, state) in later.iter().enumerate() {
            let name = state.as_str().unwrap_or_default();
            if index == 0 && name == REPLACE {
                recorder.state(Action::Replace, state);
                self.turns.clear();
            } else if let Some(name) = name.strip_prefix('~') {
                recorder.state(Action::Remove, state);
                self.turns.swap_remove(name);
            } else {
                recorder.state(Action::Append, state);
                self.turns.entry(Key(state.clone())).or_insert(self.next_turn);
                self.next_turn += 1;
            }
        }
    }

    pub(super) fn into_list(self) -> Value {
        self.turns.sorted_unstable_by(|_, a, _, b| a.cmp(b)).map(|(state, _)| state.0).collect()
    }
}
