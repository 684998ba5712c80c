//! Files whose stored form is not what a checkout gives, as under git-crypt or LFS.
//!
//! Running the filter would put git-crypt's plaintext on disk, or start a download. So a file that
//! has not changed is taken from the working tree. Any other is withheld, and a comparison that
//! needs it is refused.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Git, failure};
use crate::error::{Error, Result, quoted};

/// Line ends are not among these, as CRLF is read like LF.
const ATTRIBUTES: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

/// The content of a withheld file. It is not UTF-8, so whatever reads the file fails.
pub(super) const PLACEHOLDER: &[u8] = b"\xff";

pub(super) enum Filtered {
    /// The working tree has this version.
    Unchanged,
    /// Why it cannot be read.
    Withheld(Error),
}

/// Those of `files` that a commit's own attributes filter, by their paths in the working tree
/// `folder`. Git may write to `index`.
pub(super) fn among<'a>(
    files: impl Iterator<Item = &'a Path>,
    git: &Git,
    commit: &str,
    folder: &Path,
    index: &Path,
) -> Result<BTreeMap<PathBuf, Filtered>> {
    let answers = git.attributes(commit, &ATTRIBUTES, files, index)?;
    let answers: Vec<&[u8]> = answers.split(|byte| *byte == 0).collect();
    let is_set = |[_, _, value]: &&[&[u8]; 3]| !matches!(*value, b"unspecified" | b"unset");
    let filtered: Vec<_> = answers.as_chunks().0.iter().filter(is_set).collect();
    if filtered.is_empty() {
        return Ok(BTreeMap::new());
    }
    // A submodule may have no working tree any more.
    let unchanged = Git::at(folder).unchanged_since(commit).unwrap_or_default();
    let judge = |[name, attribute, value]: &[&[u8]; 3]| {
        let name = Path::new(OsStr::from_bytes(name));
        let state = match unchanged.contains(name) {
            true => Filtered::Unchanged,
            false => Filtered::Withheld(refusal(name, attribute, value)),
        };
        (folder.join(name), state)
    };
    Ok(filtered.into_iter().map(judge).collect())
}

fn refusal(name: &Path, attribute: &[u8], value: &[u8]) -> Error {
    let rule = if value == b"set" { attribute.to_vec() } else { [attribute, value].join(&b'=') };
    failure(format!(
        "git stores {} under `{}`, and the working tree's file seems to differ",
        quoted(&name.to_string_lossy()),
        rule.escape_ascii()
    ))
    .help(
        "no filter is run, so check the revision out elsewhere and compare with that folder\n\
         if the file was only touched, run `git status` first",
    )
}
