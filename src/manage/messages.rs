//! Opening and making the PGP messages in a tree's files.

use std::path::PathBuf;

use zeroize::Zeroizing;

use super::blocks::{Armor, Block};
use crate::Inventory;
use crate::error::{Code, Error, FileId, Result};
use crate::secret::gpg::Recipients;
use crate::tree::{Basis, Tree};
use crate::value::{Scheme, Sealed, View};

/// The keys in `given`, else the tree's, if it names any.
pub(super) fn configured_recipients(tree: &Tree, given: &[PathBuf]) -> Result<Option<Recipients>> {
    Recipients::read(if given.is_empty() { &tree.settings.gpg_recipients } else { given })
}

/// The keys in `given`, else the tree's.
pub(crate) fn recipients(tree: &Tree, given: &[PathBuf]) -> Result<Recipients> {
    configured_recipients(tree, given)?.ok_or_else(no_recipients)
}

pub(super) fn no_recipients() -> Error {
    Error::new(Code::BadSetting, "there is no key to encrypt to")
        .help("give --recipient FILE, or set `gpg_recipients` in saltclass.yml")
}

/// A message as lines of a YAML block scalar.
pub(crate) fn block_scalar(
    tree: &Tree,
    plaintext: &[u8],
    recipients: &Recipients,
    indent: usize,
) -> Result<String> {
    let indent = " ".repeat(indent);
    Ok(format!("{indent}{}\n", encrypt(tree, plaintext, recipients)?.on_lines(&indent, "\n")))
}

/// Refuses what could not be read back.
pub(super) fn encrypt(tree: &Tree, plaintext: &[u8], recipients: &Recipients) -> Result<Armor> {
    tree.limits().check_file_bytes("the plaintext", plaintext.len() as u64)?;
    Ok(Armor::of_message(&recipients.encrypt(plaintext)?))
}

pub(super) fn open(
    inventory: &Inventory,
    block: &Block,
    file: FileId,
) -> Result<Zeroizing<Vec<u8>>> {
    let origin = file.line(block.line);
    let opened = block.armor().and_then(|armor| {
        let sealed = Sealed::new(Scheme::Gpg, &armor.plain(), origin);
        inventory.secrets.open(&sealed, &mut Basis::default())
    });
    let opened = opened.map_err(|error| {
        error.context("cannot open the secret").at(origin).in_tree(&inventory.tree().root)
    })?;
    Ok(Zeroizing::new(match opened.view() {
        View::Bytes(bytes) => bytes.to_vec(),
        _ => opened.as_str().unwrap_or_default().into(),
    }))
}
