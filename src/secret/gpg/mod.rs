//! OpenPGP messages: in process where the pgp crate can, through the gpg program where it cannot.

pub(crate) mod armor;
mod keyring;
mod native;
mod program;

use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use crate::error::{Code, Error, Result};
use crate::tree::Settings;
use crate::value::Limits;
pub(crate) use keyring::Keyring;

const SALT_KEYDIR: &str = "/etc/salt/gpgkeys";

/// The folder that the settings name, else Salt's if it is readable, else the user's GnuPG home.
pub(crate) fn keydir(settings: &Settings) -> PathBuf {
    let salts = || Path::new(SALT_KEYDIR).read_dir().is_ok().then(|| SALT_KEYDIR.into());
    settings.gpg_keydir.clone().or_else(salts).unwrap_or_else(user_home)
}

pub(crate) fn user_home() -> PathBuf {
    let named = std::env::var_os("GNUPGHOME").filter(|home| !home.is_empty());
    named.map_or_else(|| std::env::home_dir().unwrap_or_default().join(".gnupg"), PathBuf::from)
}

pub(crate) fn decrypt_armored(
    keyring: &Keyring,
    block: &str,
    limits: &Limits,
) -> Result<Zeroizing<Vec<u8>>> {
    let packets = armor::decode(block).ok_or_else(|| {
        Error::new(Code::UnopenedSecret, "the PGP message is damaged: its armor is not base64")
            .help("paste the whole message again")
    })?;
    keyring.decrypt(&packets, limits)
}

/// Adds to an error about the keys which key would have been needed.
pub(crate) fn with_recipients(error: Error, block: &str) -> Error {
    match armor::decode(block).and_then(|packets| native::recipients(&packets)) {
        Some(ids) if !ids.is_empty() => {
            error.context(format_args!("it is encrypted to {}", ids.join(", ")))
        }
        _ => error,
    }
}
