//! Real git, without the user's configuration.

use super::{Tree, run_with_input, tool};

pub fn git_with_input(tree: &Tree, arguments: &[&str], input: &str) -> String {
    let mut git = tool("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(tree.path());
    for setting in ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"] {
        git.args(["-c", setting]);
    }
    run_with_input(git.args(arguments), input.as_bytes()).succeeds().stdout.trim().to_owned()
}

pub fn git(tree: &Tree, arguments: &[&str]) -> String {
    git_with_input(tree, arguments, "")
}

pub fn commit(tree: &Tree) {
    git(tree, &["add", "--all"]);
    git(tree, &["commit", "--quiet", "--allow-empty", "--message", "change"]);
}

/// A repository whose branch `main` has these files.
pub fn repository(files: &[(&str, &str)]) -> Tree {
    let tree = Tree::new(files);
    git(&tree, &["init", "--quiet", "--initial-branch", "main"]);
    commit(&tree);
    tree
}

/// Commits `files` to a branch that starts at `main`, and goes back there.
pub fn branch(tree: &Tree, name: &str, files: &[(&str, &str)]) {
    git(tree, &["checkout", "--quiet", "-B", name, "main"]);
    files.iter().for_each(|(name, text)| tree.write(name, text));
    commit(tree);
    git(tree, &["checkout", "--quiet", "main"]);
}
