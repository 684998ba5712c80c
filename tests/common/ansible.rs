//! The real ansible-core.

use std::os::unix::fs::PermissionsExt;

use super::{Run, Tree, run, tool};

/// Runs one of Ansible's programs with the tree as its inventory. Every connection is local.
pub fn ansible(tree: &Tree, program: &str, arguments: &[&str]) -> Run {
    let script = "#!/bin/sh\nexec \"$SALTCLASS\" --path \"$HOME\" adapter ansible \"$@\"\n";
    tree.write("hosts", script);
    std::fs::set_permissions(tree.join("hosts"), PermissionsExt::from_mode(0o755)).unwrap();
    run(tool(program)
        .current_dir(tree.path())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", tree.path())
        .env("SALTCLASS", env!("CARGO_BIN_EXE_saltclass"))
        .env("LC_ALL", "C.UTF-8")
        // Ansible's libraries warn of each other.
        .env("PYTHONWARNINGS", "ignore")
        .env("ANSIBLE_TRANSPORT", "local")
        .env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true")
        .args(["-i", "./hosts"])
        .args(arguments))
}
