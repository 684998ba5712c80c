//! Editing a file's secrets: from the file to a draft with plaintext, and back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::blocks::{self, Block};
use super::draft::{Marked, Marks, Mistake, Plain};
use super::files::{self, TextFile};
use super::{clear, messages};
use crate::Inventory;
use crate::error::{Code, Error, Result};
use crate::secret::Secrets;
use crate::secret::gpg::Recipients;
use crate::value::Scheme;

pub(crate) struct Edit<'a> {
    inventory: &'a Inventory,
    file: TextFile,
    /// The messages that opened.
    opened: Vec<(Block, Plain)>,
    marks: Marks,
    recipients: Recipients,
    pub warnings: Vec<Error>,
}

impl<'a> Edit<'a> {
    /// Settles who the recipients are, so that this cannot fail after the typing.
    pub(crate) fn open(inventory: &'a Inventory, name: &Path, given: &[PathBuf]) -> Result<Self> {
        let file = TextFile::read(inventory.tree(), name)?.ok_or_else(|| {
            Error::new(Code::Unreadable, format!("{} is not a text file", name.display()))
                .help("for an entry of the pass store, use `pass edit`")
        })?;
        let (mut opened, mut problems) = (Vec::new(), Vec::new());
        for block in blocks::scan(&file.bytes) {
            match messages::open(inventory, &block, file.id) {
                Ok(plaintext) => opened.push((block, plaintext)),
                Err(problem) => problems.push(problem),
            }
        }
        if opened.is_empty() && !problems.is_empty() {
            return Err(problems.remove(0));
        }
        let recipients = match messages::configured_recipients(inventory.tree(), given)? {
            Some(recipients) => recipients,
            None => shared_recipients(&inventory.secrets, &opened)
                .ok_or_else(messages::no_recipients)?,
        };
        let plaintexts = opened.iter().map(|(_, plaintext)| plaintext.as_slice());
        let marks = Marks::absent_from(plaintexts.chain([file.bytes.as_slice()]));
        let stays = |problem: Error| problem.context("this stays encrypted").as_warning(true);
        let warnings = problems.into_iter().map(stays).collect();
        Ok(Edit { inventory, file, opened, marks, recipients, warnings })
    }

    /// How a new secret is typed.
    pub(crate) fn example(&self) -> String {
        self.marks.example()
    }

    fn is_crlf(&self) -> bool {
        memmem::find(&self.file.bytes, b"\r\n").is_some()
    }

    pub(crate) fn draft(&self) -> Plain {
        let (mut draft, mut done, is_crlf) = (Plain::default(), 0, self.is_crlf());
        for (index, (block, plaintext)) in self.opened.iter().enumerate() {
            draft.extend_from_slice(&self.file.bytes[done..block.range.start]);
            self.marks.write(&mut draft, index, plaintext, is_crlf);
            done = block.range.end;
        }
        draft.extend_from_slice(&self.file.bytes[done..]);
        draft
    }

    /// Returns how many secrets were encrypted anew, or `None` if the file needed no change.
    pub(crate) fn save(&mut self, draft: &[u8]) -> Result<Option<usize>> {
        let mistake = |(offset, cause): (usize, &str)| {
            let line = 1 + memchr::memchr_iter(b'\n', &draft[..offset]).count();
            Error::new(Code::Syntax, format!("line {line} of the edited text: {cause}"))
                .at(self.file.id)
                .with_hint(format!("a secret is written {}", self.example()))
        };
        if draft.is_empty() && !self.file.bytes.is_empty() {
            return Err(Error::new(Code::Syntax, "the editor left no text").at(self.file.id));
        }
        let marked = self.marks.read(draft).map_err(mistake)?;
        self.check_still_marked(draft, &marked).map_err(mistake)?;
        self.check_clear_text(draft, &marked).map_err(mistake)?;
        let (mut content, mut done, mut encrypted) = (Vec::new(), 0, 0);
        let mut warnings = Vec::new();
        for secret in &marked {
            content.extend_from_slice(&draft[done..secret.range.start]);
            let (message, is_new) = self.message(secret, line_start(&content), &mut warnings)?;
            content.extend(message);
            encrypted += usize::from(is_new);
            done = secret.range.end;
        }
        content.extend_from_slice(&draft[done..]);
        if content == self.file.bytes {
            return Ok(None);
        }
        self.inventory.tree().limits().check_file_bytes("the new file", content.len() as u64)?;
        files::replace(vec![self.file.prepare(&content)?])?;
        self.file.bytes = content;
        self.warnings.extend(warnings);
        self.warnings.extend(self.missing_stage().filter(|_| encrypted > 0));
        Ok(Some(encrypted))
    }

    /// Refuses a plaintext that has lost its marks.
    fn check_still_marked(&self, draft: &[u8], marked: &[Marked]) -> Result<(), (usize, &str)> {
        let kept: BTreeSet<usize> = marked.iter().filter_map(|secret| secret.index).collect();
        for (_, (_, plaintext)) in self.opened.iter().enumerate().filter(|it| !kept.contains(&it.0))
        {
            let lines = plaintext.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            let Some(longest) = lines.max_by_key(|line| line.len()).filter(|it| !it.is_empty())
            else {
                continue;
            };
            let is_bare = |at: &usize| !marked.iter().any(|secret| secret.range.contains(at));
            let bare = Vec::from_iter(memmem::find_iter(draft, longest).filter(is_bare));
            let is_outside =
                |at: &usize| !self.opened.iter().any(|(block, _)| block.range.contains(at));
            if bare.len() > memmem::find_iter(&self.file.bytes, longest).filter(is_outside).count()
            {
                return Err((
                    bare[0],
                    "a secret has lost its marks, and would be saved as plaintext",
                ));
            }
        }
        Ok(())
    }

    /// Refuses new text outside the marks that seems meant to be secret.
    fn check_clear_text(&self, draft: &[u8], marked: &[Marked]) -> Result<(), Mistake> {
        let shown = self.draft();
        let was_marked = self.marks.read(&shown).map_err(|(_, cause)| (0, cause))?;
        let (_, is_whole) =
            self.inventory.resolver.cache.renderers.secret_stages(self.file.first_line());
        clear::check((&shown, &was_marked), (draft, marked), is_whole)
    }

    /// The armor for a secret that follows `before` on its line, and whether it is encrypted anew.
    fn message(
        &self,
        secret: &Marked,
        before: &[u8],
        warnings: &mut Vec<Error>,
    ) -> Result<(Vec<u8>, bool)> {
        let (text, old) = (&self.file.bytes, secret.index.and_then(|index| self.opened.get(index)));
        let plaintext = secret.plaintext(old.map(|(_, plaintext)| plaintext.as_slice()));
        let unchanged = old.filter(|(_, old)| *old == plaintext).map(|(block, _)| block);
        let armor = match unchanged {
            Some(block) => block.armor()?.clone(),
            None => messages::encrypt(self.inventory.tree(), &plaintext, &self.recipients)?,
        };
        if let Some((block, _)) = old {
            if unchanged.is_none() && !self.recipients.are(&block.recipients()) {
                let message = format!(
                    "this secret was encrypted to {}, and now is to {}",
                    block.recipients().join(", "),
                    Vec::from_iter(self.recipients.ids()).join(", ")
                );
                warnings
                    .push(Error::warning(Code::BadKey, message).at(self.file.id.line(block.line)));
            }
            if line_start(&text[..block.range.start]) == before {
                return Ok(match unchanged {
                    Some(_) => (text[block.range.clone()].to_vec(), false),
                    None => (block.respelled(text, &armor), true),
                });
            }
        }
        let spelled = match str::from_utf8(before) {
            Ok(indent) if indent.trim().is_empty() => {
                armor.on_lines(indent, if self.is_crlf() { "\r\n" } else { "\n" })
            }
            _ => armor.on_one_line(),
        };
        Ok((spelled.into(), unchanged.is_none()))
    }

    /// For a file that has just got its first secret.
    fn missing_stage(&self) -> Option<Error> {
        let (stages, _) =
            self.inventory.resolver.cache.renderers.secret_stages(self.file.first_line());
        (self.opened.is_empty() && !stages.contains(&Scheme::Gpg)).then(|| {
            Error::warning(Code::PgpWithoutStage, "the file has no `gpg` stage")
                .at(self.file.id)
                .help("unless another file includes it, make `#!jinja|yaml|gpg` its first line")
        })
    }

    /// A draft that could not be saved, encrypted to the recipients and to the keys at hand.
    pub(crate) fn rescue(&self, draft: &[u8]) -> Result<String> {
        let draft = &Plain::new([self.draft_heading().as_bytes(), draft].concat());
        let with_own =
            self.inventory.secrets.with_gpg_keys(|own| self.recipients.and_owner_of(own));
        with_own.and_then(|all| all.encrypt(draft)).or_else(|_| self.recipients.encrypt(draft))
    }

    /// Keeps another file's draft, or some secret, from being saved as this file's text.
    fn draft_heading(&self) -> String {
        format!("# saltclass draft of {}\n", self.file.name.display())
    }

    /// The draft in a file that holds what [`Edit::rescue`] gave.
    pub(crate) fn resume(&self, path: &Path) -> Result<Plain> {
        let no_draft = || {
            let message =
                format!("{} holds no draft of {}", path.display(), self.file.name.display());
            Error::new(Code::Unreadable, message)
        };
        let file = TextFile::read(self.inventory.tree(), path)?.ok_or_else(no_draft)?;
        let [block] = &blocks::scan(&file.bytes)[..] else { return Err(no_draft()) };
        let plaintext = messages::open(self.inventory, block, file.id)?;
        let draft = plaintext.strip_prefix(self.draft_heading().as_bytes()).ok_or_else(no_draft)?;
        Ok(draft.to_vec().into())
    }
}

/// What stands on the last line of `text`.
fn line_start(text: &[u8]) -> &[u8] {
    &text[memchr::memrchr(b'\n', text).map_or(0, |at| at + 1)..]
}

/// The keys that all the messages are encrypted to, if they agree and each is at hand.
fn shared_recipients(secrets: &Secrets, opened: &[(Block, Plain)]) -> Option<Recipients> {
    let sets = opened.iter().map(|(block, _)| BTreeSet::from_iter(block.recipients()));
    let [ids] = <[_; 1]>::try_from(Vec::from_iter(BTreeSet::from_iter(sets))).ok()?;
    secrets.with_gpg_keys(|keys| Recipients::find(&Vec::from_iter(ids), keys)).ok()?
}
