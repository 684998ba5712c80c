//! Files whose stored form is not what a checkout gives, as under git-crypt or LFS.
//!
//! Running the filter would put git-crypt's plaintext on disk, or start a download. So a file that
//! has not changed is taken from the working tree. Any other is withheld, and an answer that
//! needs it is refused.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::{Git, Module, failure};
use crate::error::{Error, Result, quoted};
use crate::tree::Basis;
use crate::tree::watch::Stamp;

/// These attributes make a checkout differ from the stored file. Those for line ends are left out,
/// as CRLF is read like LF.
const ATTRIBUTES: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

pub(super) struct FilteredFile {
    /// The stamp of the working tree's file, if that file was the same as in the commit.
    unchanged: Option<Stamp>,
    refusal: Error,
}

impl FilteredFile {
    /// Fails unless the working tree's file at `path` is this version.
    pub(super) fn require(&self, path: &Path) -> Result<()> {
        let is_unchanged = self.unchanged.is_some_and(|then| then == Stamp::of(path));
        if is_unchanged { Ok(()) } else { Err(self.refusal.clone()) }
    }
}

/// Finds which of `files` are filtered, by the commit's own attributes and the repository's. Their
/// copies in the working tree are added to `basis`.
pub(super) fn find_filtered<'a>(
    files: impl Iterator<Item = &'a Path>,
    Module { git, folder, commit }: &Module,
    basis: &mut Basis,
) -> Result<BTreeMap<PathBuf, FilteredFile>> {
    let answers = git.attributes(commit, &ATTRIBUTES, files)?;
    let answers: Vec<&[u8]> = answers.split(|byte| *byte == 0).collect();
    let is_set = |[_, _, value]: &&[&[u8]; 3]| !matches!(*value, b"unspecified" | b"unset");
    let filtered: Vec<_> = answers.as_chunks().0.iter().filter(is_set).collect();
    if filtered.is_empty() {
        return Ok(BTreeMap::new());
    }
    // The stamps come first, so that a change while git compares is noticed.
    let stamp = |[name, ..]: &&[&[u8]; 3]| {
        let path = folder.join(OsStr::from_bytes(name));
        basis.watch(&path).ok();
        Stamp::of(&path)
    };
    let stamps: Vec<_> = filtered.iter().map(stamp).collect();
    // A submodule may have no working tree any more.
    let unchanged = Git::at(folder).unchanged_since(commit).unwrap_or_default();
    let judge = |([name, attribute, value], stamp): (&[&[u8]; 3], Stamp)| {
        let name = Path::new(OsStr::from_bytes(name));
        let unchanged = unchanged.contains(name).then_some(stamp);
        (name.to_owned(), FilteredFile { unchanged, refusal: refusal(name, attribute, value) })
    };
    Ok(filtered.into_iter().zip(stamps).map(judge).collect())
}

fn refusal(name: &Path, attribute: &[u8], value: &[u8]) -> Error {
    let rule = if value == b"set" { attribute.to_vec() } else { [attribute, value].join(&b'=') };
    failure(format!(
        "git stores {} under `{}`, and the working tree's file seems to differ",
        quoted(&name.to_string_lossy()),
        rule.escape_ascii()
    ))
    .with_hint(
        "no filter is run, so check the revision out elsewhere and use that folder\n\
         if the file was only touched, run `git status` first",
    )
}
