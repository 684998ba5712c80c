//! What each file did to one path, read from the writes of the trace.

use std::rc::Rc;

use foldhash::HashSet;

use super::lookup::{Reach, reach_all};
use super::trace::Trace;
use super::write::{Steps, Write, Writer};
use super::{Explainer, HistoryAction, HistoryEntry};
use crate::error::Origin;
use crate::resolve::Action;
use crate::value::{self, Key, Kind, Mode, Value};

/// Which of a node's files a history is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    All,
    Sls,
    /// The node and its classes, which is all that a reference can reach.
    Classes,
}

/// One item of a list.
pub(super) struct Item {
    pub entry: HistoryEntry,
    /// If a reference brought it, that reference and the steps from its target to the item.
    pub via: Option<(Value, Steps)>,
    /// The index of the list's entry that has it.
    brought_by: usize,
}

#[derive(Default)]
struct History {
    entries: Vec<HistoryEntry>,
    /// For a list, its items.
    items: Vec<Item>,
    /// Whether a merge waited for a reference, or took items out. An index then no longer says which
    /// write an item came from.
    is_shifted: bool,
}

impl Explainer {
    /// The entries for a path, and for the items that a list there has in the end.
    pub(super) fn history(
        &self,
        path: &[String],
        scope: Scope,
    ) -> (Vec<HistoryEntry>, Vec<HistoryEntry>) {
        if let Some((item, rest)) = self.shifted_item(path, scope) {
            let entry = item.and_then(|item| {
                let whole = item.entry.value.as_ref()?;
                let value = value::path::get(whole, rest).unwrap_or(whole);
                let (origin, value) = (value.origin, Some(value.clone()));
                Some(HistoryEntry { origin, value, ..item.entry.clone() })
            });
            return (Vec::from_iter(entry), Vec::new());
        }
        let History { entries, mut items, is_shifted } = self.replay(path, scope);
        // The items of a list that is one reference are told with its target.
        if !is_shifted && entries.last().and_then(|last| last.value.as_ref()?.as_list()).is_none() {
            items.clear();
        }
        (entries, items.into_iter().map(|item| item.entry).collect())
    }

    /// The final data of the files in `scope`.
    pub(super) fn pillar_of(&self, scope: Scope) -> &Value {
        match (scope, &self.resolved.layers.sls) {
            (Scope::Sls, Some(sls)) => &sls.pillar,
            (Scope::Classes, Some(_)) => &self.trace.expanded,
            _ => &self.resolved.pillar,
        }
    }

    /// If a path leads into a list whose indices do not tell which writes brought its items, the
    /// item and the rest of the path.
    pub(super) fn shifted_item<'a>(
        &self,
        path: &'a [String],
        scope: Scope,
    ) -> Option<(Option<Rc<Item>>, &'a [String])> {
        let depth = (0..path.len()).find(|depth| self.list_at(&path[..*depth], scope).is_some())?;
        let find = || {
            let History { items, is_shifted, .. } = self.replay(&path[..depth], scope);
            is_shifted.then(|| items.into_iter().map(Rc::new).collect())
        };
        let mut lists = self.shifted_lists.borrow_mut();
        let items = lists.entry((path[..depth].to_vec(), scope)).or_insert_with(find).as_ref()?;
        let item = path[depth].parse().ok().and_then(|index: usize| items.get(index));
        Some((item.cloned(), &path[depth + 1..]))
    }

    fn list_at(&self, path: &[String], scope: Scope) -> Option<&[Value]> {
        value::path::get(self.pillar_of(scope), path)?.as_list()
    }

    fn replay(&self, path: &[String], scope: Scope) -> History {
        let has_both_layers = self.resolved.layers.sls.as_ref().is_some_and(|sls| !sls.is_alone);
        let has = |scope| value::path::get(self.pillar_of(scope), path).is_some();
        if scope == Scope::All && has_both_layers && has(Scope::All) {
            let beneath = self.replay(path, Scope::Sls);
            // What the classes wrote and took back again never met the SLS layer.
            return if has(Scope::Classes) { self.classes_over(beneath, path) } else { beneath };
        }
        let mut history = History::default();
        // A `^` directly under `pillars` does not reach `__saltclass__`.
        let is_own = path.first().is_some_and(|step| step == self.keys().own);
        let counts = |write: &&Write| {
            let is_sls = matches!(write.writer, Writer::Sls(_));
            !(is_own && write.path.is_empty())
                && (scope == Scope::All || is_sls == (scope == Scope::Sls))
        };
        for write in self.trace.writes_concerning(path).filter(counts) {
            self.add_write(&mut history, write, path);
        }
        if let Some(list) = self.list_at(path, scope) {
            history.keep_last_items(list.len());
        }
        history
    }

    /// The classes merge among themselves first, and their result then merges over the SLS layer's.
    /// So no `^` or `!remove` reaches `beneath`.
    fn classes_over(&self, mut beneath: History, path: &[String]) -> History {
        let mut own = self.replay(path, Scope::Classes);
        let [sls, classes, all] = [Scope::Sls, Scope::Classes, Scope::All]
            .map(|scope| value::path::get(self.pillar_of(scope), path));
        let (Some(sls), Some(classes), Some(all)) = (sls, classes, all) else { return own };
        let appends = self.resolved.inputs.tree.settings.pillar_merge_lists;
        let action = HistoryAction::Merge(match (&sls.kind, &classes.kind) {
            (Kind::Map(_), Kind::Map(_)) => Action::Merge,
            (Kind::List(_), Kind::List(_)) if appends => Action::Append,
            _ => Action::Override,
        });
        own.entries.iter_mut().take(1).for_each(|first| first.action = action);
        beneath.entries.append(&mut own.entries);
        if action != HistoryAction::Merge(Action::Append) {
            return History { entries: beneath.entries, ..own };
        }
        // Salt appends only the items that the list lacks.
        let mut added = all.children().iter().skip(sls.children().len()).peekable();
        for (mut item, value) in own.items.into_iter().zip(classes.children()) {
            item.entry.action = action;
            beneath.items.extend(added.next_if_eq(&value).map(|_| item));
        }
        History { is_shifted: true, ..beneath }
    }

    fn layer_of(&self, write: &Write) -> usize {
        let layers = &self.resolved.layers;
        match write.writer {
            Writer::Prelude => 0,
            Writer::Class(position) => layers.order[position],
            Writer::Sls(index) => index + layers.sls.as_ref().map_or(0, |sls| sls.offset),
        }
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
            let mut below_target: &[String] = &[];
            let (value, above, known) = match reach {
                Reach::Found(value) if mode == Mode::Remove => {
                    history.remove(layer, value, &self.trace);
                    continue;
                }
                Reach::Found(value) => {
                    let replaces = action == Action::Replace && !rest.is_empty() && !is_late;
                    (value, above(0, written).filter(|_| replaces), self.target(value, &[]))
                }
                Reach::Reference(depth, value) => match self.target(value, &rest[depth..]) {
                    Some(None) if is_late || !history.has_value() => continue,
                    known => {
                        below_target = &rest[depth..];
                        (value, above(depth, value), known)
                    }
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
                        history.push(entry, []);
                    }
                    continue;
                }
            };
            let (known, is_reference) =
                (known.flatten().unwrap_or(value), value.is_whole_reference());
            let action = match &known.kind {
                _ if !is_late || action == Action::Ignore => action,
                _ if !history.has_value() => Action::Set,
                _ if mode == Mode::Replace => Action::Replace,
                // A `^` acts where it is written, and not where a reference takes it.
                Kind::Map(map) if map.replaces() && !is_reference => Action::Replace,
                Kind::List(items) if items.replaces() && !is_reference => Action::Replace,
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
            let brought_by = history.entries.len();
            let items = known.as_list().unwrap_or_default().iter().enumerate();
            let items = items.map(|(index, item)| {
                let steps = || [below_target, &[index.to_string()]].concat();
                let via = is_reference.then(|| (value.clone(), steps()));
                Item {
                    entry: HistoryEntry::new(HistoryAction::Merge(action), layer, item),
                    via,
                    brought_by,
                }
            });
            history.push(entry, items);
        }
        Some(())
    }

    /// For a whole reference that was followed, the final value at `rest` below its target.
    pub(super) fn target(&self, value: &Value, rest: &[String]) -> Option<Option<&Value>> {
        let Kind::Unexpanded(text) = &value.kind else { return None };
        let route = self.trace.route(text.whole()?).filter(|route| route.is_found)?;
        Some(value::path::get(self.pillar_of(Scope::Classes), &[&route.steps, rest].concat()))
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
    fn has_value(&self) -> bool {
        self.entries.last().is_some_and(|last| last.value.is_some())
    }

    /// Adds an entry, and the items that it brings.
    fn push(&mut self, entry: HistoryEntry, items: impl IntoIterator<Item = Item>) {
        if entry.action != HistoryAction::Merge(Action::Ignore) {
            if entry.action != HistoryAction::Merge(Action::Append) {
                self.items.clear();
            }
            self.items.extend(items);
        }
        self.entries.push(entry);
    }

    /// A write that waited for references is first taken to append. If the list ends with fewer items
    /// than that gives, one of them took the place of all before it.
    fn keep_last_items(&mut self, count: usize) {
        let dropped = self.items.len().saturating_sub(count);
        if self.items.drain(..dropped).count() > 0
            && let Some(first) = self.items.first()
        {
            self.entries[first.brought_by].action = HistoryAction::Merge(Action::Override);
        }
    }

    /// Records a `!remove`. `removed` has the keys or items that it takes out of the value at the
    /// path, or is null if it takes out that value itself.
    fn remove(&mut self, layer: usize, removed: &Value, trace: &Trace) {
        let entry = HistoryEntry::new(HistoryAction::Merge(Action::Remove), layer, removed);
        let value = match &removed.kind {
            Kind::Map(keys) => Some(keys.iter().map(|(key, _)| key.clone()).collect()),
            Kind::List(_) => Some(removed.clone()),
            _ => None,
        };
        if !self.has_value() {
            return;
        }
        let sought = HashSet::from_iter(removed.children().iter().cloned().map(Key));
        let stays = |item: &Value| {
            !sought.contains(&Key(item.clone())) && !trace.was_removed_late(item, removed)
        };
        self.items.retain(|item| value.is_some() && item.entry.value.as_ref().is_some_and(stays));
        self.is_shifted = true;
        self.entries.push(HistoryEntry { value, ..entry });
    }
}
