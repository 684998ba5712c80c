//! A scratch home for the real gpg.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{run, run_with_input, tool};

pub struct Gpg {
    home: TempDir,
    program: PathBuf,
}

impl Gpg {
    pub fn empty() -> Gpg {
        Gpg::of("gpg")
    }

    /// An empty home for GnuPG 2.5, which has cv448, Kyber and OCB.
    pub fn newest() -> Gpg {
        Gpg::of("gpg-2.5")
    }

    fn of(program: &str) -> Gpg {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let home = tempfile::Builder::new().permissions(private).tempdir().unwrap();
        Gpg { home, program: tool(program).get_program().into() }
    }

    /// The folder with this gpg, as a `PATH`.
    pub fn programs(&self) -> &Path {
        self.program.parent().unwrap()
    }

    /// A home with one cv25519 key.
    pub fn with_key(name: &str) -> Gpg {
        let gpg = Gpg::empty();
        gpg.generate(name, "cv25519", "");
        gpg
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--homedir").arg(self.home());
        command
            .args(["--batch", "--quiet", "--trust-model", "always", "--pinentry-mode", "loopback"])
            .args(arguments);
        command
    }

    /// A signing key with an encryption subkey of the given algorithm.
    pub fn generate(&self, name: &str, algorithm: &str, passphrase: &str) {
        run(&mut self.command(&[
            "--passphrase",
            passphrase,
            "--quick-gen-key",
            name,
            "ed25519",
            "sign",
            "never",
        ]))
        .succeeds();
        let fingerprint = &self.fields(name, "fpr", 9)[0];
        run(&mut self.command(&[
            "--passphrase",
            passphrase,
            "--quick-add-key",
            fingerprint,
            algorithm,
            "encr",
            "never",
        ]))
        .succeeds();
    }

    /// One column of each record of a kind, in `--with-colons` output.
    pub fn fields(&self, name: &str, record: &str, column: usize) -> Vec<String> {
        let listing =
            run(&mut self.command(&["--with-colons", "--with-keygrip", "--list-keys", name]))
                .succeeds()
                .stdout;
        let rows = listing.lines().map(|line| line.split(':').collect::<Vec<_>>());
        rows.filter(|row| row[0] == record).map(|row| row[column].to_owned()).collect()
    }

    /// The id of the encryption subkey.
    pub fn key_id(&self, name: &str) -> String {
        self.fields(name, "sub", 4).remove(0)
    }

    pub fn public_key(&self, name: &str) -> String {
        run(&mut self.command(&["--armor", "--export", name])).succeeds().stdout
    }

    pub fn secret_key(&self, name: &str) -> String {
        run(&mut self.command(&["--armor", "--export-secret-keys", name])).succeeds().stdout
    }

    /// An armored message. `arguments` name the recipients.
    pub fn encrypt(&self, plaintext: impl AsRef<[u8]>, arguments: &[&str]) -> String {
        run_with_input(self.command(arguments).args(["--armor", "--encrypt"]), plaintext.as_ref())
            .succeeds()
            .stdout
    }

    pub fn decrypt(&self, message: &str) -> Vec<u8> {
        run_with_input(&mut self.command(&["--decrypt"]), message.as_bytes())
            .succeeds()
            .stdout_bytes
    }

    pub fn stop_agent(&self) {
        let mut gpgconf = Command::new(self.programs().join("gpgconf"));
        run(gpgconf.arg("--homedir").arg(self.home()).args(["--kill", "all"]));
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        self.stop_agent();
    }
}

/// `text` as a YAML block scalar whose lines stand at `indent`.
pub fn block(text: &str, indent: usize) -> String {
    text.lines().fold("|\n".to_owned(), |out, line| format!("{out}{:indent$}{line}\n", ""))
}
