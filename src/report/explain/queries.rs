//! Follows a query into the files of the nodes that it reads.

use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::history::Scope;
use super::trace::Trace;
use super::write::Steps;
use super::{Explainer, FollowedReference, Provenance, visit_texts};
use crate::error::{Origin, Result};
use crate::report::fully_redacted;
use crate::resolve::{Answer, Subject, expand_exports, merge_exports};
use crate::value::{Kind, Query, Value};
use crate::{Inventory, value};

/// Only a few members are followed, as each is resolved again and prints some dozen lines. A longer
/// path picks any other.
const MOST_MEMBERS_FOLLOWED: usize = 5;

/// A query that a value rests on.
pub(crate) struct ExplainedQuery {
    pub typed: String,
    /// Where it is written.
    pub origin: Origin,
    /// Where it stands in the pillar.
    pub path: Steps,
    pub answer: Arc<Answer>,
    /// Whether the answer is a map by node id, rather than a list.
    pub gives_map: bool,
    /// The node that the path picks, or else the first few.
    pub members: Vec<Exporter>,
    /// How many more would have been followed.
    pub left_out: usize,
}

/// Why one node is in an answer, and with what.
pub(crate) struct Exporter {
    pub explainer: Rc<Explainer>,
    /// Each export that the query names, and the references that it rests on.
    pub exports: Vec<(Provenance, Vec<FollowedReference>)>,
}

impl Explainer {
    /// The queries at, below or on the way to any of `paths`, each once.
    pub(crate) fn queries<'a>(
        &self,
        inventory: &Inventory,
        paths: impl Iterator<Item = &'a Steps>,
    ) -> Result<Vec<ExplainedQuery>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::default());
        // Many queries may read one member, which is resolved once.
        let mut resolved = HashMap::default();
        let reached =
            |path: &'a Steps| self.reach_merged(path).into_iter().map(move |it| (path, it));
        for (path, (depth, value)) in paths.flat_map(reached) {
            let step = path.get(depth);
            let (mut met, paths) = (Vec::new(), value.paths());
            visit_texts(value, &mut |text, leaf| {
                met.extend(text.query().map(|query| (text, query, leaf)));
            });
            for (text, query, leaf) in met {
                let Some(answer) = self.trace.answer(query) else { continue };
                if !seen.insert((std::ptr::from_ref(query), step)) {
                    continue;
                }
                let gives_map = answer.value.as_map().is_some();
                let is_picked = |(place, id): &(usize, &str)| {
                    step.is_none_or(|step| match gives_map {
                        true => step == id,
                        false => step.parse() == Ok(*place),
                    })
                };
                let mut picked =
                    answer.members.iter().map(|id| &**id).enumerate().filter(is_picked);
                let followed = picked.by_ref().take(MOST_MEMBERS_FOLLOWED);
                let members = followed.map(|(_, id)| {
                    let (explainer, exports) = match resolved.entry(id) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(entry) => entry.insert(self.resolve_member(inventory, id)?),
                    };
                    Ok(Exporter::new(explainer, exports, query))
                });
                found.push(ExplainedQuery {
                    typed: text.typed.trim().into(),
                    origin: leaf.origin,
                    path: path[..depth].iter().cloned().chain(paths.to(leaf)).collect(),
                    answer: answer.clone(),
                    gives_map,
                    members: members.collect::<Result<_>>()?,
                    left_out: picked.count(),
                });
            }
        }
        Ok(found)
    }

    /// Another node, ready for questions on its exports, and those exports expanded.
    fn resolve_member(&self, inventory: &Inventory, id: &str) -> Result<(Rc<Explainer>, Value)> {
        let asked = self.resolved.inputs.context();
        let context = if id == self.layer(0).name { asked.clone() } else { asked.for_members() };
        // The rest of its pillar may be broken without harm to the exports.
        let (tree, own_key) = (inventory.tree(), self.keys().own);
        let (mut trace, warnings) = (Trace::forgiving(own_key), &mut Vec::new());
        let resolved =
            inventory.resolver.resolve(Subject::Node(id), &context, &mut trace, warnings)?;

        trace.restart_at(&exports_path(own_key));
        let written = merge_exports(&resolved.layers, &tree.dialect, &mut trace);
        let merged = trace.merged.clone();
        let expanded = expand_exports(&written, &merged, tree, &mut trace)?;
        if let Kind::Map(pillar) = &mut trace.merged.kind {
            let mut own =
                merged.child(own_key).and_then(Value::as_map).cloned().unwrap_or_default();
            own.insert("exports", written);
            pillar.insert(own_key, own.into());
        }

        Ok((Explainer { resolved, trace, shifted_lists: Default::default() }.into(), expanded))
    }
}

impl Exporter {
    fn new(explainer: &Rc<Explainer>, expanded: &Value, query: &Query) -> Exporter {
        let place = exports_path(explainer.keys().own);
        let named: IndexSet<_> = query.export.iter().chain(query.exports()).collect();
        let exports = named.into_iter().filter_map(|typed| {
            let steps = Vec::from_iter(typed.split(':').map(str::to_owned));
            let value = Some(fully_redacted(value::path::get(expanded, &steps)?));
            let path = [&place[..], &steps].concat();
            let (history, items) = explainer.history(&path, Scope::Classes);
            let provenance = Provenance { path: path[1..].to_vec(), value, history, items };
            Some((provenance, explainer.references(&path)))
        });
        Exporter { exports: exports.collect(), explainer: explainer.clone() }
    }
}

/// The exports get a place that no file can set, so that they are traced like any other key.
fn exports_path(own_key: &str) -> [String; 2] {
    [own_key, "exports"].map(str::to_owned)
}
