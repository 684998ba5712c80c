//! Runs one node or class through the resolver, and goes on past its errors.

use std::sync::Arc;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::Checker;
use super::documents::DocumentFacts;
use super::references::{
    Overridden, ReferenceHash, ReferencesByLine, is_reference, map_overridden, query_overridden,
    reference_hash,
};
use super::tidy::Notes;
use crate::error::{Code, Detail, Error, FileId, Origin};
use crate::resolve::{Action, Answer, NodeInputs, Recorder, Subject, export_problems};
use crate::value::{Key, Query, Reference, Value};

/// What resolving one node or class has shown.
#[derive(Default)]
pub(super) struct NodeFindings {
    pub problems: Vec<Error>,
    /// The classes that could not be loaded, and why. Each but the first may be due to an earlier one.
    pub broken: Vec<(SmolStr, Error)>,
    /// The layers that were loaded. There are none if the node's own file could not be.
    pub classes: Vec<LayerSummary>,
    /// Each include, as a pair of indices into `classes`.
    pub includes: Vec<(usize, usize)>,
    /// The missing classes whose file read a grain that is not known.
    pub unsure: Vec<Error>,
    /// The grains that the targets of top files read, and that are not known.
    pub unknown_grains: Vec<String>,
    /// The references that led to a value.
    pub resolved: Vec<ReferenceHash>,
    /// The warnings for references that seem to be meant as text. Other nodes may show that they
    /// are not.
    pub foreign: Vec<(ReferenceHash, Error)>,
    /// The notes for `--tidy`, if the node resolved without an error.
    pub notes: Option<Notes>,
}

/// A layer without its data. A node's first layer is its own file.
pub(super) struct LayerSummary {
    pub name: SmolStr,
    pub file: FileId,
    pub examined: Arc<DocumentFacts>,
}

/// Watches one resolution for `check`, and has it go on past errors.
#[derive(Default)]
struct CheckRecorder {
    visit: NodeFindings,
    path: Vec<Key>,
    overridden: Vec<Overridden>,
    merged: Value,
    notes: Option<Notes>,
    has_broken_reference: bool,
}

impl Recorder for CheckRecorder {
    fn forgives_class(&mut self, name: &str, error: &Error) -> bool {
        self.visit.broken.push((name.into(), error.clone()));
        true
    }

    fn forgives_reference(&mut self, error: &Error) -> bool {
        self.has_broken_reference = true;
        self.visit.problems.push(error.clone());
        true
    }

    fn enter(&mut self, key: &Key) {
        self.path.push(key.clone());
    }

    fn leave(&mut self) {
        self.path.pop();
    }

    fn value(&mut self, action: Action, earlier: Option<&Value>, later: &Value) {
        if let Some((notes, earlier)) = self.notes.as_mut().zip(earlier) {
            notes.merge(&self.path, action, earlier, later);
        }
        let Some(earlier) = earlier.filter(|_| action == Action::Override) else { return };
        self.visit.problems.extend(query_overridden(earlier, later));
        let is_map = earlier.as_map().is_some() && !earlier.is_empty();
        // One reference in place of another loses nothing that the author could expect to keep.
        if !is_map && (!is_reference(earlier) || is_reference(later)) {
            return;
        }
        let path = self.path.iter().map(|key| key.0.to_step()).collect::<Vec<_>>().join(":");
        if is_map && !is_reference(later) {
            self.visit.problems.push(map_overridden(
                &path,
                earlier,
                later.describe(),
                later.origin,
            ));
        } else {
            self.overridden.push(Overridden {
                path,
                earlier: earlier.clone(),
                later: later.clone(),
            });
        }
    }

    fn merged(&mut self, pillar: &Value) {
        self.merged = pillar.clone();
    }

    fn answered(&mut self, _: &Query, origin: Origin, answer: &Arc<Answer>) {
        self.visit.problems.extend(answer.unknown_exports.iter().map(|it| it.clone().at(origin)));
    }

    fn step(&mut self, _: &Reference, name: &str) {
        self.notes.iter_mut().for_each(|notes| notes.reference_names(name));
    }

    fn arrive(&mut self, reference: &Reference, is_found: bool) {
        self.visit.resolved.extend(is_found.then(|| reference_hash(reference)));
    }
}

impl Checker<'_> {
    pub(super) fn visit(&self, subject: Subject<'_>) -> NodeFindings {
        let (Subject::Node(id) | Subject::Class(id)) = subject;
        let resolver = &self.inventory.resolver;
        let (mut recorder, mut warnings) = (CheckRecorder::default(), Vec::new());
        recorder.notes = self.tidies.then(Notes::default);
        let resolved = resolver.resolve(subject, self.context, &mut recorder, &mut warnings);
        let mut visit = recorder.visit;
        let layers = match resolved {
            Ok(resolved) => {
                let lost = recorder.overridden.iter().filter_map(|it| it.warning(&resolved.pillar));
                visit.problems.extend(lost);
                self.states.check(&resolved.own, &mut visit.problems);
                // Without a node, an entry's name may be built from an id that no minion has.
                if self.seeks_entries && matches!(subject, Subject::Node(_)) {
                    visit
                        .problems
                        .extend(self.inventory.secrets.store.missing_entries(&resolved.pillar));
                }
                // An export of a class alone may rest on what its nodes have.
                if matches!(subject, Subject::Node(_)) {
                    warnings.extend(export_problems(
                        &resolved.layers,
                        &recorder.merged,
                        &resolver.tree,
                    ));
                }
                // What is missing from a broken node would look like more mistakes.
                let is_whole = visit.broken.is_empty() && !recorder.has_broken_reference;
                if matches!(subject, Subject::Node(_)) {
                    let schemas = &self.inventory.schemas;
                    visit.problems.extend(schemas.clashes(&resolved.layers));
                    if is_whole {
                        visit.problems.extend(schemas.violations(
                            resolver,
                            self.context,
                            &resolved,
                        ));
                        visit.notes = recorder.notes.map(|mut notes| {
                            notes.finish(&resolved.layers, &recorder.merged, &resolved.pillar);
                            notes
                        });
                    }
                }
                resolved.layers
            }
            Err(error) => {
                visit.problems.push(error);
                // The classes may be sound, and must not then seem unused.
                let inputs = NodeInputs::new(resolver.tree.clone(), id, self.context).into();
                resolver
                    .layers(subject, &inputs, &mut CheckRecorder::default(), &mut Vec::new())
                    .unwrap_or_default()
            }
        };
        for layer in &layers.loaded {
            let examined = self.documents.examine(&layer.document);
            visit.classes.push(LayerSummary {
                name: layer.name.clone(),
                file: layer.document.file,
                examined,
            });
        }
        visit.unknown_grains.extend(layers.unknown_grains_of_targets().cloned());
        visit.includes = layers.includes.iter().map(|(from, to, _)| (*from, *to)).collect();
        let files = layers.loaded.iter().zip(&visit.classes);
        let lacking_grains = files.filter(|(_, seen)| !seen.examined.unknown_grains.is_empty());
        let entries = lacking_grains.flat_map(|(layer, _)| &layer.document.classes);
        let unsure_lines = entries.map(|entry| entry.origin).collect();
        warnings.into_iter().for_each(|warning| visit.add_warning(warning, &unsure_lines));
        visit.set_foreign_aside(&recorder.merged);
        visit
    }
}

impl NodeFindings {
    fn set_foreign_aside(&mut self, merged: &Value) {
        let mut written = None;
        self.problems.retain(|problem| {
            let spelling = (problem.kind() == Code::ForeignReference)
                .then(|| {
                    written.get_or_insert_with(|| ReferencesByLine::new(merged)).hash_in(problem)
                })
                .flatten();
            self.foreign.extend(spelling.map(|spelling| (spelling, problem.clone())));
            spelling.is_none()
        });
    }

    /// `unsure_lines` name classes, in the files that read a grain which is not known.
    fn add_warning(&mut self, warning: Error, unsure_lines: &HashSet<Origin>) {
        let looks_mistyped =
            matches!(warning.detail(), Detail::MissingTarget { has_similar_key: true, .. });
        match warning.kind() {
            Code::MissingClass if unsure_lines.contains(&warning.origin()) => {
                self.unsure.push(warning)
            }
            // The broken class may be the one that has the value.
            Code::DanglingReference | Code::ForeignReference
                if !self.broken.is_empty() && !looks_mistyped => {}
            _ => self.problems.push(warning),
        }
    }
}
