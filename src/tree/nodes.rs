//! Which file defines which node: `nodes/**/<id>.yml`.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Basis;
use super::files::yaml_stem;
use super::walk::{Walk, walk};
use crate::error::{Code, Error, FileId, Result, did_you_mean, quoted};

pub(crate) struct Nodes {
    root: Arc<Path>,
    /// Its files are sorted by id.
    found: Walk,
}

fn id_of((_, name): &(Arc<Path>, OsString)) -> &[u8] {
    yaml_stem(name).unwrap_or_default()
}

impl Nodes {
    pub(super) fn find(root: &Arc<Path>, basis: &mut Basis) -> Nodes {
        let mut found = walk(root, "nodes", basis);
        found.files.sort_by(|a, b| id_of(a).cmp(id_of(b)));
        Nodes { root: root.clone(), found }
    }

    /// All ids, sorted. It is an error if the list could be incomplete.
    pub(crate) fn ids(&self) -> Result<Vec<String>> {
        if let Some(error) = self.found.problems.iter().find(|problem| !problem.is_warning()) {
            return Err(error.clone());
        }
        let files = self.found.files.chunk_by(|a, b| id_of(a) == id_of(b)).map(|files| &files[0]);
        files
            .map(|file| {
                String::from_utf8(id_of(file).to_vec()).map_err(|_| {
                    Error::new(
                        Code::BadNodeId,
                        "the file's name is not UTF-8, so no minion can have this id",
                    )
                    .at(FileId::of(&file.0.join(&file.1)))
                    .help("rename the file")
                })
            })
            .collect()
    }

    /// Links below `nodes/` that lead nowhere.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Error> {
        self.found.problems.iter().filter(|problem| problem.is_warning())
    }

    /// The node's file, relative to the tree.
    pub(crate) fn file(&self, id: &str) -> Result<PathBuf> {
        let files = &self.found.files;
        let mut paths = files[files.partition_point(|file| id_of(file) < id.as_bytes())..]
            .iter()
            .take_while(|file| id_of(file) == id.as_bytes())
            .map(|(folder, name)| folder.join(name));
        let first = paths.next().ok_or_else(|| self.unknown(id))?;
        let inode =
            |path: &Path| self.root.join(path).metadata().ok().map(|it| (it.dev(), it.ino()));
        match paths.find(|other| inode(other) != inode(&first)) {
            None => Ok(first),
            Some(other) => Err(two_files(&format!("node {}", quoted(id)), &first, &other)),
        }
    }

    fn unknown(&self, id: &str) -> Error {
        let message = format!("there is no node {}", quoted(id));
        // It may be in what could not be read, and Salt must not take it for a minion outside the tree.
        if let Some(problem) = self.found.problems.first() {
            return problem
                .clone()
                .as_warning(false)
                .context(format!("{message} in sight, and this may hide it"));
        }
        let ids = self.found.files.iter().filter_map(|file| str::from_utf8(id_of(file)).ok());
        let hint = did_you_mean(id, ids)
            .unwrap_or_else(|| format!("a node is a file `nodes/**/{id}.yml`"));
        Error::new(Code::UnknownNode, message).with_hint(hint)
    }
}

pub(super) fn two_files(what: &str, one: &Path, other: &Path) -> Error {
    let (first, second) = (one.min(other).to_string_lossy(), one.max(other).display());
    Error::new(Code::DuplicateFile, format!("{what} has two files, {first} and {second}"))
        .at(FileId::new(&first))
        .help("remove or rename one of them")
}
