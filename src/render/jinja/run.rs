//! The state of one render.
//!
//! It is kept per thread because minijinja's loader and object callbacks are handed no state, and
//! the environment that calls them is shared by all nodes.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Compiled, Library, Unit};
use crate::error::{Error, Result};
use crate::render::{Input, Inputs, Reads, Salt};
use crate::tree::Basis;
use crate::value::Value;

thread_local! {
    /// A stack, since a function of Salt's may render another node on this thread.
    static RUNS: RefCell<Vec<Run>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Run {
    library: Arc<Library>,
    folder: PathBuf,
    inputs: Arc<dyn Inputs>,
    pub units: Vec<Arc<Unit>>,
    pub reads: Reads,
    pub basis: Basis,
    /// The first error of ours. It fails the render even if minijinja carries on.
    pub failure: Option<Error>,
    pub printed_undefined: bool,
}

impl Run {
    pub(super) fn new(library: Arc<Library>, template: &Compiled, inputs: Arc<dyn Inputs>) -> Run {
        Run {
            library,
            folder: template.folder.clone(),
            inputs,
            units: vec![template.unit.clone()],
            reads: Reads::default(),
            basis: Basis::default(),
            failure: None,
            printed_undefined: false,
        }
    }

    /// Makes this the current run while `render` runs.
    pub(super) fn during<T>(self, render: impl FnOnce() -> T) -> (T, Run) {
        let depth = RUNS.with_borrow_mut(|runs| {
            runs.push(self);
            runs.len()
        });
        let result = render();
        // Runs above this one are left over from a panic.
        (result, RUNS.with_borrow_mut(|runs| runs.drain(depth - 1..).next()).expect("pushed above"))
    }

    pub(super) fn with<T>(action: impl FnOnce(&mut Run) -> T) -> T {
        RUNS.with_borrow_mut(|runs| {
            action(runs.last_mut().expect("templates only run inside `during`"))
        })
    }

    pub(super) fn fail(&mut self, error: Error) -> minijinja::Error {
        self.failure.get_or_insert(error);
        minijinja::ErrorKind::InvalidOperation.into()
    }

    pub(super) fn read(&mut self, input: Input) -> Result<Option<Value>> {
        if let Some((_, value)) = self.reads.values.iter().find(|(known, _)| *known == input) {
            return Ok(value.clone());
        }
        let value = self.inputs.read(&input).inspect_err(|_| self.reads.failed = true)?;
        self.reads.values.push((input, value.clone()));
        Ok(value)
    }

    /// A handle of its own, so that the run is not borrowed while Salt, which may call us, works.
    pub(super) fn salt(&mut self) -> Option<Arc<dyn Salt>> {
        self.reads.called_salt = true;
        self.inputs.salt().cloned()
    }

    pub(super) fn unit(&self, name: &str) -> Option<&Arc<Unit>> {
        self.units.iter().find(|unit| unit.name == name)
    }

    pub(super) fn text_to_compile(&self, name: &str) -> Option<String> {
        let text = self.unit(name)?.source.text.clone();
        self.library.source_kept.fetch_add(text.len(), Relaxed);
        Some(text)
    }

    /// The unit's name for an included file, which is looked for from the file's folder upward.
    pub(super) fn locate(&mut self, name: &str) -> String {
        let not_found = format!("./{name}");
        let steps = Path::new(name).components();
        if steps.clone().any(|step| step == Component::ParentDir) {
            return not_found;
        }
        let relative: PathBuf = steps.filter(|step| matches!(step, Component::Normal(_))).collect();
        let tree = &self.library.tree;
        for path in self.folder.ancestors().map(|folder| folder.join(&relative)) {
            let found = self.library.units.get_for(&mut self.basis, &*path, |basis| {
                let full = tree.root.join(&path);
                let exists =
                    basis.watch(&full).map_or_else(|_| full.is_symlink(), |found| !found.is_dir());
                exists.then(|| tree.read(&path, basis).map(Unit::new)).transpose()
            });
            match found {
                Ok(None) => {}
                Ok(Some(unit)) => {
                    let name = unit.name.clone();
                    if self.unit(&name).is_none() {
                        self.units.push(unit);
                    }
                    return name;
                }
                Err(error) => {
                    self.failure.get_or_insert(error);
                    break;
                }
            }
        }
        not_found
    }
}
