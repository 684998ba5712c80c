//! One node or class through the resolver, going on past its errors.

use std::sync::Arc;

use smol_str::SmolStr;

use super::Checker;
use super::documents::Examined;
use crate::error::{Code, Error, FileId, quoted};
use crate::resolve::{Action, Layers, NodeInputs, Recorder, Subject};
use crate::value::{Key, Kind, Value};

#[derive(Default)]
pub(super) struct Visit {
    pub problems: Vec<Error>,
    /// The classes that could not be loaded, and why. Each but the first may be due to an earlier one.
    pub broken: Vec<(SmolStr, Error)>,
    /// Empty if the node's own file could not be loaded.
    pub classes: Vec<Seen>,
    /// Indices into `classes`.
    pub includes: Vec<(usize, usize)>,
    /// The missing classes whose file read a grain that is not known.
    pub unsure: Vec<Error>,
}

/// A layer, without its data. The first is the node.
pub(super) struct Seen {
    pub name: SmolStr,
    pub file: FileId,
    pub examined: Arc<Examined>,
}

#[derive(Default)]
struct Watcher {
    visit: Visit,
    path: Vec<Key>,
}

impl Recorder for Watcher {
    fn forgives_class(&mut self, name: &str, error: &Error) -> bool {
        self.visit.broken.push((name.into(), error.clone()));
        true
    }

    fn forgives_reference(&mut self, error: &Error) -> bool {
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
        let Some(map) = earlier
            .filter(|it| action == Action::Override && it.as_map().is_some() && !it.is_empty())
        else {
            return;
        };
        // It may well lead to a map.
        if matches!(&later.kind, Kind::Unexpanded(text) if text.whole().is_some()) {
            return;
        }
        let path: Vec<_> = self.path.iter().map(|key| key.0.to_step()).collect();
        let message =
            format!("the map {} is overridden by {}", quoted(&path.join(":")), later.describe());
        let hint = format!("all of the map, begun at {}, is lost", map.origin);
        self.visit
            .problems
            .push(Error::warning(Code::MapOverridden, message).at(later.origin).with_hint(hint));
    }
}

impl Checker<'_> {
    pub(super) fn visit(&self, subject: Subject<'_>) -> Visit {
        let (Subject::Node(id) | Subject::Class(id)) = subject;
        let resolver = &self.inventory.resolver;
        let (mut watcher, mut warnings) = (Watcher::default(), Vec::new());
        let resolved = resolver.resolve(subject, self.context, &mut watcher, &mut warnings);
        let mut visit = watcher.visit;
        let layers = match resolved {
            Ok(resolved) => {
                self.states.check(&resolved.pillar, &mut visit.problems);
                // Without a node, an entry's name may be built from an id that no minion has.
                if self.seeks_entries && matches!(subject, Subject::Node(_)) {
                    visit.problems.extend(self.inventory.secrets.store.lacks(&resolved.pillar));
                }
                resolved.layers
            }
            Err(error) => {
                visit.problems.push(error);
                // The classes may be sound, and must not then seem unused.
                let inputs = NodeInputs::new(resolver.tree.clone(), id, self.context).into();
                resolver
                    .layers(subject, &inputs, &mut Watcher::default(), &mut Vec::new())
                    .unwrap_or_default()
            }
        };
        for layer in &layers.loaded {
            let examined = self.documents.examine(&layer.document);
            visit.classes.push(Seen {
                name: layer.name.clone(),
                file: layer.document.file,
                examined,
            });
        }
        visit.includes = layers.includes.iter().map(|(from, to, _)| (*from, *to)).collect();
        warnings.into_iter().for_each(|warning| visit.add_warning(warning, &layers));
        visit
    }
}

impl Visit {
    fn add_warning(&mut self, warning: Error, layers: &Layers) {
        let lacks_grain = || {
            let mut files = layers
                .loaded
                .iter()
                .zip(&self.classes)
                .filter(|(_, seen)| seen.examined.lacks_grain);
            files.any(|(layer, _)| {
                layer.document.classes.iter().any(|entry| entry.origin == warning.origin())
            })
        };
        let looks_mistyped = warning.hint().is_some_and(|hint| hint.starts_with("did you mean"));
        match warning.kind() {
            Code::MissingClass if lacks_grain() => self.unsure.push(warning),
            // The broken class may be the one that has the value.
            Code::DanglingReference | Code::ForeignReference
                if !self.broken.is_empty() && !looks_mistyped => {}
            _ => self.problems.push(warning),
        }
    }
}
