//! The record of one resolution, from which any path's history can be read.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::index::WriteIndex;
use super::write::{Steps, Write, Writer};
use crate::error::{Error, Origin};
use crate::resolve::{Action, Answer, Layer, Recorder};
use crate::value::{Key, Query, Reference, Value};

/// A recorder that keeps every merge and every reference of one resolution.
#[derive(Default)]
pub(super) struct Trace {
    pub writes: Vec<Write>,
    /// Made at the first question, when all has been written.
    index: OnceCell<WriteIndex>,
    /// Each item of a `states`, and its layer's place in the merge order.
    pub states: Vec<(usize, Action, Value)>,
    /// The classes that were named but do not exist, each with the layer and the line that named
    /// it.
    pub missing: Vec<(usize, String, Origin)>,
    /// The pillar before its references are expanded.
    pub merged: Value,
    /// The classes' pillar without the SLS layer. It is all that a reference can reach.
    pub expanded: Value,
    /// The items that each `!remove` took out after waiting for references, by the line of its list.
    /// Each is there as written and as expanded.
    removed_late: HashSet<(Origin, Key)>,
    /// The key of the pillar under which the environment is traced.
    own_key: &'static str,
    layers_begun: usize,
    is_in_prelude: bool,
    sls_layer: usize,
    has_environment: bool,
    path: Steps,
    /// The route of each reference, by its address. Paths start at the root, so the route is the
    /// same wherever the reference stands.
    routes: HashMap<usize, Route>,
    under_way: HashMap<usize, Steps>,
    /// The answer to each query, by its address.
    answers: HashMap<usize, Arc<Answer>>,
    forgives_references: bool,
}

pub(super) struct Route {
    pub steps: Steps,
    pub is_found: bool,
}

fn address<T>(parsed: &T) -> usize {
    std::ptr::from_ref(parsed).addr()
}

impl Trace {
    pub(super) fn new(own_key: &'static str) -> Trace {
        Trace { own_key, ..Trace::default() }
    }

    pub(super) fn forgiving(own_key: &'static str) -> Trace {
        Trace { forgives_references: true, ..Trace::new(own_key) }
    }

    /// The layers are about to be merged once more, for another section that is traced under `path`.
    pub(super) fn restart_at(&mut self, path: &[String]) {
        (self.layers_begun, self.path) = (0, path.to_vec());
    }

    /// The writes at or above a path that may have changed it, oldest first.
    pub(super) fn writes_concerning(&self, path: &[String]) -> impl Iterator<Item = &Write> {
        let index = self.index.get_or_init(|| WriteIndex::new(&self.writes));
        index.concerning(path).into_iter().map(|position| &self.writes[position])
    }

    pub(super) fn was_removed_late(&self, item: &Value, by: &Value) -> bool {
        self.removed_late.contains(&(by.origin, Key(item.clone())))
    }

    pub(super) fn answer(&self, query: &Query) -> Option<&Arc<Answer>> {
        self.answers.get(&address(query))
    }

    pub(super) fn route(&self, reference: &Reference) -> Option<&Route> {
        self.routes.get(&address(reference))
    }

    fn write(&mut self, path: Steps, action: Action, value: &Value, earlier_items: usize) {
        let writer = match self.layers_begun {
            _ if self.is_in_prelude => Writer::Prelude,
            0 => Writer::Sls(self.sls_layer),
            count => Writer::Class(count - 1),
        };
        self.writes.push(Write { writer, path, action, value: value.clone(), earlier_items });
    }
}

impl Recorder for Trace {
    fn missing_class(&mut self, from: usize, name: &str, origin: Origin) {
        self.missing.push((from, name.to_owned(), origin));
    }

    fn layer(&mut self, _: &Layer) {
        self.layers_begun += 1;
        self.is_in_prelude = false;
    }

    fn prelude(&mut self) {
        self.is_in_prelude = true;
    }

    fn sls_layer(&mut self, index: usize) {
        self.sls_layer = index;
    }

    fn enter(&mut self, key: &Key) {
        self.path.push(key.0.to_step().into_owned());
    }

    fn leave(&mut self) {
        self.path.pop();
    }

    fn value(&mut self, action: Action, earlier: Option<&Value>, later: &Value) {
        let earlier_items = earlier.and_then(Value::as_list).map_or(0, <[_]>::len);
        self.write(self.path.clone(), action, later, earlier_items);
    }

    fn state(&mut self, action: Action, state: &Value) {
        self.states.push((self.layers_begun - 1, action, state.clone()));
    }

    fn environment(&mut self, name: &Value) {
        let is_first = !std::mem::replace(&mut self.has_environment, true);
        let action = if is_first { Action::Set } else { Action::Override };
        self.write(vec![self.own_key.into(), "environment".into()], action, name, 0);
    }

    fn merged(&mut self, pillar: &Value) {
        self.merged = pillar.clone();
    }

    fn expanded(&mut self, pillar: &Value) {
        self.expanded = pillar.clone();
    }

    fn removing(&mut self, written: &[Value], expanded: &[Value], sought: &Value) {
        let goes = HashSet::from_iter(sought.children().iter().cloned().map(Key));
        for (written, expanded) in written.iter().zip(expanded) {
            let forms = [written, expanded].map(|it| (sought.origin, Key(it.clone())));
            if goes.contains(&forms[1].1) {
                self.removed_late.extend(forms);
            }
        }
    }

    fn answered(&mut self, query: &Query, _: Origin, answer: &Arc<Answer>) {
        self.answers.insert(address(query), answer.clone());
    }

    fn forgives_reference(&mut self, _: &Error) -> bool {
        self.forgives_references
    }

    fn step(&mut self, reference: &Reference, name: &str) {
        self.under_way.entry(address(reference)).or_default().push(name.to_owned());
    }

    fn arrive(&mut self, reference: &Reference, is_found: bool) {
        let steps = self.under_way.remove(&address(reference)).unwrap_or_default();
        self.routes.insert(address(reference), Route { steps, is_found });
    }
}
