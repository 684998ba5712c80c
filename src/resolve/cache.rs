//! Parsed classes, shared by all nodes.
//!
//! A file without Jinja has one [`Document`]. A template has one for each set of values that it was
//! seen to read, up to a bound.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use smol_str::SmolStr;

use super::Document;
use crate::error::{Result, did_you_mean};
use crate::render::{Input, Inputs, Loaded, Reads, Renderers, SecretsIn, Template};
use crate::tree::{Basis, Memo, Tree, name_of_class_file};
use crate::value::Value;

/// Enough for every combination of a few grains. A template that needs more is simply rendered.
const MOST_VARIANTS: usize = 64;

pub(crate) struct Cache {
    tree: Arc<Tree>,
    pub renderers: Renderers,
    classes: Memo<SmolStr, Option<File>>,
    globs: Memo<SmolStr, Arc<[SmolStr]>>,
    class_names: Memo<(), Arc<[SmolStr]>>,
    suggestions: Memo<SmolStr, Option<String>>,
}

#[derive(Clone)]
enum File {
    Fixed(Arc<Document>),
    Templated(Arc<Templated>),
}

struct Templated {
    path: PathBuf,
    template: Arc<Template>,
    variants: RwLock<VecDeque<Arc<Variant>>>,
}

struct Variant {
    reads: Reads,
    /// The includes.
    basis: Arc<Basis>,
    document: Result<Arc<Document>>,
}

impl Cache {
    pub(super) fn new(tree: Arc<Tree>, renderers: Renderers) -> Self {
        Cache {
            tree,
            renderers,
            classes: Memo::default(),
            globs: Memo::default(),
            class_names: Memo::default(),
            suggestions: Memo::default(),
        }
    }

    /// A file that only one node needs. It is not kept, so memory does not grow with the fleet.
    pub(crate) fn uncached(
        &self,
        path: &Path,
        inputs: &Arc<dyn Inputs>,
        user: &mut Basis,
    ) -> Result<Arc<Document>> {
        self.document(self.load(path, user)?, inputs, user)
    }

    /// `None` if there is no such class.
    pub(super) fn class(
        &self,
        name: &SmolStr,
        inputs: &Arc<dyn Inputs>,
        user: &mut Basis,
    ) -> Result<Option<Arc<Document>>> {
        let file = self.classes.get_for(user, name, |basis| {
            self.tree
                .class_file(name, basis)?
                .map(|path| self.load_shared(&path, basis))
                .transpose()
        })?;
        file.map(|file| self.document(file, inputs, user)).transpose()
    }

    pub(super) fn glob(&self, glob: &SmolStr, user: &mut Basis) -> Result<Arc<[SmolStr]>> {
        self.globs.get_for(user, glob, |basis| Ok(self.tree.matching_classes(glob, basis)?.into()))
    }

    /// The name of every class, sorted.
    pub(crate) fn class_names(&self, user: &mut Basis) -> Result<Arc<[SmolStr]>> {
        self.class_names.get_for(user, &(), |basis| {
            let (files, problems) = self.tree.class_files(basis);
            if let Some(error) = problems.into_iter().find(|problem| !problem.is_warning()) {
                return Err(error);
            }
            let mut names: Vec<_> = files.iter().map(|file| name_of_class_file(file)).collect();
            names.sort();
            names.dedup();
            Ok(names.into())
        })
    }

    /// "Did you mean" for a class that is missing.
    pub(super) fn suggestion(&self, name: &SmolStr) -> Option<String> {
        let suggest = |basis: &mut Basis| {
            if let Some(file) = self.tree.misnamed_class_file(name, basis) {
                return Ok(Some(format!("rename {file} to end in `.yml`")));
            }
            Ok(did_you_mean(name, self.class_names(basis)?.iter().filter(|known| *known != name)))
        };
        self.suggestions.get(name, suggest).ok().flatten()
    }

    /// Like `load`, but a file that another branch has too is parsed once. Its variants are not
    /// shared, as its includes may differ.
    fn load_shared(&self, path: &Path, basis: &mut Basis) -> Result<File> {
        Ok(match self.tree.root.parse(path, basis, |basis| self.load(path, basis))? {
            File::Templated(shared) => File::Templated(Arc::new(Templated {
                path: path.to_owned(),
                template: shared.template.clone(),
                variants: RwLock::default(),
            })),
            fixed => fixed,
        })
    }

    fn load(&self, path: &Path, basis: &mut Basis) -> Result<File> {
        Ok(match self.renderers.load(path, SecretsIn::Pillars, basis)? {
            Loaded::Finished(rendered) => File::Fixed(Arc::new(Document::new(
                rendered,
                path,
                Reads::default(),
                &self.tree.settings,
            )?)),
            Loaded::Template(template) => File::Templated(Arc::new(Templated {
                path: path.to_owned(),
                template: Arc::new(template),
                variants: RwLock::default(),
            })),
        })
    }

    fn document(
        &self,
        file: File,
        inputs: &Arc<dyn Inputs>,
        user: &mut Basis,
    ) -> Result<Arc<Document>> {
        let file = match file {
            File::Fixed(document) => return Ok(document),
            File::Templated(file) => file,
        };
        if let Some(variant) = file.variant_for(&**inputs) {
            user.rest_on(&variant.basis);
            return variant.document.clone();
        }
        let (mut reads, mut basis) = (Reads::default(), Basis::default());
        let document = (self.renderers.render(&file.template, inputs, &mut reads, &mut basis))
            .and_then(|rendered| {
                Document::new(rendered, &file.path, reads.clone(), &self.tree.settings)
            })
            .map(Arc::new);
        if document.is_err() {
            basis.end_with_round();
        }
        if reads.are_particular_to_node() {
            user.include(&basis);
        } else {
            let basis = basis.finish();
            user.rest_on(&basis);
            let mut variants = file.variants.write().unwrap_or_else(PoisonError::into_inner);
            variants.truncate(MOST_VARIANTS - 1);
            variants.push_front(Arc::new(Variant { reads, basis, document: document.clone() }));
        }
        document
    }
}

impl Templated {
    fn variant_for(&self, inputs: &dyn Inputs) -> Option<Arc<Variant>> {
        // Copied, so that no lock is held while Salt is asked for a grain.
        let variants = self.variants.read().unwrap_or_else(PoisonError::into_inner).clone();
        let mut current: Vec<(&Input, Result<Option<Value>>)> = Vec::new();
        let fitting = variants.iter().find(|variant| {
            let reads_the_same = variant.reads.values.iter().all(|(input, then)| {
                let index =
                    current.iter().position(|(known, _)| *known == input).unwrap_or_else(|| {
                        current.push((input, inputs.read(input)));
                        current.len() - 1
                    });
                match (&current[index].1, then) {
                    (Ok(Some(now)), Some(then)) => now.is_identical(then),
                    (now, then) => matches!((now, then), (Ok(None), None)),
                }
            });
            reads_the_same && variant.basis.holds()
        });
        fitting.cloned()
    }
}
