//! `diff` with real git.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::common::{Tree, run, run_with_input, tool};
use crate::{json, rows};

fn git_with_input(tree: &Tree, arguments: &[&str], input: &str) -> String {
    let mut git = tool("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(tree.path());
    git.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]);
    run_with_input(git.args(arguments), input.as_bytes()).succeeds().stdout.trim().to_owned()
}

fn git(tree: &Tree, arguments: &[&str]) -> String {
    git_with_input(tree, arguments, "")
}

fn commit(tree: &Tree) {
    git(tree, &["add", "--all"]);
    git(tree, &["commit", "--quiet", "--allow-empty", "--message", "change"]);
}

/// The tree is the subfolder `salt`.
fn repository(files: &[(&str, &str)]) -> Tree {
    let tree = Tree::new(files);
    git(&tree, &["init", "--quiet", "--initial-branch", "main"]);
    commit(&tree);
    tree
}

fn changes(tree: &Tree, revisions: &[&str]) -> Vec<String> {
    rows(
        &json(tree, &[&["diff", "--path", "salt"], revisions].concat())["changes"],
        &["path", "old", "new"],
    )
}

#[test]
fn links_lead_to_the_revision_and_nothing_is_touched() {
    let outside = Tree::new(&[("c.yml", "pillars: {c: 1}")]);
    let tree = repository(&[
        ("salt/nodes/n.yml", "classes: [lib.a, b, c, d]"),
        ("salt/classes/d.yml", "pillars: {d: 1}"),
        ("lib/a.yml", "pillars: {a: 1}"),
        ("b.yml", "pillars: {b: 1}"),
        (".gitattributes", "*.yml export-ignore\n"),
    ]);
    symlink("../../lib", tree.join("salt/classes/lib")).unwrap();
    symlink(tree.join("b.yml"), tree.join("salt/classes/b.yml")).unwrap();
    symlink(outside.join("c.yml"), tree.join("salt/classes/c.yml")).unwrap();
    symlink("loop", tree.join("salt/loop")).unwrap();
    commit(&tree);
    tree.write("lib/a.yml", "pillars: {a: 2}");
    tree.write("b.yml", "pillars: {b: 2}");
    let index = std::fs::read(tree.join(".git/index")).unwrap();
    assert_eq!(changes(&tree, &["HEAD"]), ["a 1 2", "b 1 2"]);
    assert_eq!(std::fs::read(tree.join(".git/index")).unwrap(), index);
    assert_eq!(tree.read("b.yml"), "pillars: {b: 2}");

    let scratch = tempfile::tempdir().unwrap();
    run(tree
        .command(&["diff", "--path", "salt", "HEAD"])
        .env("TMPDIR", scratch.path())
        .env("GIT_DIR", ".git"))
    .succeeds();
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn submodules_are_read_at_their_commit() {
    let library = repository(&[("a.yml", "pillars: {a: 1}")]);
    let tree = repository(&[("salt/nodes/n.yml", "classes: [lib.a]")]);
    git(
        &tree,
        &["submodule", "add", "--quiet", library.path().to_str().unwrap(), "salt/classes/lib"],
    );
    commit(&tree);
    tree.write("salt/classes/lib/a.yml", "pillars: {a: 2}");
    git(&tree, &["-C", "salt/classes/lib", "commit", "--quiet", "--all", "--message", "change"]);
    commit(&tree);
    assert_eq!(changes(&tree, &["HEAD~", "HEAD"]), ["a 1 2"]);

    git(&tree, &["rm", "--quiet", "salt/classes/lib"]);
    assert!(changes(&tree, &["HEAD"]).contains(&"a 2 null".to_owned()));
    git(&tree, &["clone", "--quiet", ".", "clone"]);
    tree.run(&["diff", "--path", "clone/salt", "HEAD"])
        .refuses(&["salt/classes/lib is not initialised"]);
}

#[test]
fn untracked_grains_serve_both_sides() {
    let node = "pillars:\n  os: {{ grains.os }}\n";
    let tree = repository(&[("salt/nodes/m.yml", node), ("salt/nodes/n.yml", node)]);
    tree.write("salt/grains/m.yml", "os: a");
    commit(&tree);
    tree.write("salt/grains/m.yml", "os: b");
    tree.write("salt/grains/n.yml", "os: c");
    assert_eq!(changes(&tree, &["HEAD"]), ["os a b"]);

    tree.write("salt/saltclass.yml", "grains: ../grains.json");
    commit(&tree);
    tree.write("grains.json", r#"{"m": {"os": "d"}, "n": {"os": "e"}}"#);
    tree.run(&["diff", "--path", "salt", "HEAD", "--exit-code"]).succeeds();
}

#[test]
fn revision_names() {
    let tree = repository(&[("README", "")]);
    for value in [1, 2] {
        tree.write("salt/nodes/n.yml", format!("pillars: {{a: {value}}}"));
        commit(&tree);
    }
    assert_eq!(json(&tree, &["diff", "--path", "salt", "HEAD~2"])["added"], json!(["n"]));
    git(&tree, &["update-ref", "refs/tags/--all", "HEAD~"]);
    assert_eq!(changes(&tree, &["HEAD~..HEAD"]), ["a 1 2"]);
    assert_eq!(changes(&tree, &["HEAD...HEAD~"]), [""; 0]);
    assert!(
        tree.run(&["diff", "--path", "salt", "--", "--all"]).succeeds().stdout.contains("1 → 2")
    );
    assert_eq!(tree.run(&["diff", "--path", "salt", "--", "--output=x"]).status, Some(2));
}

#[test]
fn a_revision_cannot_write_outside_its_folder() {
    let tree = repository(&[("salt/nodes/n.yml", "")]);
    let nodes = git(&tree, &["rev-parse", "HEAD:salt/nodes"]);
    let salt = git_with_input(
        &tree,
        &["mktree"],
        &format!("040000 tree {nodes}\tnodes\n040000 tree {nodes}\t..\n"),
    );
    let root = git_with_input(&tree, &["mktree"], &format!("040000 tree {salt}\tsalt\n"));
    tree.run(&["diff", "--path", "salt", &root]).refuses(&["leaves its folder"]);
}

#[test]
fn a_node_fails_once_its_pass_entry_is_deleted() {
    let tree = repository(&[
        ("salt/saltclass.yml", "pass_dir: store\npass_variable_prefix: 'pass:'\n"),
        ("salt/nodes/m.yml", "#!yaml|pass\npillars: {a: 'pass:db/m'}\n"),
        ("salt/nodes/n.yml", "#!yaml|pass\npillars: {a: 'pass:db/n'}\n"),
        ("salt/store/db/m.gpg", "sealed"),
        ("salt/store/db/n.gpg", "sealed"),
    ]);
    let report =
        |revisions: &[&str]| json(&tree, &[&["diff", "--path", "salt"], revisions].concat());
    std::fs::remove_file(tree.join("salt/store/db/n.gpg")).unwrap();
    assert_eq!(
        rows(&report(&["HEAD"])["errors"], &["code", "file", "line", "nodes"]),
        [r#"unopened-secret nodes/n.yml 2 ["n"]"#]
    );
    commit(&tree);
    assert_eq!(report(&["HEAD~", "HEAD"])["failed"], json!(["n"]));
    assert_eq!(report(&["HEAD", "HEAD~"])["fixed"], json!(["n"]));
    std::fs::remove_dir_all(tree.join("salt/store")).unwrap();
    let without = report(&["HEAD"]);
    assert_eq!([&without["failed"], &without["still_failing"]], [&json!(["m"]), &json!(["n"])]);
}
