//! OpenPGP messages: in process where the pgp crate can, through the gpg program where it cannot.

pub(crate) mod armor;
#[cfg(feature = "cli")]
pub(crate) mod blocks;
#[cfg(feature = "cli")]
mod encrypt;
mod exported;
#[cfg(feature = "cli")]
mod key_info;
mod keyring;
mod native;
mod program;
mod public_key;
#[cfg(feature = "cli")]
mod recipient;
#[cfg(feature = "cli")]
mod rules;
#[cfg(feature = "cli")]
pub(crate) mod search;

use std::path::{Path, PathBuf};

use pgp::types::KeyDetails;

use crate::error::{Code, Error, Result};
use crate::tree::Settings;
#[cfg(feature = "cli")]
pub(crate) use encrypt::Recipients;
#[cfg(feature = "cli")]
pub(crate) use key_info::{KeyInfo, KnownKeys, Mismatch};
pub(crate) use keyring::Keyring;
pub(crate) use native::recipients;
#[cfg(feature = "cli")]
pub(crate) use rules::{Rule, Rules};

const SALT_KEYDIR: &str = "/etc/salt/gpgkeys";

/// The folder that the settings name, else Salt's if it is readable, else the user's GnuPG home.
pub(crate) fn keydir(settings: &Settings) -> PathBuf {
    let salts = || Path::new(SALT_KEYDIR).read_dir().is_ok().then(|| SALT_KEYDIR.into());
    settings.gpg_keydir.clone().or_else(salts).unwrap_or_else(user_home)
}

pub(super) fn user_home() -> PathBuf {
    let named = std::env::var_os("GNUPGHOME").filter(|home| !home.is_empty());
    named.map_or_else(|| std::env::home_dir().unwrap_or_default().join(".gnupg"), PathBuf::from)
}

/// A key's id as gpg prints it.
fn key_id(key: &impl KeyDetails) -> String {
    key.legacy_key_id().to_string().to_uppercase()
}

/// The packets in an armored message.
pub(super) fn packets(block: &str) -> Result<Vec<u8>> {
    armor::decode(block).ok_or_else(|| {
        Error::new(Code::UnopenedSecret, "the PGP message is damaged: its armor is not base64")
            .with_hint("paste the whole message again")
    })
}

/// Adds to an error about the keys which key would have been needed.
pub(super) fn with_recipients(error: Error, packets: &[u8]) -> Error {
    match recipients(packets) {
        Some(ids) if !ids.is_empty() => {
            error.context(format_args!("it is encrypted to {}", ids.join(", ")))
        }
        _ => error,
    }
}
