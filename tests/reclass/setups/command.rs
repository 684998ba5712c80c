//! `adapter reclass`, beside the real `reclass` command.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{comparable, inventory, reclass};
use crate::common::gpg::Gpg;
use crate::common::{Run, Tree, repository, run, tool};

fn ours(tree: &Tree, arguments: &[&str]) -> Run {
    tree.run(&[&["adapter", "reclass"], arguments].concat())
}

fn data(run: Run) -> Value {
    comparable(serde_yaml::from_str(&run.succeeds().stdout).unwrap())
}

#[track_caller]
fn agreed(tree: &Tree, line: &str) -> Value {
    let arguments = Vec::from_iter(line.split(' '));
    let answer = data(ours(tree, &arguments));
    assert_eq!(answer, data(reclass(tree, "cli.main", &arguments)), "{line}");
    answer
}

#[test]
fn nodes_and_inventories_have_reclasss_shapes() {
    let tree = inventory();
    assert_eq!(agreed(&tree, "-b . --nodeinfo web1")["exports"], json!({"address": "a"}));
    assert_eq!(agreed(&tree, "-b . --inventory")["classes"]["base"], json!(["db1", "web1"]));
    agreed(&tree, "-b . -i -o json -y -r -1 -0 -s yaml_fs");
    agreed(&tree, "--inventory-base=. -an eu.web1 --output=json");
}

#[test]
fn json_keeps_the_order_of_keys_and_yaml_sorts_them() {
    let tree = inventory();
    let keys = |run: Run| {
        let node: serde_yaml::Mapping = serde_yaml::from_str(&run.succeeds().stdout).unwrap();
        let parameters = node["parameters"].as_mapping().unwrap();
        Vec::from_iter(node.keys().chain(parameters.keys()).cloned())
    };
    for format in ["json", "yaml"] {
        let arguments = ["-b", ".", "-n", "web1", "-o", format];
        assert_eq!(keys(ours(&tree, &arguments)), keys(reclass(&tree, "cli.main", &arguments)));
    }
}

#[test]
fn flags_name_the_folders_and_skip_classes() {
    let tree = inventory();
    tree.write("hosts/n.yml", "classes: [service.gone, c]");
    tree.write("roles/c.yml", "parameters: {a: 1}");
    let node = agreed(&tree, "-b . -u hosts -c roles -z True -x service -n n");
    assert_eq!(node["parameters"]["a"], 1);
    let strict = ours(&tree, &["-b", ".", "-u", "hosts", "-c", "roles", "-z", "False", "-n", "n"]);
    assert_eq!(strict.status, Some(65));
}

#[test]
fn settings_come_from_the_current_folder_and_not_from_the_base() {
    let (tree, here) = (inventory(), Tree::new(&[]));
    tree.write("reclass-config.yml", "default_environment: of_base");
    let base = tree.path().to_str().unwrap();
    assert_eq!(agreed(&here, &format!("-b {base} -n db1"))["environment"], "base");
    assert_eq!(data(ours(&here, &["--path", base, "-n", "db1"]))["environment"], "of_base");

    let config = format!("inventory_base_uri: {base}\noutput: json\nclass_mappings: ['lo* base']");
    here.write("kapicorp-reclass-config.yml", config);
    assert_eq!(agreed(&here, "-n lone")["classes"], json!(["base"]));
    assert!(ours(&here, &["-n", "lone"]).stdout.starts_with('{'));
    here.write("reclass-config.yml", format!("inventory_base_uri: {base}\ndefault_environment: e"));
    assert_eq!(data(ours(&here, &["-n", "lone"]))["environment"], "e");
}

#[test]
fn failures_have_reclasss_statuses_and_print_no_data() {
    let tree = inventory();
    tree.write("nodes/reference.yml", "parameters: {a: '${b}'}");
    tree.write("nodes/class.yml", "classes: [gone]");
    tree.write("nodes/clash.yml", "classes: [base]\nparameters: {z: {a: 1}}");
    tree.write("more/syntax.yml", "parameters: [");
    for (line, status) in [
        ("-b . -n reference", 65),
        ("-b . -n class", 65),
        ("-b . -n clash", 65),
        ("-b . -i", 65),
        ("-b . -n stranger", 74),
        ("-b gone -i", 74),
        ("-b . -u gone -i", 74),
        ("-b . -u more -n syntax", 1),
        ("-b .", 2),
        ("-b . -i -n db1", 2),
    ] {
        let arguments = Vec::from_iter(line.split(' '));
        for ended in [ours(&tree, &arguments), reclass(&tree, "cli.main", &arguments)] {
            assert_eq!((ended.status, &*ended.stdout), (Some(status), ""), "{line}: {ended:?}");
        }
    }
    // reclass means to give this status here, but crashes first.
    assert_eq!(ours(&tree, &["-b", ".", "-u", "classes", "-i"]).status, Some(78));
    assert!(ours(&tree, &["-b", ".", "-n", "class"]).stderr.contains("nodes/class.yml:1"));
}

#[test]
fn under_the_name_reclass_the_program_is_that_command() {
    let (tree, bin) = (Tree::new(&[("nodes/a.b.yml", "")]), Tree::new(&[]));
    symlink(env!("CARGO_BIN_EXE_saltclass"), bin.join("reclass")).unwrap();
    bin.write("reclass-config.yml", format!("inventory_base_uri: {}", tree.path().display()));
    let mut shell = tool("sh");
    shell.args(["-c", "\"$0\" -n a.b"]).arg(bin.join("reclass"));
    let node = data(run(shell.current_dir(bin.join("nodes")).env("HOME", "/nonexistent")));
    assert_eq!(node["parameters"]["_reclass_"]["name"], json!({"full": "a.b", "short": "a"}));
}

#[test]
fn secrets_open_unless_they_are_redacted() {
    let keys = repository().join("classes-example/keys");
    let public = keys.join("THROWAWAY-public.asc");
    let message = Gpg::empty().encrypt("hunter2", &["--recipient-file", public.to_str().unwrap()]);
    let node = format!("#!yaml|gpg\nparameters: {{a: {message:?}}}\nexports: {{b: '${{a}}'}}");
    let tree = Tree::new(&[("nodes/n.yml", &node)]);
    let opened = data(ours(&tree, &["-b", ".", "-n", "n", "--gpg-keydir", keys.to_str().unwrap()]));
    assert_eq!([&opened["parameters"]["a"], &opened["exports"]["b"]], ["hunter2"; 2]);
    let hidden = data(ours(&tree, &["-b", ".", "-n", "n", "--redact"]));
    assert_eq!([&hidden["parameters"]["a"], &hidden["exports"]["b"]], ["<secret>"; 2]);
    assert_eq!(ours(&tree, &["-b", ".", "-n", "n"]).never_says("hunter2").status, Some(65));
}
