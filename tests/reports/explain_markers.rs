//! `explain` on `<<: ${a}` and `!remove`.

use crate::common::Tree;
use crate::{json, rows};

fn tree() -> Tree {
    Tree::new(&[
        (
            "classes/a.yml",
            "pillars:\n  defaults: {port: 80, mods: [gzip]}\n  web: {port: 1}\n  services: {ssh: 22, telnet: 23}\n  ports:\n    - 22\n    - 80\n    - 443\n",
        ),
        (
            "nodes/n.yml",
            "classes: [a]\npillars:\n  web:\n    <<: ${defaults}\n    mods: [tls]\n  services:\n    telnet: !remove\n  ports:\n    - !remove 80\n    - 8080\n",
        ),
    ])
}

fn history(path: &str) -> Vec<String> {
    rows(&json(&tree(), &["explain", "n", path])["history"], &["file", "line", "action"])
}

#[test]
fn a_merged_reference_is_followed_to_its_target() {
    assert_eq!(history("web:port"), ["classes/a.yml 3 set", "nodes/n.yml 4 override"]);
    assert_eq!(history("web:mods"), ["nodes/n.yml 4 set", "nodes/n.yml 5 append"]);
    let answer = json(&tree(), &["explain", "n", "web:mods"]);
    assert_eq!(
        rows(&answer["items"], &["value", "file"]),
        ["gzip classes/a.yml", "tls nodes/n.yml"]
    );
    assert_eq!(rows(&answer["references"], &["path"]), ["defaults:mods"]);
}

#[test]
fn a_removed_key_or_item_names_the_line_that_removed_it() {
    assert_eq!(history("services:telnet"), ["classes/a.yml 4 set", "nodes/n.yml 7 remove"]);
    let text = tree().run(&["explain", "n", "services:telnet"]).succeeds().stdout;
    assert!(text.starts_with("services:telnet is removed"), "{text}");
    assert_eq!(history("services:ssh"), ["classes/a.yml 4 set"]);
    assert_eq!(
        history("ports"),
        ["classes/a.yml 5 set", "nodes/n.yml 9 remove", "nodes/n.yml 8 append"]
    );
    let answer = json(&tree(), &["explain", "n", "ports"]);
    assert_eq!(rows(&answer["items"], &["value", "line"]), ["22 6", "443 8", "8080 10"]);
    assert_eq!(history("ports:1"), ["classes/a.yml 8 set"]);
}
