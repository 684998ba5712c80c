//! The tree as it was in a git revision.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::export::{Export, cannot_write};
use super::git::{Git, failure};
use crate::error::{Code, Error, FileId, LineMap, Result, quoted};
use crate::scratch::Scratch;
use crate::tree::{SETTINGS_FILE, Source, resolve_path};
use crate::value::Limits;
use crate::yaml;

/// The repository that a tree is in.
pub(crate) struct Repository {
    git: Git,
    top: PathBuf,
    tree: PathBuf,
}

/// A copy of the tree, which is deleted when this is dropped.
pub(crate) struct Checkout {
    pub root: PathBuf,
    /// Settings that must name another place than the copy's `saltclass.yml` would.
    pub paths: Vec<(&'static str, PathBuf)>,
    /// Stands for the tree's `grains/`, which counts only if nothing names other grains.
    pub default_grains: Option<PathBuf>,
    withheld: BTreeMap<PathBuf, Error>,
    _scratch: Scratch,
}

impl Checkout {
    /// If an error comes from a file that could not be copied, why that is.
    pub(super) fn refusal(&self, error: &Error) -> Option<Error> {
        let file = error.file().filter(|_| error.kind() == Code::Unreadable)?;
        self.withheld.get(&self.root.join(file).canonicalize().ok()?).cloned()
    }
}

impl Repository {
    /// The tree need not exist today.
    pub(crate) fn around(tree: &Path) -> Result<Repository> {
        let no_folder = |error| failure(format!("cannot reach {}: {error}", tree.display()));
        let tree = std::path::absolute(tree).map_err(no_folder)?;
        let existing = tree.ancestors().find(|folder| folder.is_dir()).unwrap_or(&tree);
        let folder = existing.canonicalize().map_err(no_folder)?;
        let top = Git::at(&folder).folder("--show-toplevel")?.canonicalize().map_err(no_folder)?;
        let tree = folder.join(tree.strip_prefix(existing).unwrap_or(&tree));
        Ok(Repository { git: Git::at(&top), top, tree })
    }

    /// The id of the commit, or other tree-like object, that a name stands for.
    pub(crate) fn revision(&self, name: &str) -> Option<String> {
        let id = self.git.object(name)?;
        self.git.object(&format!("{id}^{{tree}}")).map(|_| id)
    }

    /// Where the second revision branched off the first.
    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        self.git.line(&["merge-base", one, other]).map_err(|_| {
            failure(format!("{} and {} have no common ancestor", quoted(one), quoted(other)))
                .help("in a shallow clone, fetch more history")
        })
    }

    /// `None` if the revision has no tree at that place.
    pub(crate) fn checkout(&self, id: &str) -> Result<Option<Checkout>> {
        let scratch = (std::env::temp_dir().canonicalize())
            .and_then(|place| Scratch::new(&place, "saltclass-"))
            .map_err(cannot_write)?;
        let mut export = Export::new(&self.top, id, scratch.path())?;
        let Some(tree) = export.follow(&self.tree)? else { return Ok(None) };
        let needed = ["nodes", "classes"].map(|name| tree.join(name));
        if !needed.iter().any(|path| export.has(path)) {
            return Ok(None);
        }
        export.choose(&tree, |path| needed.iter().any(|folder| path.starts_with(folder)))?;

        let settings = export.read(&tree.join(SETTINGS_FILE))?;
        let setting = |name| path_setting(&settings, name, &tree);
        let mut paths = Vec::new();
        for name in ["grains", "pass_dir"] {
            if let Some(place) = setting(name) {
                paths.extend(self.store(&mut export, &place)?.map(|path| (name, path)));
            }
        }
        let default_grains = match setting("grains") {
            Some(_) => None,
            None => self.store(&mut export, &tree.join("grains"))?,
        };
        // Keys are rarely in the repository, and today's are the ones at hand.
        for name in ["gpg_keydir", "pass_gnupghome"] {
            paths.extend(setting(name).map(|path| (name, path)));
        }

        let root = export.copy_of(&tree);
        let withheld = export.write()?;
        Ok(Some(Checkout { root, paths, default_grains, withheld, _scratch: scratch }))
    }

    /// Where the copy finds its grains or its pass entries. What git tracks is the revision's. The
    /// rest has one version only, which serves both sides, or all that reads it would seem changed.
    fn store(&self, export: &mut Export<'_>, place: &Path) -> Result<Option<PathBuf>> {
        let Some(place) = export.follow(place)? else { return Ok(None) };
        if !place.starts_with(&self.top) {
            return Ok(place.exists().then_some(place));
        }
        let (was_tracked, tracked) = (export.has(&place), export.tracked(&place));
        if !was_tracked && tracked.is_empty() {
            return Ok(place.exists().then_some(place));
        }
        export.choose(&place, |_| true)?;
        export.require(&place)?;
        let files = place.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let untracked: Vec<_> = files
            .filter(|file| file.is_file() && !tracked.contains(file) && !export.has(file))
            .collect();
        let exists = was_tracked || !untracked.is_empty();
        untracked.into_iter().for_each(|file| export.borrow(file));
        Ok(exists.then(|| export.copy_of(&place)))
    }
}

/// Settings that cannot be read are reported when the copy is opened.
fn path_setting(settings: &[u8], name: &str, tree: &Path) -> Option<PathBuf> {
    let source = Source::decode(settings.to_vec(), FileId::default()).ok()?;
    let settings = yaml::load(&source.text, &LineMap::default(), &Limits::DEFAULT).ok()?;
    Some(resolve_path(tree, settings.child(name)?.as_str()?.as_ref()))
}
