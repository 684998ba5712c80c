//! The gpg program, for what the pgp crate cannot do: reading a GnuPG home, asking its agent, and
//! the kinds of key and cipher that the crate lacks.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use zeroize::Zeroizing;

use crate::process::{self, Output};
use crate::scratch::Scratch;

/// This is long enough to type a passphrase.
const TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const MOST_KEY_BYTES: u64 = 64 << 20;

pub(super) fn gpg(
    home: &Path,
    arguments: &[&str],
    input: &[u8],
    most_bytes: u64,
) -> io::Result<Output> {
    let mut command = Command::new("gpg");
    command
        .arg("--homedir")
        .arg(home)
        .args(["--batch", "--no-tty", "--status-fd", "2"])
        .args(arguments);
    process::run(&mut command, input, TIMEOUT, most_bytes).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other("the gpg program is not installed"),
        kind => io::Error::new(kind, format!("gpg: {error}")),
    })
}

/// Exports the keys that have no passphrase. gpg skips the others, and then exits with an error.
pub(super) fn export_secret_keys(home: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    Ok(gpg(home, &["--pinentry-mode", "error", "--export-secret-keys"], &[], MOST_KEY_BYTES)?
        .stdout)
}

pub(super) fn secret_key_ids(home: &Path) -> io::Result<Vec<String>> {
    let listing = gpg(home, &["--with-colons", "--list-secret-keys"], &[], MOST_KEY_BYTES)?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let keys = listing.lines().filter(|line| line.starts_with("sec:") || line.starts_with("ssb:"));
    Ok(keys.filter_map(|line| line.split(':').nth(4)).map(str::to_owned).collect())
}

pub(super) fn decrypt(
    home: &Path,
    packets: &[u8],
    most_bytes: u64,
) -> io::Result<Zeroizing<Vec<u8>>> {
    let arguments = ["--skip-verify", "--output", "-", "--decrypt"];
    let output = gpg(home, &arguments, packets, most_bytes)?;
    // The exit status also reports other recipients' keys; only this line vouches for the data.
    let reports =
        |status| output.stderr.lines().any(|line| line.strip_prefix("[GNUPG:] ") == Some(status));
    if reports("DECRYPTION_OKAY") && !reports("DECRYPTION_FAILED") {
        return Ok(output.stdout);
    }
    Err(error_text(&output))
}

pub(super) fn error_text(output: &Output) -> io::Error {
    let last = output.stderr.lines().rfind(|line| line.starts_with("gpg: "));
    io::Error::other(
        last.map_or_else(|| format!("gpg ended with {}", output.status), str::to_owned),
    )
}

/// A private home with these exported keys. It is removed when dropped, or however the run ends.
pub(super) fn scratch_home(keys: &[impl AsRef<[u8]>]) -> io::Result<Scratch> {
    let home = Scratch::new(&std::env::temp_dir(), "saltclass-")?;
    // Nobody is there to answer a prompt. The agent ends by itself when its home is gone.
    std::fs::write(home.path().join("gpg.conf"), "pinentry-mode error\n")?;
    for keys in keys {
        gpg(home.path(), &["--import"], keys.as_ref(), MOST_KEY_BYTES)?;
    }
    Ok(home)
}
