//! Opens every secret in a finished pillar.

use zeroize::Zeroizing;

use super::{IfBusy, Secrets};
use crate::error::{Code, Error, Result};
use crate::tree::Basis;
use crate::value::{Joined, Kind, Limits, Plaintext, Scheme, Sealed, Secret, Value, View};

impl Secrets {
    /// The same data with each secret open. They stay secret leaves, which `Debug` hides.
    pub(crate) fn open_all(&self, pillar: &Value, warnings: &mut Vec<Error>) -> Result<Value> {
        let mut opener = Opener {
            secrets: self,
            pillar,
            limits: self.tree.limits(),
            bytes: 0,
            warnings,
            if_busy: IfBusy::Skip,
            skipped: false,
        };
        // Threads meet the same secrets in the same order. Each first opens those that no other is
        // busy with, or they would all wait for one.
        let earlier_warnings = opener.warnings.len();
        let opened = opener.value(pillar);
        if !opener.skipped {
            return opened;
        }
        opener.warnings.truncate(earlier_warnings);
        Opener { bytes: 0, if_busy: IfBusy::Wait, ..opener }.value(pillar)
    }
}

pub(super) fn cannot_open(cause: Error, path: &str, sealed: &Sealed) -> Error {
    cause.context(format_args!("cannot open the secret `{path}`")).at(sealed.origin)
}

struct Opener<'a> {
    secrets: &'a Secrets,
    pillar: &'a Value,
    limits: Limits,
    /// Of all plaintext so far: a small message can hold a large one.
    bytes: u64,
    warnings: &'a mut Vec<Error>,
    if_busy: IfBusy,
    skipped: bool,
}

impl Opener<'_> {
    fn value(&mut self, value: &Value) -> Result<Value> {
        match &value.kind {
            _ if !value.summary().has_secrets => Ok(value.clone()),
            Kind::Secret(secret) => {
                let opened = match &**secret {
                    Secret::Open(_) => value.clone(),
                    Secret::Sealed(sealed) => self.sealed(sealed, value)?,
                    Secret::Joined(joined) => {
                        let mut bytes = Zeroizing::new(Vec::new());
                        self.join(joined, value, &mut bytes)?;
                        Secret::Open(Plaintext::new(bytes)).at(value.origin)
                    }
                };
                Ok(opened.at(value.origin))
            }
            _ => value.map_children(|child| self.value(child)),
        }
    }

    /// `leaf` is the value in the pillar that `sealed` is, or is a part of.
    fn sealed(&mut self, sealed: &Sealed, leaf: &Value) -> Result<Value> {
        let error = match self.secrets.try_open(sealed, self.if_busy, &mut Basis::default()) {
            Some(Ok(plaintext)) => {
                self.bytes += plaintext.summary().bytes;
                self.limits.check_node_bytes(self.bytes).map_err(|error| error.at(leaf.origin))?;
                return Ok(plaintext);
            }
            None => {
                self.skipped = true;
                return Ok("".into());
            }
            Some(Err(error)) => error,
        };
        let path = self.pillar.path_to(leaf).unwrap_or_default();
        let error = cannot_open(error, &path, sealed);
        let may_stay_sealed =
            sealed.scheme == Scheme::Gpg && !self.secrets.tree.settings.gpg_decrypt_must_succeed;
        if !may_stay_sealed || error.kind() == Code::Limit {
            return Err(error);
        }
        self.warnings.push(error.as_warning(true));
        Ok(Value::from(&*sealed.text))
    }

    fn join(&mut self, joined: &Joined, leaf: &Value, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        for part in &joined.parts {
            let part = match part.as_secret() {
                Some(Secret::Joined(inner)) => {
                    crate::stack::with_stack(|| self.join(inner, leaf, out))?;
                    continue;
                }
                Some(Secret::Sealed(sealed)) => &self.sealed(sealed, leaf)?,
                Some(Secret::Open(_)) | None => part,
            };
            match part.view() {
                View::Bytes(bytes) => out.extend_from_slice(bytes),
                _ => out.extend_from_slice(part.to_text().unwrap_or_default().as_bytes()),
            }
        }
        while joined.trim_newlines && out.len() > start && out.ends_with(b"\n") {
            out.pop();
        }
        Ok(())
    }
}
