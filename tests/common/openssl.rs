//! Keys and certificates made and judged by the real openssl, in a tree's folder.

use super::{Run, Tree, run, run_with_input, tool};

pub const P256: &str = "ecparam -name prime256v1 -genkey";

impl Tree {
    pub fn openssl(&self, arguments: &str) -> Run {
        run(tool("openssl").current_dir(self.path()).args(shlex::split(arguments).unwrap()))
    }

    /// `<name>.key`, which `generate` prints, and `<name>.crt`. It is a root unless `more` names a CA.
    pub fn authority(&self, name: &str, generate: &str, more: &str) {
        self.write(&format!("{name}.key"), self.openssl(generate).succeeds().stdout);
        let request =
            format!("req -x509 -days 3650 -key {name}.key -out {name}.crt -subj /CN={name} {more}");
        self.openssl(&request).succeeds();
    }

    /// The root `ca`, and `server`, which it issued for 127.0.0.1.
    pub fn server_certificate(&self) {
        self.authority("ca", P256, "-addext keyUsage=keyCertSign");
        let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        self.authority("server", P256, leaf);
    }
}

/// What `openssl <arguments>` prints for this input.
pub fn inspect(arguments: &str, input: &str) -> String {
    run_with_input(tool("openssl").args(arguments.split(' ')), input.as_bytes()).succeeds().stdout
}
