//! The files that templates are made of, and the search for included ones.

use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::rewrite::{Rewritten, rewrite};
use crate::error::{Code, Error, LineMap, Origin, Result, quoted};
use crate::tree::{Basis, Memo, Source, Tree};
use crate::value::Limits;

/// One version of one file. Its name is never reused, so what minijinja caches cannot go stale.
pub(super) struct Unit {
    pub name: String,
    pub source: Arc<Source>,
    pub code: Rewritten,
    pub was_rendered: AtomicBool,
    lines: OnceLock<LineMap>,
}

impl Unit {
    pub(super) fn new(source: Source, limits: &Limits) -> Result<Arc<Unit>> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Ok(Arc::new(Unit {
            name: SERIAL.fetch_add(1, Relaxed).to_string(),
            code: rewrite(&source.text, source.file, limits)?,
            source: Arc::new(source),
            was_rendered: AtomicBool::new(false),
            lines: OnceLock::new(),
        }))
    }

    /// A place as minijinja gives it. It counts lines in 16 bits, and after that the offset tells.
    pub(super) fn origin(&self, line: usize, offset: Option<usize>) -> Origin {
        match offset.filter(|_| line >= u16::MAX.into()) {
            Some(offset) => {
                self.lines.get_or_init(|| LineMap::of(&self.code.text, self.source.file)).at(offset)
            }
            None => self.source.file.line(line as u32),
        }
    }

    /// Runs `compile` with the stack that minijinja's parser needs for this file.
    pub(super) fn with_stack<T>(&self, compile: impl FnOnce() -> T) -> T {
        stacker::maybe_grow(self.code.stack, self.code.stack, compile)
    }
}

pub(super) struct Library {
    pub tree: Arc<Tree>,
    /// The bytes of code that the environment has compiled.
    pub code_kept: AtomicUsize,
    units: Memo<PathBuf, Option<Arc<Unit>>>,
}

impl Library {
    pub(super) fn new(tree: Arc<Tree>) -> Self {
        Library { tree, code_kept: AtomicUsize::new(0), units: Memo::default() }
    }

    /// Looks in `folder`, then in each one above it.
    pub(super) fn find(
        &self,
        name: &str,
        folder: &Path,
        basis: &mut Basis,
    ) -> Result<Option<Arc<Unit>>> {
        let steps = Path::new(name).components();
        if steps.clone().any(|step| step == Component::ParentDir) {
            return Ok(None);
        }
        let relative: PathBuf = steps.filter(|step| matches!(step, Component::Normal(_))).collect();
        for path in folder.ancestors().map(|folder| folder.join(&relative)) {
            let found = self.units.get_for(basis, &*path, |basis| {
                let exists = self.tree.root.find(&path, basis)?.is_some_and(|it| !it.is_folder());
                let read = || Unit::new(self.tree.read(&path, basis)?, &self.tree.limits());
                exists.then(read).transpose()
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

pub(super) fn not_found(names: &[String], folder: &Path) -> Error {
    let hint = if names.iter().any(|name| name.split('/').any(|step| step == "..")) {
        "leave out `..`: the folders above the file are searched anyway".to_owned()
    } else {
        let folders = folder.ancestors().filter(|folder| !folder.as_os_str().is_empty());
        let folders: String = folders.map(|folder| format!("{}/, ", folder.display())).collect();
        format!("it was looked for in {folders}the tree's root")
    };
    let names: Vec<_> = names.iter().take(5).map(|name| quoted(name)).collect();
    Error::new(Code::Template, format!("there is no file {} to include", names.join(" or ")))
        .with_hint(hint)
}
