//! The work of the secret commands.
//!
//! They change files as saved, byte by byte, and never through YAML or Jinja: a parser would lose
//! comments, and would not see the branches of a template that no node takes.

mod blocks;
mod clear;
mod draft;
mod edit;
mod files;
mod list;
mod rekey;
mod render;

use std::path::PathBuf;

use zeroize::Zeroizing;

use super::Secrets;
use super::gpg::Recipients;
use crate::error::{Code, Error, FileId, Result};
use crate::tree::Basis;
use crate::value::{Scheme, Sealed, View};
use blocks::{Armor, Block};
pub(crate) use edit::Edit;
pub(crate) use list::{Listed, list};
pub(crate) use rekey::Rekey;
pub(crate) use render::render_file;

impl Secrets {
    /// The keys in `given`, else the tree's.
    fn configured_recipients(&self, given: &[PathBuf]) -> Result<Option<Recipients>> {
        Recipients::read(if given.is_empty() { &self.tree.settings.gpg_recipients } else { given })
    }

    pub(crate) fn recipients(&self, given: &[PathBuf]) -> Result<Recipients> {
        self.configured_recipients(given)?.ok_or_else(no_recipients)
    }

    /// A message as lines of a YAML block scalar.
    pub(crate) fn encrypt(
        &self,
        plaintext: &[u8],
        recipients: &Recipients,
        indent: usize,
    ) -> Result<String> {
        let indent = " ".repeat(indent);
        Ok(format!("{indent}{}\n", self.armor(plaintext, recipients)?.on_lines(&indent, "\n")))
    }

    /// Refuses what could not be read back.
    fn armor(&self, plaintext: &[u8], recipients: &Recipients) -> Result<Armor> {
        self.tree.limits().check_file_bytes("the plaintext", plaintext.len() as u64)?;
        Ok(Armor::of_message(&recipients.encrypt(plaintext)?))
    }

    fn open_block(&self, block: &Block, file: FileId) -> Result<Zeroizing<Vec<u8>>> {
        let origin = file.line(block.line);
        let opened = block.armor().and_then(|armor| {
            self.open(&Sealed::new(Scheme::Gpg, &armor.plain(), origin), &mut Basis::default())
        });
        let opened = opened.map_err(|error| {
            error.context("cannot open the secret").at(origin).in_tree(&self.tree.root)
        })?;
        Ok(Zeroizing::new(match opened.view() {
            View::Bytes(bytes) => bytes.to_vec(),
            _ => opened.as_str().unwrap_or_default().into(),
        }))
    }

    /// Whether one of the secret keys at hand has one of these ids.
    fn has_key_among(&self, ids: impl IntoIterator<Item = String>) -> bool {
        let keys = self.keyring(Scheme::Gpg, &mut Basis::default());
        let own = keys.ok().and_then(|keys| keys.0.key_ids().ok()).unwrap_or_default();
        ids.into_iter().any(|id| own.contains(&id))
    }
}

fn no_recipients() -> Error {
    Error::new(Code::BadSetting, "there is no key to encrypt to")
        .help("give --recipient FILE, or set `gpg_recipients` in saltclass.yml")
}
