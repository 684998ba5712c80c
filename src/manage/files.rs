//! Finding a tree's text files, and replacing them atomically.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use tempfile::TempPath;

use crate::Inventory;
use crate::error::{Code, Error, FileId, Result};
use crate::secret::gpg;
use crate::tree::{Basis, Tree, pattern, read_bytes};

const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
const TEMPORARY_PREFIX: &str = ".saltclass-new-";

pub(super) struct TextFile {
    /// Relative to the tree, if it is in the tree.
    pub name: PathBuf,
    pub id: FileId,
    /// Free of links, so that replacing the file keeps them.
    real: PathBuf,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Found {
    pub names: Vec<PathBuf>,
    /// Temporary files of a run that was killed.
    pub leftovers: Vec<PathBuf>,
}

/// Every file of the tree, once each and sorted: a template may include any of them.
pub(super) fn find(inventory: &Inventory, excluded: &[String]) -> Result<Found> {
    let Tree { root, settings, .. } = &**inventory.tree();
    let excluded = Vec::from_iter(excluded.iter().map(|it| pattern(it.trim_end_matches('/'))));
    let foreign = [gpg::keydir(settings), inventory.secrets.store.folder.clone()];
    let foreign = foreign.iter().chain(&settings.pass_gnupghome);
    let mut seen: HashSet<PathBuf> = foreign.filter_map(|it| it.canonicalize().ok()).collect();
    seen.remove(&**root);
    // A link upward would take in the tree's neighbours.
    seen.extend(root.ancestors().skip(1).map(Path::to_owned));
    let (mut found, mut pending) = (Found::default(), VecDeque::from([PathBuf::new()]));
    while let Some(name) = pending.pop_front() {
        let fail = |error: io::Error| {
            Error::new(Code::Unreadable, format!("cannot be read: {error}"))
                .at(FileId::of(&name))
                .help("if it holds no secrets, pass it over with --exclude")
        };
        let path = root.join(&name);
        if path.is_symlink() && !path.exists() {
            continue;
        }
        let real = path.canonicalize().map_err(fail)?;
        if !seen.insert(real.clone()) {
            continue;
        }
        let metadata = real.metadata().map_err(fail)?;
        if !metadata.is_dir() {
            // The tree cannot use a larger file.
            if metadata.is_file() && metadata.len() <= settings.max_file_bytes {
                found.names.push(name);
            }
            continue;
        }
        for entry in fs::read_dir(&real).map_err(fail)? {
            let entry = entry.map_err(fail)?;
            let (own, child) = (entry.file_name(), name.join(entry.file_name()));
            let own = own.to_string_lossy();
            let is_excluded = excluded.iter().any(|it| it.matches_path(&child) || it.matches(&own));
            if own.starts_with(TEMPORARY_PREFIX) {
                found.leftovers.push(entry.path());
            } else if !is_excluded && !VERSION_CONTROL.contains(&&*own) {
                // Links go last, so that a file is called by its own name.
                if entry.path().is_symlink() {
                    pending.push_back(child)
                } else {
                    pending.push_front(child)
                }
            }
        }
    }
    found.names.sort();
    Ok(found)
}

impl TextFile {
    /// `None` for a binary file.
    pub(super) fn read(tree: &Tree, name: &Path) -> Result<Option<TextFile>> {
        let (id, path) = (FileId::of(name), tree.root.join(name));
        let bytes =
            read_bytes(&path, &tree.limits(), &mut Basis::default()).map_err(|it| it.at(id))?;
        let real = path.canonicalize().unwrap_or(path);
        Ok((!bytes.contains(&0)).then(|| TextFile { name: name.into(), id, real, bytes }))
    }

    pub(super) fn first_line(&self) -> &str {
        let line =
            self.bytes.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default();
        str::from_utf8(line).unwrap_or_default().trim_start_matches('\u{feff}')
    }

    fn unwritable(&self, error: io::Error) -> Error {
        Error::new(Code::Output, format!("cannot be written: {error}")).at(self.id)
    }

    /// Writes the new content beside the file, with the file's mode and, where allowed, its owner.
    pub(super) fn prepare(&self, content: &[u8]) -> Result<Replacement<'_>> {
        let write = || {
            let old = self.real.metadata()?;
            let mut new =
                tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(self.folder())?;
            new.write_all(content)?;
            // Only root can give a file away, and only a member can give it to a group.
            fchown(&new, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&new, None, Some(old.gid())))
                .ok();
            new.as_file().set_permissions(old.permissions())?;
            new.as_file().sync_all()?;
            Ok(Replacement { file: self, new: new.into_temp_path() })
        };
        write().map_err(|error| self.unwritable(error))
    }

    fn folder(&self) -> &Path {
        self.real.parent().unwrap_or(&self.real)
    }

    fn check_unchanged(&self) -> Result<()> {
        if fs::read(&self.real).is_ok_and(|now| now == self.bytes) {
            return Ok(());
        }
        Err(Error::new(Code::Output, "something else has changed the file meanwhile").at(self.id))
    }
}

/// Dropping it leaves the file as it was.
pub(super) struct Replacement<'a> {
    file: &'a TextFile,
    new: TempPath,
}

/// Moves the new files into place, unless something else has changed one of the old.
pub(super) fn replace(all: Vec<Replacement<'_>>) -> Result<()> {
    all.iter().try_for_each(|it| it.file.check_unchanged())?;
    let folders: HashSet<&Path> = all.iter().map(|it| it.file.folder()).collect();
    for Replacement { file, new } in all {
        new.persist(&file.real).map_err(|error| file.unwritable(error.error))?;
    }
    for folder in folders {
        // Some file systems cannot sync a folder, and the files are in place either way.
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
    }
    Ok(())
}
