//! Encrypting every message in a tree to other keys.
//!
//! All is decrypted and encrypted in memory before any file is touched. No journal is kept: a
//! message that already has the new recipients is done, which is how a second run finishes the first.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::blocks::{self, Block};
use super::files::{self, TextFile};
use super::messages;
use crate::Inventory;
use crate::error::{Error, FileId, Result};
use crate::parallel::map_in_order;
use crate::secret::gpg::Recipients;
use crate::value::Scheme;

/// What a rekey would do.
#[derive(Default)]
pub(crate) struct Rekey {
    changes: Vec<Change>,
    leftovers: Vec<PathBuf>,
    /// Messages that have the new recipients already.
    pub done_before: usize,
    /// The ids of keys that open some message now, and will open none.
    pub dropped: BTreeSet<String>,
    /// One for each file or message that could not be opened.
    pub problems: Vec<Error>,
    /// Whether some file has the `pass` stage.
    pub uses_pass: bool,
    /// Whether the keys at hand open the new messages.
    pub stays_readable: bool,
}

struct Change {
    file: TextFile,
    content: Vec<u8>,
    messages: usize,
}

struct Rewriter<'a> {
    inventory: &'a Inventory,
    recipients: &'a Recipients,
    has_new_key: bool,
    file: FileId,
    messages: usize,
    plan: Rekey,
}

impl Rekey {
    pub(crate) fn plan(
        inventory: &Inventory,
        recipients: &Recipients,
        excluded: &[String],
    ) -> Result<Rekey> {
        let found = files::find(inventory, excluded)?;
        let own = inventory.secrets.with_gpg_keys(|keys| keys.key_ids().unwrap_or_default());
        let has_new_key = own.is_ok_and(|own| recipients.ids().iter().any(|id| own.contains(id)));
        let for_file = |name: PathBuf| -> Result<Rekey> {
            let mut plan = Rekey::default();
            let Some(file) = TextFile::read(inventory.tree(), &name)? else { return Ok(plan) };
            let (stages, is_whole) =
                inventory.resolver.cache.renderers.secret_stages(file.first_line());
            plan.uses_pass = stages.contains(&Scheme::Pass);
            let mut rewriter =
                Rewriter { inventory, recipients, has_new_key, file: file.id, messages: 0, plan };
            let content = rewriter.text(&file.bytes, is_whole, None);
            let Rewriter { messages, mut plan, .. } = rewriter;
            if messages > 0 {
                (inventory.tree().limits().check_file_bytes("the new file", content.len() as u64))
                    .map_err(|error| error.at(file.id))?;
                plan.changes.push(Change { file, content, messages });
            }
            Ok(plan)
        };
        let mut all =
            Rekey { leftovers: found.leftovers, stays_readable: has_new_key, ..Rekey::default() };
        for plan in map_in_order(found.names, for_file) {
            let plan =
                plan.unwrap_or_else(|error| Rekey { problems: vec![error], ..Rekey::default() });
            all.changes.extend(plan.changes);
            all.problems.extend(plan.problems);
            all.done_before += plan.done_before;
            all.dropped.extend(plan.dropped.difference(&recipients.ids()).cloned());
            all.uses_pass |= plan.uses_pass;
        }
        Ok(all)
    }

    /// Each file that changes, and how many messages in it.
    pub(crate) fn files(&self) -> impl Iterator<Item = (String, usize)> {
        self.changes.iter().map(|it| (it.file.name.display().to_string(), it.messages))
    }

    /// Writes every new file before it moves any into place, so that a full disk or a folder without
    /// write access changes nothing.
    pub(crate) fn apply(&self) -> Result<()> {
        if let Some(problem) = self.problems.first() {
            return Err(problem.clone());
        }
        for leftover in &self.leftovers {
            // They hold ciphertext only, and nothing reads them.
            std::fs::remove_file(leftover).ok();
        }
        let prepared =
            map_in_order(self.changes.iter().collect(), |it| it.file.prepare(&it.content));
        files::replace(prepared.collect::<Result<_>>()?)
    }
}

impl Rewriter<'_> {
    /// `is_whole` says that the plaintexts are the file's text, which may have messages of its own.
    /// Those are reported at `outer_line`.
    fn text(&mut self, text: &[u8], is_whole: bool, outer_line: Option<u32>) -> Vec<u8> {
        let (mut out, mut done) = (Vec::new(), 0);
        for mut block in blocks::scan(text) {
            block.line = outer_line.unwrap_or(block.line);
            match self.message(&block, text, is_whole) {
                Ok(Some(new)) => {
                    out.extend_from_slice(&text[done..block.range.start]);
                    out.extend(new);
                    done = block.range.end;
                    self.messages += 1;
                }
                Ok(None) => self.plan.done_before += 1,
                Err(problem) => self.plan.problems.push(problem),
            }
        }
        out.extend_from_slice(&text[done..]);
        out
    }

    /// `None` if it needs no change.
    fn message(&mut self, block: &Block, text: &[u8], is_whole: bool) -> Result<Option<Vec<u8>>> {
        let is_done = self.recipients.are(&block.recipients());
        // Whoever rotates may hold the old secret key only.
        if is_done && !self.has_new_key {
            return Ok(None);
        }
        let mut plaintext = messages::open(self.inventory, block, self.file)?;
        let before = self.messages;
        if is_whole {
            plaintext = self.text(&plaintext, false, Some(block.line)).into();
        }
        if is_done && self.messages == before {
            return Ok(None);
        }
        self.plan.dropped.extend(block.recipients());
        let armor = messages::encrypt(self.inventory.tree(), &plaintext, self.recipients);
        Ok(Some(block.respelled(text, &armor.map_err(|it| it.at(self.file.line(block.line)))?)))
    }
}
