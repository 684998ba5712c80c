//! Encrypting to public keys.
//!
//! A key file is trusted as given, as with gpg's `--recipient-file`, but its own word on expiry,
//! revocation and use is honoured.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use pgp::composed::{ArmorOptions, MessageBuilder, PublicOrSecret, SignedPublicKey};
use pgp::crypto::sym::SymmetricKeyAlgorithm;
use pgp::packet::{KeyFlags, Signature, SignatureType};
use pgp::ser::Serialize;
use pgp::types::{KeyDetails, Timestamp};

use super::{Keyring, key_id, program};
use crate::error::{Code, Error, Result};
use crate::tree::{Basis, read_bytes};
use crate::value::Limits;

/// Never empty.
#[derive(Clone)]
pub(crate) struct Recipients(Vec<Recipient>);

#[derive(Clone)]
struct Recipient {
    key: SignedPublicKey,
    /// The part that encrypts: a subkey's index, or `None` for the primary key.
    subkey: Option<usize>,
}

impl Recipients {
    /// Every key in the files. `None` if there are no files.
    pub(crate) fn read(files: &[PathBuf]) -> Result<Option<Recipients>> {
        let mut all = Vec::new();
        for file in files {
            let named =
                |error: Error| error.context(format_args!("the recipient {}", file.display()));
            for key in keys_in(file).map_err(named)? {
                all.push(Recipient::of(key).map_err(named)?);
            }
        }
        Ok(Recipients::of(all))
    }

    /// The keys with these ids, if the keyring has a usable one for each.
    pub(crate) fn find(ids: &[String], keyring: &Keyring) -> Option<Recipients> {
        let keys = keyring.public_keys(ids);
        let with_id = |id: &String| {
            let has_id = |key: &&SignedPublicKey| {
                key_id(*key) == *id || key.public_subkeys.iter().any(|it| key_id(it) == *id)
            };
            Recipient::of(keys.iter().find(has_id)?.clone()).ok()
        };
        Recipients::of(ids.iter().map(with_id).collect::<Option<_>>()?)
    }

    /// These, and each usable key whose secret half is in the keyring.
    pub(crate) fn and_owner_of(&self, keyring: &Keyring) -> Recipients {
        let own = keyring.public_keys(&keyring.key_ids().unwrap_or_default());
        let own = own.into_iter().filter_map(|key| Recipient::of(key).ok());
        Recipients::of(own.chain(self.0.iter().cloned()).collect()).unwrap_or_else(|| self.clone())
    }

    fn of(mut all: Vec<Recipient>) -> Option<Recipients> {
        let mut seen = BTreeSet::new();
        all.retain(|recipient| seen.insert(recipient.id()));
        (!all.is_empty()).then_some(Recipients(all))
    }

    pub(crate) fn ids(&self) -> BTreeSet<String> {
        self.0.iter().map(Recipient::id).collect()
    }

    /// Whether a message to `ids` is for these keys and no others.
    pub(crate) fn are(&self, ids: &[String]) -> bool {
        self.ids() == ids.iter().cloned().collect()
    }

    /// An armored message in the oldest format with integrity protection, which every gpg reads.
    pub(crate) fn encrypt(&self, plaintext: &[u8]) -> Result<String> {
        // The crate cannot use ElGamal and Brainpool keys.
        self.natively(plaintext).or_else(|_| self.with_program(plaintext)).map_err(|error| {
            let ids = Vec::from_iter(self.ids()).join(", ");
            Error::new(Code::BadKey, format!("cannot encrypt to {ids}: {error}"))
        })
    }

    fn natively(&self, plaintext: &[u8]) -> pgp::errors::Result<String> {
        let mut random = rand::thread_rng();
        let mut message = MessageBuilder::from_bytes("", plaintext.to_vec())
            .seipd_v1(&mut random, SymmetricKeyAlgorithm::AES256);
        for Recipient { key, subkey } in &self.0 {
            match subkey {
                Some(index) => message.encrypt_to_key(&mut random, &key.public_subkeys[*index])?,
                None => message.encrypt_to_key(&mut random, key)?,
            };
        }
        message.to_armored_string(random, ArmorOptions::default())
    }

    fn with_program(&self, plaintext: &[u8]) -> io::Result<String> {
        let keys: Result<Vec<_>, _> = self.0.iter().map(|it| it.key.to_bytes()).collect();
        let home = program::scratch_home(&keys.map_err(io::Error::other)?)?;
        let ids = Vec::from_iter(self.ids().iter().map(|id| format!("--recipient={id}!")));
        let mut arguments = vec!["--trust-model=always", "--armor", "--encrypt"];
        arguments.extend(ids.iter().map(String::as_str));
        let output = program::gpg(home.path(), &arguments, plaintext, u64::MAX)?;
        if !output.status.success() {
            return Err(program::complaint(&output));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Keyring {
    /// At least those among `ids` that it has.
    fn public_keys(&self, ids: &[String]) -> Vec<SignedPublicKey> {
        if !self.is_home() || ids.is_empty() {
            return self.keys.iter().map(|key| key.to_public_key()).collect();
        }
        let arguments = Vec::from_iter(["--export"].into_iter().chain(ids.iter().map(|id| &**id)));
        let exported = program::gpg(&self.folder, &arguments, &[], program::MOST_KEY_BYTES);
        exported.ok().and_then(|output| parse(&output.stdout).ok()).unwrap_or_default()
    }
}

fn parse(exported: &[u8]) -> pgp::errors::Result<Vec<SignedPublicKey>> {
    let public = |key| match key {
        PublicOrSecret::Public(key) => key,
        PublicOrSecret::Secret(key) => key.to_public_key(),
    };
    PublicOrSecret::from_reader_many(exported)?.0.map(|key| key.map(public)).collect()
}

fn keys_in(file: &Path) -> Result<Vec<SignedPublicKey>> {
    let help = "give a file with a public key, as `gpg --armor --export NAME` prints it";
    let bytes =
        read_bytes(file, &Limits::DEFAULT, &mut Basis::default()).map_err(|it| it.help(help))?;
    let mut starts = Vec::from_iter(memchr::memmem::find_iter(&bytes, "-----BEGIN PGP P"));
    if starts.is_empty() {
        starts.push(0);
    }
    let keys = |start: &usize| parse(&bytes[*start..]).ok().filter(|keys| !keys.is_empty());
    let all: Option<Vec<_>> = starts.iter().map(keys).collect();
    let no_key =
        || Error::new(Code::BadKey, "it holds no OpenPGP key, or a damaged one").help(help);
    Ok(all.ok_or_else(no_key)?.concat())
}

impl Recipient {
    /// Chooses the newest part of the key that may encrypt today, as gpg does.
    fn of(key: SignedPublicKey) -> Result<Recipient> {
        let refuse = |cause: &str| {
            Error::new(Code::BadKey, format!("the key {} {cause}", key_id(&key)))
                .help("ask its owner for a current export, with an encryption subkey")
        };
        let on_users = key.details.users.iter().flat_map(|user| &user.signatures);
        let certification =
            newest(&key, on_users.filter(|it| it.typ() != Some(SignatureType::CertRevocation)));
        let own = certification.or_else(|| newest(&key, key.details.direct_signatures.iter()));
        if !key.details.revocation_signatures.is_empty() {
            return Err(refuse("is revoked"));
        }
        if own.is_some_and(|own| has_expired(&key, own)) {
            return Err(refuse("has expired"));
        }
        let mut cause = "can only sign";
        let mut usable = Vec::new();
        for (index, subkey) in key.public_subkeys.iter().enumerate() {
            let of_type =
                |wanted| subkey.signatures.iter().filter(move |it| it.typ() == Some(wanted));
            match newest(&key, of_type(SignatureType::SubkeyBinding)) {
                Some(binding) if !may_encrypt(subkey, binding) => {}
                None => {}
                Some(_) if of_type(SignatureType::SubkeyRevocation).count() > 0 => {
                    cause = "has an encryption subkey that is revoked";
                }
                Some(binding) if has_expired(subkey, binding) => {
                    cause = "has an encryption subkey that has expired";
                }
                Some(_) => usable.push((subkey.created_at().as_secs(), index)),
            }
        }
        let subkey = usable.into_iter().max().map(|(_, index)| index);
        if subkey.is_none() && !own.is_some_and(|own| may_encrypt(&key, own)) {
            return Err(refuse(cause));
        }
        Ok(Recipient { key, subkey })
    }

    fn id(&self) -> String {
        self.subkey.map_or_else(|| key_id(&self.key), |it| key_id(&self.key.public_subkeys[it]))
    }
}

/// The latest of the signatures that the key made itself.
fn newest<'a>(
    key: &SignedPublicKey,
    signatures: impl Iterator<Item = &'a Signature>,
) -> Option<&'a Signature> {
    let is_own = |signature: &&Signature| {
        signature.issuer_key_id().contains(&&key.legacy_key_id())
            || signature.issuer_fingerprint().contains(&&key.fingerprint())
    };
    signatures.filter(is_own).max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

fn has_expired(key: &impl KeyDetails, signature: &Signature) -> bool {
    let lifetime = signature.key_expiration_time().and_then(|it| it.as_secs());
    lifetime.is_some_and(|it| {
        key.created_at().as_secs().saturating_add(it) <= Timestamp::now().as_secs()
    })
}

/// Very old keys state no use.
fn may_encrypt(key: &impl KeyDetails, signature: &Signature) -> bool {
    let flags = signature.key_flags();
    key.algorithm().can_encrypt()
        && (flags.encrypt_comms() || flags.encrypt_storage() || flags == KeyFlags::default())
}
