//! Why a node has a value, a state or a class.

mod history;
mod index;
pub(crate) mod lookup;
mod own;
mod queries;
mod trace;
pub(crate) mod uses;
mod write;

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Origin, Result, quoted};
use crate::ext_pillar::Contribution;
use crate::resolve::{Action, Context, Layer, Resolved, Subject};
use crate::tree::Keys;
use crate::value::{Kind, Part, Reference, Secret, Step, Unexpanded, Value};
use crate::{Inventory, value};
use history::{Item, Scope};
use lookup::{Reach, reach_all};
pub(crate) use queries::{ExplainedQuery, Exporter};
use trace::Trace;
use write::Steps;

/// One resolved node, ready for questions.
pub(crate) struct Explainer {
    pub resolved: Resolved,
    trace: Trace,
    /// The results of `shifted_item`, as many references may lead into one list.
    shifted_lists: RefCell<HashMap<(Steps, Scope), ShiftedItems>>,
}

/// `None` for a list whose indices have not shifted.
type ShiftedItems = Option<Vec<Rc<Item>>>;

/// The final value of one path, state or class, and how it came about.
pub(crate) struct Provenance {
    pub path: Steps,
    /// The final value, or `None` if the node does not have it in the end.
    pub value: Option<Value>,
    /// What each file did to it, oldest first.
    pub history: Vec<HistoryEntry>,
    /// For a list, the entry that brought each item.
    pub items: Vec<HistoryEntry>,
}

/// One thing that one file did.
#[derive(Clone)]
pub(crate) struct HistoryEntry {
    pub action: HistoryAction,
    pub origin: Origin,
    /// The file's index among the loaded layers, or `None` for a plugin.
    pub layer: Option<usize>,
    /// The value as written, or `None` if nothing is left at the path.
    pub value: Option<Value>,
    /// If the file wrote a whole value above the explained path, that value's path and the value.
    pub above: Option<(Steps, Value)>,
    /// Where the value is used, if it is written further up in the file, as an anchor is.
    pub reused_at: Option<Origin>,
}

/// What a file did to a value, a state or a class.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum HistoryAction {
    Merge(Action),
    Include,
    /// The file names a state or class that the node has already.
    Repeat,
    /// The file names a class that does not exist.
    Miss,
}

/// A reference that was followed.
pub(crate) struct FollowedReference {
    pub typed: String,
    /// Where it is written.
    pub origin: Origin,
    /// The provenance of its target, or `None` if it leads nowhere.
    pub provenance: Option<Provenance>,
}

impl HistoryEntry {
    fn new(action: HistoryAction, layer: usize, value: &Value) -> HistoryEntry {
        let (origin, value) = (value.origin, Some(value.clone()));
        HistoryEntry { action, origin, layer: Some(layer), value, above: None, reused_at: None }
    }
}

impl Provenance {
    /// The values that are shown when the story is told.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        self.value.iter().chain(self.history.iter().flat_map(|entry| &entry.value))
    }

    fn add(&mut self, plugin: &Contribution) {
        let (given, after) = (
            value::path::get(&plugin.data, &self.path),
            value::path::get(&plugin.pillar, &self.path),
        );
        let action = match (&self.value, given) {
            (before, None) if before.as_ref().map(Value::redacted).as_ref() == after => return,
            (None, _) => Action::Set,
            (_, None) => Action::Replace,
            (Some(before), Some(given)) => match (&before.kind, &given.kind) {
                (Kind::Map(_), Kind::Map(_)) => Action::Merge,
                (Kind::List(_), Kind::List(_)) if plugin.appends_lists => Action::Append,
                _ => Action::Override,
            },
        };
        let entry = |value: Option<&Value>| HistoryEntry {
            action: HistoryAction::Merge(action),
            origin: plugin.source.into(),
            layer: None,
            value: value.cloned(),
            above: None,
            reused_at: None,
        };
        if action != Action::Append {
            self.items.clear();
        }
        let items =
            after.and_then(Value::as_list).unwrap_or_default().iter().skip(self.items.len());
        self.items.extend(items.map(|item| entry(Some(item))));
        self.history.push(entry(given.or(after)));
        self.value = after.cloned();
    }
}

impl Explainer {
    pub(crate) fn new(
        inventory: &Inventory,
        id: &str,
        context: &Context,
        warnings: &mut Vec<Error>,
    ) -> Result<Explainer> {
        let mut trace = Trace::new(inventory.tree().dialect.keys.own);
        let mut resolved = (inventory.resolver)
            .resolve(Subject::Node(id), context, &mut trace, warnings)
            .map_err(|error| error.in_tree(&inventory.tree().root))?;
        resolved.own = resolved.own_with_sls_files();
        Ok(Explainer { resolved, trace, shifted_lists: RefCell::default() })
    }

    pub(crate) fn keys(&self) -> Keys {
        self.resolved.inputs.tree.dialect.keys
    }

    pub(crate) fn layer(&self, index: usize) -> &Layer {
        &self.resolved.layers.loaded[index]
    }

    /// Explains a path as typed, including what `plugins` did to it afterwards.
    pub(crate) fn key(&self, typed: &str, plugins: &[Contribution]) -> Result<Provenance> {
        if let Some(provenance) = self.own_member(typed) {
            return provenance;
        }
        let pillar = plugins.last().map_or(&self.resolved.pillar, |plugin| &plugin.pillar);
        let mut provenance = self.provenance(value::path::steps(pillar, typed), Scope::All);
        plugins.iter().for_each(|plugin| provenance.add(plugin));
        let is_removed = provenance
            .history
            .last()
            .is_some_and(|it| it.action == HistoryAction::Merge(Action::Remove));
        match provenance.value {
            Some(_) => Ok(provenance),
            None if is_removed => Ok(provenance),
            None => Err(self.unknown_key(&provenance, pillar)),
        }
    }

    fn unknown_key(&self, provenance: &Provenance, pillar: &Value) -> Error {
        let typed = provenance.path.join(":");
        let namesake = [("states", "state"), ("classes", "class")]
            .into_iter()
            .filter(|(list, _)| self.own_names(list).any(|name| name == typed))
            .map(|(_, flag)| format!("for the {flag} of that name, use --{flag} {typed}"))
            .reduce(|first, second| format!("{first}\n{second}"));
        let error = lookup::unknown_key(pillar, &provenance.path, namesake);
        if let [.., set, dropped] = provenance.history.as_slice()
            && let (None, Some((above, _))) = (&dropped.value, &dropped.above)
        {
            let above = if above.is_empty() { self.keys().pillars.into() } else { above.join(":") };
            let hint =
                format!("{} set it, but this replaces all of {}", set.origin, quoted(&above));
            return error.at(dropped.origin).with_hint(hint);
        }
        error
    }

    fn provenance(&self, path: Steps, scope: Scope) -> Provenance {
        let value = value::path::get(self.pillar_of(scope), &path).cloned();
        if path.first().is_some_and(|step| step == self.keys().own) {
            return self.own_provenance(path, value);
        }
        let (history, items) = self.history(&path, scope);
        Provenance { path, value, history, items }
    }

    /// Each reference that the value at `path` rests on, depth first and each target once.
    pub(crate) fn references(&self, path: &[String]) -> Vec<FollowedReference> {
        let mut followed = Vec::new();
        let mut seen = HashSet::default();
        let mut pending = self.references_at(path, Scope::All);
        while let Some((typed, origin, target)) = pending.pop() {
            if !seen.insert(target.clone().ok_or_else(|| typed.clone())) {
                continue;
            }
            pending.extend(
                target.iter().flat_map(|target| self.references_at(target, Scope::Classes)),
            );
            followed.push(FollowedReference {
                typed,
                origin,
                provenance: target.map(|path| self.provenance(path, Scope::Classes)),
            });
        }
        followed
    }

    /// Whether several values merge at a path once their references are resolved.
    pub(crate) fn is_merged_late(&self, path: &[String]) -> bool {
        self.reach_merged(path).len() > 1
    }

    /// Each unexpanded value that merges at a path, or else the reference or query on the way to it,
    /// with the number of steps that lead there.
    fn reach_merged(&self, path: &[String]) -> Vec<(usize, &Value)> {
        reach_values(&self.trace.merged, path)
    }

    /// The references at, below or on the way to a path, last first, and where each leads.
    fn references_at(&self, path: &[String], scope: Scope) -> Vec<Lead> {
        let Some((item, rest)) = self.shifted_item(path, scope) else {
            if value::path::get(self.pillar_of(Scope::Classes), path).is_none()
                && value::path::get(self.pillar_of(scope), path).is_some()
            {
                // The value is the SLS layer's, which has no references.
                return Vec::new();
            }
            return self.references_in(&self.trace.merged, path);
        };
        match item.as_ref().map(|item| (&item.via, &item.entry.value)) {
            Some((Some((via, steps)), _)) => self.references_in(via, &[steps, rest].concat()),
            Some((None, Some(written))) => self.references_in(written, rest),
            _ => Vec::new(),
        }
    }

    fn references_in(&self, written: &Value, path: &[String]) -> Vec<Lead> {
        let mut found = Vec::new();
        let reached = reach_values(written, path);
        for &(depth, value) in &reached {
            let rest = &path[depth..];
            if reached.len() > 1 && self.target(value, rest) == Some(None) {
                continue;
            }
            visit_texts(value, &mut |text, &Value { origin, .. }| {
                visit_references(&text.parts, true, &mut |reference, is_outermost| {
                    let rest = if is_outermost { rest } else { &[] };
                    // One that was never followed is in a value that a later one overrode.
                    let Some(route) = self.trace.route(reference) else { return };
                    let target = route.is_found.then(|| [&route.steps, rest].concat());
                    found.push((text.show(reference).to_owned(), origin, target));
                })
            });
        }
        found.reverse();
        found
    }
}

/// A reference as typed, where it is written, and the path that it leads to.
type Lead = (String, Origin, Option<Steps>);

fn reach_values<'a>(written: &'a Value, path: &[String]) -> Vec<(usize, &'a Value)> {
    let reached = reach_all(written, path).into_iter().filter_map(|(_, reach)| match reach {
        Reach::Found(value) => Some((path.len(), value)),
        Reach::Reference(depth, value) => Some((depth, value)),
        Reach::Nothing(..) => None,
    });
    reached.collect()
}

/// The strings with references in them. Those of an encrypted file are secret, and left out.
fn visit_texts<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Unexpanded, &'a Value)) {
    value.visit_leaves(&mut |leaf| {
        let parts = match leaf.as_secret() {
            Some(Secret::Joined(joined)) => joined.parts.as_slice(),
            _ => std::slice::from_ref(leaf),
        };
        for part in parts {
            match &part.kind {
                Kind::Unexpanded(text) if !text.concealed => visit(text, leaf),
                _ => {}
            }
        }
    });
}

fn visit_references(parts: &[Part], is_outermost: bool, visit: &mut dyn FnMut(&Reference, bool)) {
    for part in parts {
        if let Part::Query(query) = part {
            query.references().for_each(|reference| visit(reference, false));
        }
        let Part::Reference(reference) = part else { continue };
        visit(reference, is_outermost);
        for step in &reference.steps {
            if let Step::Built(parts) = step {
                visit_references(parts, false, visit);
            }
        }
    }
}
