//! What each file did to one path, read from the writes of the trace.

use std::sync::Arc;

use foldhash::HashSet;

use super::lookup::{Reach, reach_all};
use super::write::{Write, Writer};
use crate::value;

use super::{Explainer, HistoryAction, HistoryEntry};
use crate::error::Origin;
use crate::resolve::Action;
use crate::value::{Key, Kind, Mode, Value};

#[derive(Default)]
struct History {
    entries: Vec<HistoryEntry>,
    /// For a list, the entry that brought each item.
    items: Vec<HistoryEntry>,
    /// Whether a merge waited for a reference, or took items out. An index then no longer says which
    /// write an item came from.
    is_shifted: bool,
}

impl History {
    fn has_value(&self) -> bool {
        self.entries.last().is_some_and(|last| last.value.is_some())
    }
}

impl Explainer {
    /// The entries for a path, and for the items that a list there has in the end.
    pub(super) fn history(&self, path: &[String]) -> (Vec<HistoryEntry>, Vec<HistoryEntry>) {
        let is_list = |depth: &usize| {
            value::path::get(&self.resolved.pillar, &path[..*depth])
                .is_some_and(|it| it.as_list().is_some())
        };
        if let Some(depth) = (0..path.len()).find(is_list)
            && let Some(items) = self.shifted_items(&path[..depth])
        {
            let item = path[depth].parse().ok().and_then(|index: usize| items.get(index));
            let entry = item.and_then(|item| {
                let whole = item.value.as_ref()?;
                let value = value::path::get(whole, &path[depth + 1..]).unwrap_or(whole);
                Some(HistoryEntry {
                    origin: value.origin,
                    value: Some(value.clone()),
                    ..item.clone()
                })
            });
            return (Vec::from_iter(entry), Vec::new());
        }
        let History { entries, items, .. } = self.replay(path);
        (entries, items)
    }

    /// The entries of a list's items, if their indices do not tell which writes brought them.
    fn shifted_items(&self, list: &[String]) -> Option<Arc<[HistoryEntry]>> {
        let find = || {
            let History { items, is_shifted, .. } = self.replay(list);
            is_shifted.then(|| items.into())
        };
        self.shifted_lists.borrow_mut().entry(list.to_vec()).or_insert_with(find).clone()
    }

    fn replay(&self, path: &[String]) -> History {
        let mut history = History::default();
        // A `^` directly under `pillars` does not reach `__saltclass__`.
        let is_own = path.first().is_some_and(|step| step == self.keys().own);
        let writes = self.trace.writes_concerning(path);
        for write in writes.filter(|write| !(is_own && write.path.is_empty())) {
            self.add_write(&mut history, write, path);
        }
        let ends_in_list = history.entries.last().and_then(|last| last.value.as_ref()?.as_list());
        if ends_in_list.is_none() && !history.is_shifted {
            history.items.clear();
        }
        history
    }

    fn layer_of(&self, write: &Write) -> usize {
        let layers = &self.resolved.layers;
        match write.writer {
            Writer::Prelude => 0,
            Writer::Class(position) => layers.order[position],
            Writer::Sls(index) => index + layers.sls.as_ref().map_or(0, |sls| sls.offset),
        }
    }

    /// The classes merge among themselves first. This tells what the first of them to write a path
    /// did to the SLS layer's value, which is all that `last` has.
    fn over_sls_layer(
        &self,
        entry: HistoryEntry,
        last: &HistoryEntry,
        path: &[String],
    ) -> Option<HistoryEntry> {
        let is_sls = |entry: &HistoryEntry| {
            entry.layer.is_some_and(|it| self.layer(it).document.sls.is_some())
        };
        if is_sls(&entry) || !is_sls(last) || last.value.is_none() {
            return Some(entry);
        }
        let action = match (entry.value.as_ref().map(|it| &it.kind), &last.value.as_ref()?.kind) {
            (None, _) => {
                return value::path::get(&self.resolved.pillar, path).is_none().then_some(entry);
            }
            (Some(Kind::Map(_)), Kind::Map(_)) => Action::Merge,
            (Some(Kind::List(_)), Kind::List(_))
                if self.resolved.inputs.tree.settings.pillar_merge_lists =>
            {
                Action::Append
            }
            _ => Action::Override,
        };
        let is_reference = entry.value.as_ref().is_some_and(Value::has_references);
        Some(HistoryEntry {
            action: HistoryAction::Merge(action),
            above: entry.above.filter(|_| is_reference),
            ..entry
        })
    }

    /// Adds an entry for a write at or above `path`, if the write affects that path.
    fn add_write(&self, history: &mut History, write: &Write, path: &[String]) -> Option<()> {
        let layer = self.layer_of(write);
        let mut rest = path[write.path.len()..].to_vec();
        let action = match write.action {
            action if rest.is_empty() => action,
            Action::Merge => return None,
            Action::Append => {
                rest[0] =
                    rest[0].parse::<usize>().ok()?.checked_sub(write.earlier_items)?.to_string();
                Action::Append
            }
            action @ (Action::Defer | Action::Remove | Action::Ignore) => action,
            _ if history.has_value() => Action::Replace,
            _ => Action::Set,
        };
        let written = match action {
            Action::Remove => &Value::deferred(Mode::Remove, write.value.clone()),
            _ => &write.value,
        };
        let above = |depth: usize, value: &Value| {
            Some((path[..write.path.len() + depth].to_vec(), value.clone()))
        };
        let mut hits = reach_all(written, &rest);
        if hits.is_empty() && action == Action::Replace {
            hits.push((Mode::Replace, Reach::Nothing(0, written)));
        }
        for (index, (mode, reach)) in hits.into_iter().enumerate() {
            let is_late = action == Action::Defer || index > 0;
            let (value, above, known) = match reach {
                Reach::Found(value) if mode == Mode::Remove => {
                    history.remove(layer, value);
                    continue;
                }
                Reach::Found(value) => {
                    let replaces = action == Action::Replace && !rest.is_empty() && !is_late;
                    (value, above(0, written).filter(|_| replaces), self.target(value, &[]))
                }
                Reach::Reference(depth, value) => match self.target(value, &rest[depth..]) {
                    Some(None) if is_late || !history.has_value() => continue,
                    known => (value, above(depth, value), known),
                },
                Reach::Nothing(depth, value) => {
                    let (depth, value) = if is_late { (depth, value) } else { (0, written) };
                    if history.has_value() {
                        let entry =
                            HistoryEntry::new(HistoryAction::Merge(Action::Replace), layer, value);
                        let reused_at = self.reuse(layer, path, entry.origin);
                        let entry = HistoryEntry {
                            value: None,
                            above: above(depth, value),
                            reused_at,
                            ..entry
                        };
                        self.push(history, entry, &[], path);
                    }
                    continue;
                }
            };
            let known = known.flatten().unwrap_or(value);
            let action = match &known.kind {
                _ if !is_late || action == Action::Ignore => action,
                _ if !history.has_value() => Action::Set,
                _ if mode == Mode::Replace => Action::Replace,
                Kind::Map(map) if map.replaces() => Action::Replace,
                Kind::List(items) if items.replaces() => Action::Replace,
                Kind::Map(_) => Action::Merge,
                Kind::List(_) => Action::Append,
                _ => Action::Override,
            };
            history.is_shifted |= is_late;
            let reused_at = self.reuse(layer, path, value.origin);
            let entry = HistoryEntry {
                above,
                reused_at,
                ..HistoryEntry::new(HistoryAction::Merge(action), layer, value)
            };
            self.push(history, entry, known.as_list().unwrap_or_default(), path);
        }
        Some(())
    }

    /// Adds an entry, and the items that it brings.
    fn push(&self, history: &mut History, entry: HistoryEntry, items: &[Value], path: &[String]) {
        let entry = match history.entries.last() {
            Some(last) => self.over_sls_layer(entry, last, path),
            None => Some(entry),
        };
        let Some(entry @ HistoryEntry { action, layer: Some(layer), .. }) = entry else { return };
        if action != HistoryAction::Merge(Action::Ignore) {
            if action != HistoryAction::Merge(Action::Append) {
                history.items.clear();
            }
            history.items.extend(items.iter().map(|item| HistoryEntry::new(action, layer, item)));
        }
        history.entries.push(entry);
    }

    /// For a whole reference that was followed, the final value at `rest` below its target.
    pub(super) fn target(&self, value: &Value, rest: &[String]) -> Option<Option<&Value>> {
        let Kind::Unexpanded(text) = &value.kind else { return None };
        let route = self.trace.route(text.whole()?).filter(|route| route.is_found)?;
        Some(value::path::get(&self.resolved.pillar, &[&route.steps, rest].concat()))
    }

    /// Finds where an anchored value is reused. A key on the path that stands on a later line than
    /// the value must have got it from an anchor.
    fn reuse(&self, layer: usize, path: &[String], written: Origin) -> Option<Origin> {
        let mut here = self.layer(layer).document.pillars.as_ref()?;
        let keys = path.iter().map_while(|step| {
            here.as_map()?;
            here = value::path::child(here, step)?;
            Some(here.origin)
        });
        keys.filter(|key| key.file == written.file && key.line > written.line).last()
    }
}

impl History {
    /// Records a `!remove`. `removed` has the keys or items that it takes out of the value at the
    /// path, or is null if it takes out that value itself.
    fn remove(&mut self, layer: usize, removed: &Value) {
        let entry = HistoryEntry::new(HistoryAction::Merge(Action::Remove), layer, removed);
        let value = match &removed.kind {
            Kind::Map(keys) => Some(keys.iter().map(|(key, _)| key.clone()).collect()),
            Kind::List(_) => Some(removed.clone()),
            _ => None,
        };
        if !self.has_value() {
            return;
        }
        let removed = HashSet::from_iter(removed.children().iter().cloned().map(Key));
        let stays =
            |item: &HistoryEntry| item.value.clone().is_some_and(|it| !removed.contains(&Key(it)));
        self.items.retain(|item| value.is_some() && stays(item));
        self.is_shifted = true;
        self.entries.push(HistoryEntry { value, ..entry });
    }
}
