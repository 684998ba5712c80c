//! The tree on disk: where nodes, classes and grains are, and its settings.

mod classes;
mod files;
mod grains;
mod nodes;
mod settings;
mod walk;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Code, Error, Result};
use crate::value::{Limits, Map};
pub(crate) use classes::{class_name, is_glob, name_of_class_file, pattern};
pub(crate) use files::{Source, read_bytes};
pub(crate) use grains::cached_by_salt;
pub(crate) use nodes::Nodes;
pub(crate) use settings::{
    SETTINGS_FILE, Settings, Timeout, deserialize, one_or_many, read_settings, resolve_path,
};
pub(crate) use watch::{Basis, Memo, expire};

pub(crate) struct Tree {
    /// Free of links, so that a deploy which swaps one cannot give a node half of each version.
    pub root: Arc<Path>,
    pub settings: Settings,
    location: Location,
    settings_basis: Basis,
    nodes: Memo<(), Arc<Nodes>>,
    listings: Memo<PathBuf, Arc<files::Listing>>,
    fleet_grains: Memo<(), Map>,
}

/// What it takes to open a tree, and to open it again.
#[derive(Clone, Default)]
pub(crate) struct Location {
    pub path: PathBuf,
    /// Settings that win over all others.
    pub overrides: Map,
    /// Settings that lose to all others.
    pub fallbacks: Map,
    /// Whether a folder without nodes and classes will do, as it does for rendering one file.
    pub any_folder: bool,
}

pub(crate) fn is_tree(path: &Path) -> bool {
    path.join("nodes").is_dir() || path.join("classes").is_dir()
}

impl Tree {
    pub(crate) fn open(location: &Location) -> Result<Tree> {
        let Location { path, overrides, fallbacks, any_folder } = location;
        let no_tree = |cause: &dyn std::fmt::Display| {
            Error::new(
                Code::NoTree,
                format!("there is no saltclass tree at {}: {cause}", path.display()),
            )
            .help("the path must name the folder that holds `nodes/` and `classes/`")
        };
        let root: Arc<Path> = path.canonicalize().map_err(|error| no_tree(&error))?.into();
        if !any_folder && !is_tree(&root) {
            return Err(no_tree(&"it has neither `nodes/` nor `classes/`"));
        }
        let mut settings_basis = Basis::default();
        Ok(Tree {
            settings: Settings::load(&root, overrides, fallbacks, &mut settings_basis)?,
            root,
            location: location.clone(),
            settings_basis,
            nodes: Memo::default(),
            listings: Memo::default(),
            fleet_grains: Memo::default(),
        })
    }

    /// Whether the path still leads to this tree, with these settings.
    pub(crate) fn is_current(&self) -> bool {
        let Location { path, any_folder, .. } = &self.location;
        self.settings_basis.holds()
            && path
                .canonicalize()
                .is_ok_and(|root| *root == *self.root && (*any_folder || is_tree(&root)))
    }

    pub(crate) fn limits(&self) -> Limits {
        self.settings.limits()
    }

    pub(crate) fn nodes(&self) -> Result<Arc<Nodes>> {
        self.nodes.get(&(), |basis| Ok(Arc::new(Nodes::find(&self.root, basis))))
    }

    /// Reads a file given relative to the tree.
    pub(crate) fn read(&self, file: &Path, basis: &mut Basis) -> Result<Source> {
        Source::read(&self.root.join(file), file, &self.limits(), basis)
    }
}
