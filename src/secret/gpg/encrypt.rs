//! Encrypts messages to public keys.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use pgp::composed::{ArmorOptions, MessageBuilder};
use pgp::crypto::sym::SymmetricKeyAlgorithm;

use super::public_key::keys_in;
use super::recipient::Recipient;
use super::{KeyInfo, Keyring, exported, program};
use crate::error::{Code, Error, Result};
use crate::tree::Files;

/// The keys to encrypt to. There is always at least one.
#[derive(Clone)]
pub(crate) struct Recipients(Vec<Recipient>);

impl Recipients {
    /// Reads every key in the files, or returns `None` if there are no files.
    pub(crate) fn read(files: &[PathBuf]) -> Result<Option<Recipients>> {
        let mut all = Vec::new();
        for file in files {
            let named =
                |error: Error| error.context(format_args!("the recipient {}", file.display()));
            for key in keys_in(&Files::DISK, file).map_err(named)? {
                all.push(Recipient::of(key).map_err(named)?);
            }
        }
        Ok(Recipients::of(all))
    }

    /// The keys with these ids, if the keyring or `more` has a usable one for each.
    pub(crate) fn find(
        ids: &[String],
        keyring: &Keyring,
        more: Option<&Recipients>,
    ) -> Option<Recipients> {
        let mut usable = more.map(|more| more.0.clone()).unwrap_or_default();
        usable.extend(keyring.recipients(ids));
        let with_id = |id: &String| usable.iter().find(|it| it.info.has(id)).cloned();
        Recipients::of(ids.iter().map(with_id).collect::<Option<_>>()?)
    }

    /// Returns these recipients, and each usable key whose secret half is in the keyring.
    pub(crate) fn and_owner_of(&self, keyring: &Keyring) -> Recipients {
        let own = keyring.recipients(&keyring.key_ids().unwrap_or_default()).into_iter();
        Recipients::of(own.chain(self.0.iter().cloned()).collect()).unwrap_or_else(|| self.clone())
    }

    pub(super) fn of(mut all: Vec<Recipient>) -> Option<Recipients> {
        let mut seen = BTreeSet::new();
        all.retain(|recipient| seen.insert(recipient.id.clone()));
        (!all.is_empty()).then_some(Recipients(all))
    }

    pub(crate) fn ids(&self) -> BTreeSet<String> {
        self.0.iter().map(|recipient| recipient.id.clone()).collect()
    }

    pub(crate) fn infos(&self) -> impl Iterator<Item = &KeyInfo> + Clone {
        self.0.iter().map(|recipient| &recipient.info)
    }

    /// Whether a message to `ids` is for these keys and no others.
    pub(crate) fn are_exactly(&self, ids: &[String]) -> bool {
        self.ids() == ids.iter().cloned().collect()
    }

    /// An armored message in the oldest format with integrity protection, which every gpg reads.
    pub(crate) fn encrypt(&self, plaintext: &[u8]) -> Result<String> {
        // The crate cannot use ElGamal, Brainpool, cv448 and Kyber keys.
        self.natively(plaintext).or_else(|_| self.with_program(plaintext)).map_err(|error| {
            let ids = Vec::from_iter(self.ids()).join(", ");
            Error::new(Code::BadKey, format!("cannot encrypt to {ids}: {error}"))
        })
    }

    fn natively(&self, plaintext: &[u8]) -> pgp::errors::Result<String> {
        let mut random = rand::thread_rng();
        let mut message = MessageBuilder::from_bytes("", plaintext.to_vec())
            .seipd_v1(&mut random, SymmetricKeyAlgorithm::AES256);
        for recipient in &self.0 {
            let (key, subkey) = recipient.native.as_ref().ok_or(pgp::errors::Error::MissingKey)?;
            match subkey {
                Some(index) => message.encrypt_to_key(&mut random, &key.public_subkeys[*index])?,
                None => message.encrypt_to_key(&mut random, key)?,
            };
        }
        message.to_armored_string(random, ArmorOptions::default())
    }

    fn with_program(&self, plaintext: &[u8]) -> io::Result<String> {
        let home = program::scratch_home(&Vec::from_iter(self.0.iter().map(|it| &it.packets)))?;
        let ids = Vec::from_iter(self.ids().iter().map(|id| format!("--recipient={id}!")));
        let mut arguments = vec!["--trust-model=always", "--armor", "--encrypt"];
        arguments.extend(ids.iter().map(String::as_str));
        let output = program::gpg(home.path(), &arguments, plaintext, u64::MAX)?;
        if !output.status.success() {
            return Err(program::error_text(&output));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Keyring {
    /// Returns the keyring's usable public keys, or at least those among `ids`.
    fn recipients(&self, ids: &[String]) -> Vec<Recipient> {
        let keys = match &self.key_files {
            Some(files) => files.iter().flat_map(|file| exported::keys(file)).collect(),
            None if ids.is_empty() => Vec::new(),
            None => {
                let arguments =
                    Vec::from_iter(["--export"].into_iter().chain(ids.iter().map(|id| &**id)));
                let output = program::gpg(&self.folder, &arguments, &[], program::MOST_KEY_BYTES);
                output.map(|output| exported::keys(&output.stdout)).unwrap_or_default()
            }
        };
        keys.into_iter().filter_map(|key| Recipient::of(key?).ok()).collect()
    }
}
