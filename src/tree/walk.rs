//! Finds every YAML file below a folder, through symlinks but never in circles.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::Basis;
use super::files::{Entry, visit_folder, yaml_stem};
use crate::error::Error;

#[derive(Default)]
pub(crate) struct Walk {
    /// Each file's folder, relative to the tree, and its name.
    pub files: Vec<(Arc<Path>, OsString)>,
    /// Files that look meant to be among them, but end in `.sls` or in capitals.
    pub misnamed: Vec<PathBuf>,
    /// Folders that could not be read; as warnings, links that lead nowhere.
    pub problems: Vec<Error>,
}

/// A folder with several paths is read once, under the path with the fewest links.
pub(crate) fn walk(root: &Path, top: &str, basis: &mut Basis) -> Walk {
    let mut found = Walk::default();
    let mut seen = HashSet::default();
    let mut pending = VecDeque::from([PathBuf::from(top)]);
    while let Some(folder) = pending.pop_front() {
        if root.join(&folder).metadata().is_ok_and(|it| !seen.insert((it.dev(), it.ino()))) {
            continue;
        }
        let folder: Arc<Path> = folder.into();
        let mut below = Vec::new();
        let outcome = visit_folder(root, &folder, basis, |name, entry| match entry {
            Entry::File if yaml_stem(&name).is_some() => found.files.push((folder.clone(), name)),
            Entry::File if is_misnamed(&name) => found.misnamed.push(folder.join(name)),
            Entry::File => {}
            Entry::Folder { is_link } => below.push((folder.join(name), is_link)),
            Entry::BrokenLink(error) => found.problems.push(error.as_warning(true)),
        });
        if let Err(error) = outcome {
            basis.end_with_round();
            found.problems.push(error);
        }
        below.sort();
        for (path, is_link) in below {
            if is_link { pending.push_back(path) } else { pending.push_front(path) }
        }
    }
    found
}

fn is_misnamed(name: &OsStr) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    ["sls", "yml", "yaml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
