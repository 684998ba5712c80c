//! Explains what is under `__saltclass__`: states, classes and the environment.

use std::path::Path;

use foldhash::HashMap;

use super::history::Scope;
use super::write::Steps;
use super::{Explainer, HistoryAction, HistoryEntry, Provenance};
use crate::error::{Code, Error, Result, did_you_mean, quoted};
use crate::resolve::Action;
use crate::tree::class_name;
use crate::value::Value;

impl Explainer {
    /// The node's `states` or `classes`.
    pub(crate) fn own_names(&self, list: &str) -> impl Iterator<Item = &str> {
        let names = self.resolved.own.child(list);
        names.into_iter().flat_map(Value::children).filter_map(Value::as_str)
    }

    /// Why the node has a state, or no longer has it.
    pub(crate) fn state(&self, name: &str) -> Result<Provenance> {
        self.member("states", "state", name, self.state_history(name))
    }

    /// Each file that names a class. The first of them decides its place in the order.
    pub(crate) fn class(&self, typed: &str) -> Result<Provenance> {
        let name = class_name(typed, Path::new(""))?;
        self.member("classes", "class", &name, self.class_history(&name))
    }

    /// Explains a path such as `__saltclass__:states:nginx` or `__saltclass__:classes:base`.
    pub(super) fn own_member(&self, typed: &str) -> Option<Result<Provenance>> {
        match typed.strip_prefix(self.keys().own)?.strip_prefix(':')?.split_once(':')? {
            (_, name) if name.parse::<usize>().is_ok() => None,
            (list, name) if list == self.keys().states => Some(self.state(name)),
            ("classes", name) => Some(self.class(name)),
            _ => None,
        }
    }

    fn member(
        &self,
        list: &str,
        noun: &str,
        name: &str,
        history: Vec<HistoryEntry>,
    ) -> Result<Provenance> {
        let own = self.keys().own;
        let key = if list == "states" { self.keys().states } else { list };
        if history.is_empty() {
            let id = &self.layer(0).name;
            let message = format!("no file of {} names the {noun} {}", quoted(id), quoted(name));
            let hint = did_you_mean(name, self.own_names(list))
                .unwrap_or_else(|| format!("to see its {key}, explain `{own}:{key}`"));
            return Err(Error::new(Code::UnknownKey, message).with_hint(hint));
        }
        let value = self.own_names(list).any(|known| known == name).then(|| name.into());
        let path = [own, key, name].map(str::to_owned).into();
        Ok(Provenance { path, value, history, items: Vec::new() })
    }

    pub(super) fn own_provenance(&self, path: Steps, value: Option<Value>) -> Provenance {
        let name = value.as_ref().and_then(Value::as_str).unwrap_or_default();
        let steps: Vec<&str> = path[1..].iter().map(String::as_str).collect();
        let (history, items) = match steps[..] {
            [list] if list == self.keys().states => {
                (self.state_entries().collect(), self.entries_that_brought_states())
            }
            ["classes"] => {
                let items =
                    self.entries_that_brought_classes(value.as_ref().map_or(&[], Value::children));
                (items.clone(), items)
            }
            [list, _] if list == self.keys().states => (self.state_history(name), Vec::new()),
            ["classes", _] => (self.class_history(name), Vec::new()),
            ["environment"] => self.history(&path, Scope::All),
            _ => {
                let by_node =
                    |value| HistoryEntry::new(HistoryAction::Merge(Action::Set), 0, value);
                (value.iter().map(by_node).collect(), Vec::new())
            }
        };
        Provenance { path, value, history, items }
    }

    fn state_entries(&self) -> impl Iterator<Item = HistoryEntry> {
        self.trace.states.iter().map(|(position, action, state)| {
            HistoryEntry::new(
                HistoryAction::Merge(*action),
                self.resolved.layers.order[*position],
                state,
            )
        })
    }

    /// For each state that the node has, the entry that added it, and is no repeat.
    fn entries_that_brought_states(&self) -> Vec<HistoryEntry> {
        let mut held = HashMap::default();
        for (entry, (.., state)) in self.state_entries().zip(&self.trace.states) {
            let typed = state.as_str().unwrap_or_default();
            match entry.action {
                HistoryAction::Merge(Action::Append) => _ = held.entry(typed).or_insert(entry),
                HistoryAction::Merge(Action::Remove) => {
                    _ = held.remove(typed.strip_prefix('~').unwrap_or(typed))
                }
                _ => held = HashMap::default(),
            }
        }
        self.own_names("states").filter_map(|name| held.remove(name)).collect()
    }

    /// For each class, the entry that named it first.
    fn entries_that_brought_classes(&self, classes: &[Value]) -> Vec<HistoryEntry> {
        let mut first = HashMap::default();
        for (from, to, origin) in &self.resolved.layers.includes {
            first.entry(&*self.layer(*to).name).or_insert((HistoryAction::Include, *from, *origin));
        }
        for (from, name, origin) in &self.trace.missing {
            first.entry(name).or_insert((HistoryAction::Miss, *from, *origin));
        }
        let entry = |class: &Value| {
            let (action, from, origin) = *first.get(class.as_str()?)?;
            Some(HistoryEntry::new(action, from, &class.clone().at(origin)))
        };
        classes.iter().filter_map(entry).collect()
    }

    fn state_history(&self, name: &str) -> Vec<HistoryEntry> {
        let mut is_held = false;
        let relevant = |entry: HistoryEntry| {
            let typed = entry.value.as_ref()?.as_str()?;
            let (action, stays) = match entry.action {
                HistoryAction::Merge(Action::Append) if typed == name && is_held => {
                    (HistoryAction::Repeat, true)
                }
                HistoryAction::Merge(Action::Append) if typed == name => (entry.action, true),
                HistoryAction::Merge(Action::Remove) if typed.strip_prefix('~') == Some(name) => {
                    (entry.action, false)
                }
                HistoryAction::Merge(Action::Replace) if is_held => (entry.action, false),
                _ => return None,
            };
            is_held = stays;
            Some(HistoryEntry { action, ..entry })
        };
        self.state_entries().filter_map(relevant).collect()
    }

    fn class_history(&self, name: &str) -> Vec<HistoryEntry> {
        let includes = self.resolved.layers.includes.iter();
        let includes = includes.filter(|(_, to, _)| self.layer(*to).name == name);
        let present = includes.enumerate().map(|(count, (from, _, origin))| {
            (
                if count == 0 { HistoryAction::Include } else { HistoryAction::Repeat },
                *from,
                *origin,
            )
        });
        let missing = self.trace.missing.iter().filter(|(_, missing, _)| missing == name);
        let missing = missing.map(|(from, _, origin)| (HistoryAction::Miss, *from, *origin));
        let entry =
            |(action, from, origin)| HistoryEntry::new(action, from, &Value::from(name).at(origin));
        present.chain(missing).map(entry).collect()
    }
}
