//! What has gone missing is refused, and never taken for "no data".

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::Tree;

#[test]
fn a_tree_whose_nodes_are_gone_is_refused() {
    let tree = Tree::new(&[("classes/c.yml", "pillars: {a: 1}")]);
    fs::remove_dir(tree.join("nodes")).unwrap();
    for command in [&["inventory"][..], &["top"], &["list", "nodes"], &["show", "node", "n"]] {
        tree.run(command).refuses(&["no-tree", "no folder `nodes/`"]);
    }
    for half in ["pillar", "tops"] {
        assert!(tree.run(&["adapter", half, "n"]).stdout.contains("saltclass failed"));
    }
    tree.run(&["show", "class", "c"]).succeeds();

    fs::create_dir(tree.join("nodes")).unwrap();
    assert_eq!(tree.run(&["adapter", "pillar", "n"]).stdout.trim(), "{}");
}

#[test]
fn a_link_that_leads_nowhere_is_refused_wherever_a_file_is_optional() {
    let node =
        "{% include 'parts/extra.j2' ignore missing %}\npillars: {a: {{ grains.get('a', 1) }}}";
    let links =
        ["grains", "grains/n.json", "grains/minions", "parts", "nodes/parts", "saltclass.yml"];
    for link in links {
        let tree = Tree::new(&[("nodes/n.yml", node)]);
        assert_eq!(tree.run(&["show", "node", "n", "--key", "a"]).succeeds().stdout, "1\n");
        fs::create_dir_all(tree.join(link).parent().unwrap()).unwrap();
        symlink("unmounted", tree.join(link)).unwrap();
        tree.run(&["show", "node", "n"]).refuses(&["cannot follow the link to unmounted"]);
    }
}

#[test]
fn grains_may_hold_the_numbers_that_python_writes() {
    let node = "pillars: {a: \"{{ grains.a }}\"}";
    let grains = r#"{"a": [NaN, Infinity, -Infinity, "NaN"]}"#;
    let tree = Tree::new(&[("nodes/n.yml", node), ("grains/n.json", grains)]);
    let shown = tree.run(&["show", "node", "n", "--key", "a", "-o", "json"]).succeeds().stdout;
    assert_eq!(shown.trim(), r#""[nan, inf, -inf, 'NaN']""#);
    for wrong in ["{NaN: 1}", r#"{"a": -NaN}"#, r#"{"a": 1NaN}"#, r#"{"a": NaNa}"#] {
        tree.write("grains/n.json", wrong);
        tree.run(&["show", "node", "n"]).refuses(&["invalid JSON"]);
    }
}
