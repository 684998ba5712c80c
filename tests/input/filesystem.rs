//! Odd things in the tree neither hang nor silently drop a class that was asked for.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::common::{Run, Tree, run, tool};

fn tree_asking_for(class: &str) -> Tree {
    Tree::new(&[
        ("nodes/n.yml", &format!("classes: ['{class}']")),
        ("classes/s/a.yml", "states: [a]"),
    ])
}

#[test]
fn folder_loops_are_skipped_and_one_file_counts_once() {
    let tree = tree_asking_for("s.*");
    symlink(".", tree.join("nodes/again")).unwrap();
    symlink("..", tree.join("classes/s/up")).unwrap();
    fs::create_dir(tree.join("nodes/by-role")).unwrap();
    symlink("../n.yml", tree.join("nodes/by-role/n.yml")).unwrap();
    symlink("n.yml", tree.join("nodes/twin.yml")).unwrap();
    assert_eq!(tree.run(&["list", "nodes"]).succeeds().stdout, "n\ntwin\n");
    assert_eq!(tree.run(&["list", "classes"]).succeeds().stdout, "s.a\n");
    assert_eq!(tree.show("n").json()["__saltclass__"]["states"], json!(["a"]));
}

#[test]
fn a_link_that_leads_nowhere_fails_the_node_that_asks_for_it() {
    for (class, link) in [
        ("b", "classes/b.yml"),
        ("s.*", "classes/s/b.yml"),
        ("lib.b", "classes/lib"),
        ("lib.*", "classes/lib"),
    ] {
        for target in ["gone", link.rsplit('/').next().unwrap()] {
            let tree = tree_asking_for(class);
            symlink(target, tree.join(link)).unwrap();
            tree.show("n").refuses(&[link, "cannot follow the link"]);
            tree.write("nodes/n.yml", "classes: [s.a]");
            tree.show("n").succeeds();
        }
    }
}

#[test]
fn a_broken_link_among_the_nodes_may_hide_one() {
    let tree = tree_asking_for("s.a");
    symlink("gone", tree.join("nodes/site")).unwrap();
    assert!(tree.run(&["inventory"]).succeeds().stderr.contains("nodes/site: cannot follow"));
    tree.show("other").refuses(&["nodes/site", "may hide it"]);
}

#[test]
fn editor_backups_are_not_classes_or_nodes() {
    let tree = tree_asking_for("s.*");
    for folder in ["classes/s", "nodes"] {
        for name in ["b.yml~", "#b.yml#", ".b.yml.swp", "b.yml.orig", "._b.yml"] {
            tree.write(&format!("{folder}/{name}"), b"\xff[");
        }
        symlink("user@host.1234", tree.join(folder).join(".#b.yml")).unwrap();
    }
    let all = tree.run(&["inventory", "--strict", "-o", "json"]).json();
    assert_eq!(all.as_object().unwrap().len(), 1);
    assert_eq!(all["n"]["__saltclass__"]["classes"], json!(["s.a"]));
}

#[test]
fn a_fifo_is_refused_unopened() {
    for name in ["classes/s/b.yml", "saltclass.yml", "nodes/fifo.yml"] {
        let tree = tree_asking_for("s.*");
        run(tool("mkfifo").arg(tree.join(name))).succeeds();
        let failed = tree.run(&["inventory"]);
        assert_eq!(failed.status, Some(1));
        assert!(
            failed.stderr.contains(&format!("{name}: this is not a regular file")),
            "{}",
            failed.stderr
        );
    }
}

#[test]
fn a_folder_named_like_a_class_file_is_refused() {
    let tree = tree_asking_for("b");
    fs::create_dir(tree.join("classes/b.yml")).unwrap();
    tree.show("n").refuses(&["classes/b.yml: this is not a regular file"]);
}

/// Root reads everything, so as root the command runs as nobody, from a copy that nobody can reach.
fn run_unprivileged(tree: &Tree, arguments: &[&str]) -> Run {
    if tree.path().metadata().unwrap().uid() != 0 {
        return tree.run(arguments);
    }
    fs::set_permissions(tree.path(), PermissionsExt::from_mode(0o755)).unwrap();
    run(tool("cp").arg(env!("CARGO_BIN_EXE_saltclass")).arg(tree.path())).succeeds();
    run(Command::new(tree.join("saltclass"))
        .args(arguments)
        .current_dir(tree.path())
        .uid(65534)
        .gid(65534))
}

#[test]
fn what_cannot_be_read_is_an_error() {
    for (class, locked) in [
        ("s.a", "classes/s"),
        ("s.*", "classes/s"),
        ("s.a", "classes/s/a.yml"),
        ("s.a", "nodes/site"),
    ] {
        let tree = tree_asking_for(class);
        tree.write("nodes/site/m.yml", "");
        fs::set_permissions(tree.join(locked), PermissionsExt::from_mode(0o000)).unwrap();
        run_unprivileged(&tree, &["top"])
            .refuses(&[&format!("{locked}: cannot be read: Permission denied")]);
        fs::set_permissions(tree.join(locked), PermissionsExt::from_mode(0o700)).unwrap();
    }
}

#[test]
fn odd_folder_names_are_only_names() {
    let outer = Tree::new(&[]);
    let root = "Zürich [old] {x} *, $HOME %s/東京";
    outer.write(&format!("{root}/nodes/a b/#1/n.yml"), "classes: ['größe.*']");
    outer.write(&format!("{root}/classes/größe/mit leer.yml"), "{% include 'ü.j2' %}");
    outer.write(&format!("{root}/ü.j2"), "states: [ok]");
    let latin1 = outer.join(root).join("nodes").join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&latin1).unwrap();
    fs::write(latin1.join("m.yml"), "states: [too]").unwrap();
    let top = || outer.run(&["top", "--path", root, "-o", "json"]);
    assert_eq!(top().json(), json!({"base": {"m": ["too"], "n": ["ok"]}}));

    fs::write(latin1.join(OsStr::from_bytes(b"caf\xe9.yml")), "").unwrap();
    top().refuses(&["name is not UTF-8"]);
}
