//! Decryption with the pgp crate.

use std::io::Read;

use pgp::composed::{DecryptionOptions, Edata, Esk, Message, SignedSecretKey, TheRing};
use pgp::crypto::sym::SymmetricKeyAlgorithm::{AES128, AES192, AES256};
use pgp::packet::{DataMode, ProtectedDataConfig};
use zeroize::Zeroizing;

/// Real messages have two or three layers; one can be built to decompress to itself.
const MOST_LAYERS: usize = 8;

/// The key ids that a message is encrypted to, or `None` if it is no message. A hidden recipient's
/// id is all zeros.
pub(crate) fn recipients(packets: &[u8]) -> Option<Vec<String>> {
    let Message::Encrypted { esk, .. } = Message::from_bytes(packets).ok()? else {
        return Some(Vec::new());
    };
    let name = |packet: &Esk| match packet {
        Esk::PublicKeyEncryptedSessionKey(packet) => match (packet.id(), packet.fingerprint()) {
            (Ok(id), _) => Some(id.to_string().to_uppercase()),
            (_, Ok(Some(fingerprint))) => Some(format!("{fingerprint:X}")),
            _ => Some("0".repeat(16)),
        },
        Esk::SymKeyEncryptedSessionKey(_) => None,
    };
    Some(esk.iter().filter_map(name).collect())
}

/// Whether the crate has the message's cipher. In GnuPG's OCB format it has only AES.
pub(super) fn has_cipher_of(packets: &[u8]) -> bool {
    let Ok(Message::Encrypted { edata: Edata::GnupgAeadData { reader }, .. }) =
        Message::from_bytes(packets)
    else {
        return true;
    };
    matches!(reader.config(), ProtectedDataConfig::GnupgAead(config)
        if matches!(config.sym_alg, AES128 | AES192 | AES256))
}

/// Decrypts a message. It reads at most one byte more than `most_bytes`, so that the caller can
/// detect a compression bomb.
pub(super) fn decrypt(
    packets: &[u8],
    keys: &[SignedSecretKey],
    most_bytes: u64,
) -> pgp::errors::Result<Zeroizing<Vec<u8>>> {
    let mut message = Message::from_bytes(packets)?;
    if message.is_encrypted() {
        let ring = TheRing {
            secret_keys: keys.iter().collect(),
            // GnuPG 2.4 writes its own OCB packets by default.
            decrypt_options: DecryptionOptions::new().enable_gnupg_aead(),
            ..TheRing::default()
        };
        message = message.decrypt_the_ring(ring, true)?.0;
    }
    for _ in 0..MOST_LAYERS {
        if message.literal_data_header()?.is_some() {
            break;
        }
        message = message.decompress()?;
    }
    let mode = message.literal_data_header()?.map(|header| header.mode());
    let mode = mode.ok_or_else(|| std::io::Error::other("the message holds no data"))?;
    let mut plaintext = Zeroizing::new(Vec::new());
    message.take(most_bytes.saturating_add(1)).read_to_end(&mut plaintext)?;
    // Carriage returns are dropped, as gpg does for a message made with --textmode.
    if matches!(mode, DataMode::Text | DataMode::Utf8) && plaintext.len() as u64 <= most_bytes {
        plaintext.retain(|byte| *byte != b'\r');
    }
    Ok(plaintext)
}
