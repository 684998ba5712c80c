//! Chooses the part of a public key to encrypt to.
//!
//! A key file is trusted as given, as with gpg's `--recipient-file`, but its own word on expiry,
//! revocation and use is honoured.

use std::io;
use std::path::Path;

use pgp::composed::{PublicOrSecret, SignedPublicKey};
use pgp::packet::{KeyFlags, Signature, SignatureType};
use pgp::types::{KeyDetails, Timestamp};
use zeroize::Zeroizing;

use super::exported::{self, Key};
use super::{KeyInfo, key_id, program};
use crate::error::{Code, Error, Result};
use crate::tree::{Basis, Files};
use crate::value::Limits;

const HOW_TO_EXPORT: &str =
    "give a file with a public key, as `gpg --armor --export NAME` prints it";

#[derive(Clone)]
pub(super) struct Recipient {
    /// The id of the part that encrypts.
    pub id: String,
    pub info: KeyInfo,
    /// The key as exported, for the gpg program.
    pub packets: Zeroizing<Vec<u8>>,
    /// The key for the crate, if that knows the part, with the index of the subkey if it is one.
    pub native: Option<(SignedPublicKey, Option<usize>)>,
}

pub(super) fn keys_in(files: &Files, file: &Path) -> Result<Vec<Key>> {
    let bytes = files
        .read(file, &Limits::DEFAULT, &mut Basis::default())
        .map_err(|error| error.help(HOW_TO_EXPORT))?;
    exported::keys(&bytes).into_iter().collect::<Option<_>>().ok_or_else(no_key)
}

pub(super) fn no_key() -> Error {
    Error::new(Code::BadKey, "it holds no OpenPGP key, or a damaged one").help(HOW_TO_EXPORT)
}

fn unusable(id: &str, cause: &str) -> Error {
    Error::new(Code::BadKey, format!("the key {id} {cause}"))
        .help("ask its owner for a current export, with an encryption subkey")
}

impl Recipient {
    /// Chooses the part to encrypt to. One that the crate knows is preferred, so that the choice
    /// does not depend on which gpg is installed.
    pub(super) fn of(key: Key) -> Result<Recipient> {
        let native = public_half(&key).ok_or_else(no_key);
        let native = native.and_then(|public| Recipient::natively(public, &key));
        native.or_else(
            |error| if key.has_unknown_parts { Recipient::by_program(key) } else { Err(error) },
        )
    }

    /// Chooses the newest part that may encrypt today, from gpg's listing of the key.
    fn by_program(key: Key) -> Result<Recipient> {
        let listing = listing(&key)?;
        let parts = Vec::from_iter(listing.lines().filter_map(ListedPart::read));
        let (primary, info) =
            parts.first().zip(KeyInfo::all_in(&listing).pop()).ok_or_else(no_key)?;
        if let Some(cause) = primary.flaw {
            return Err(unusable(primary.id, cause));
        }
        let encrypting = || parts.iter().filter(|part| part.encrypts);
        let chosen =
            encrypting().filter(|part| part.flaw.is_none()).max_by_key(|part| part.created);
        let chosen = chosen.ok_or_else(|| match encrypting().find_map(|part| part.flaw) {
            Some(flaw) => unusable(primary.id, &format!("has an encryption subkey that {flaw}")),
            None => unusable(primary.id, "can only sign"),
        })?;
        Ok(Recipient { id: chosen.id.into(), info, packets: key.packets, native: None })
    }

    /// Chooses the newest part of the key that may encrypt today, as gpg does.
    fn natively(key: SignedPublicKey, exported: &Key) -> Result<Recipient> {
        let refuse = |cause: &str| unusable(&key_id(&key), cause);
        let own = own_signature(&key);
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
        Ok(Recipient {
            id: subkey.map_or_else(|| key_id(&key), |index| key_id(&key.public_subkeys[index])),
            info: KeyInfo::of(exported).ok_or_else(no_key)?,
            packets: exported.packets.clone(),
            native: Some((key, subkey)),
        })
    }
}

/// The parts that the crate knows, if the primary key is one of them.
pub(super) fn public_half(key: &Key) -> Option<SignedPublicKey> {
    Some(match key.parse()? {
        PublicOrSecret::Public(key) => key,
        PublicOrSecret::Secret(key) => key.to_public_key(),
    })
}

/// What `gpg --with-colons` says of the key.
pub(super) fn listing(key: &Key) -> Result<String> {
    let unknown = |error: io::Error| {
        Error::new(Code::BadKey, format!("the key is damaged, or needs a newer gpg ({error})"))
            .help("cv448 and ed448 keys need GnuPG 2.4, and Kyber keys 2.5")
    };
    let output = program::scratch_home(&[] as &[&[u8]]).and_then(|home| {
        let arguments = ["--with-colons", "--show-keys"];
        program::gpg(home.path(), &arguments, &key.packets, program::MOST_KEY_BYTES)
    });
    let output = output.map_err(unknown)?;
    let listing = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() || !listing.lines().any(|it| ListedPart::read(it).is_some()) {
        return Err(unknown(program::complaint(&output)));
    }
    Ok(listing)
}

/// A primary key or a subkey in the output of `gpg --with-colons`.
pub(super) struct ListedPart<'a> {
    pub id: &'a str,
    created: u64,
    pub expires: Option<u64>,
    pub encrypts: bool,
    pub is_revoked: bool,
    /// Why it may not be used.
    flaw: Option<&'static str>,
}

impl ListedPart<'_> {
    pub(super) fn read(line: &str) -> Option<ListedPart<'_>> {
        let fields = Vec::from_iter(line.split(':'));
        let ["pub" | "sub" | "sec" | "ssb", validity, _, _, id, created, expires, ..] = fields[..]
        else {
            return None;
        };
        let flaw = match validity {
            "r" => Some("is revoked"),
            "e" => Some("has expired"),
            "i" => Some("is invalid"),
            _ => None,
        };
        let encrypts = fields.get(11)?.contains('e');
        let (created, expires) = (created.parse().ok()?, expires.parse().ok());
        Some(ListedPart { id, created, expires, encrypts, is_revoked: validity == "r", flaw })
    }
}

/// The signature that states the primary key's use and lifetime.
pub(super) fn own_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let on_users = key.details.users.iter().flat_map(|user| &user.signatures);
    let certification =
        newest(key, on_users.filter(|it| it.typ() != Some(SignatureType::CertRevocation)));
    certification.or_else(|| newest(key, key.details.direct_signatures.iter()))
}

/// The latest of the signatures that the key made itself.
pub(super) fn newest<'a>(
    key: &SignedPublicKey,
    signatures: impl Iterator<Item = &'a Signature>,
) -> Option<&'a Signature> {
    let is_own = |signature: &&Signature| {
        signature.issuer_key_id().contains(&&key.legacy_key_id())
            || signature.issuer_fingerprint().contains(&&key.fingerprint())
    };
    signatures.filter(is_own).max_by_key(|signature| signature.created().map(Timestamp::as_secs))
}

/// Returns when a key expires, in seconds since 1970.
pub(super) fn expiry(key: &impl KeyDetails, signature: &Signature) -> Option<u64> {
    let lifetime = signature.key_expiration_time()?.as_secs()?;
    Some(u64::from(key.created_at().as_secs()) + u64::from(lifetime))
}

fn has_expired(key: &impl KeyDetails, signature: &Signature) -> bool {
    expiry(key, signature).is_some_and(|end| end <= Timestamp::now().as_secs().into())
}

/// Whether a key is meant for encryption. Very old keys state no use, and count too.
pub(super) fn may_encrypt(key: &impl KeyDetails, signature: &Signature) -> bool {
    let flags = signature.key_flags();
    key.algorithm().can_encrypt()
        && (flags.encrypt_comms() || flags.encrypt_storage() || flags == KeyFlags::default())
}
