//! The JSON Schemas, under Python's jsonschema and beside the command.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::common::{Tree, repository, run_with_input, tool};

/// Checks that the schema accepts each text, or rejects each.
#[track_caller]
fn judge(schema: &str, texts: &[impl serde::Serialize + AsRef<str>], is_valid: bool) {
    let mut python = tool("python");
    python.current_dir(repository()).args(["tests/release/validate.py", schema]);
    let problems = run_with_input(&mut python, &serde_json::to_vec(texts).unwrap()).json();
    for (index, text) in texts.iter().enumerate() {
        let problems = problems[index].as_array().unwrap();
        assert_eq!(problems.is_empty(), is_valid, "{}\n{problems:?}", text.as_ref());
    }
}

fn read(pattern: &str) -> Vec<String> {
    let paths = glob::glob(&format!("{}/{pattern}", repository().display())).unwrap();
    paths.map(|path| fs::read_to_string(path.unwrap()).unwrap()).collect()
}

fn is_plain(text: &str) -> bool {
    !text.contains("{{") && !text.contains("{%")
}

fn settings_schema() -> Value {
    serde_json::from_str(&read("schema/settings.json")[0]).unwrap()
}

/// The docs' YAML examples that start with one of these keys, less those of Salt's configuration.
fn examples(keys: &[&str]) -> Vec<String> {
    let pages = [read("*.md"), read("docs/*.md")].concat().concat();
    let blocks = pages.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let fits = |block: &&str| {
        let first = block.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
        let is_salts = block.contains("master_tops:") || block.contains("- saltclass:");
        keys.contains(&first.split(':').next().unwrap()) && is_plain(block) && !is_salts
    };
    blocks.filter(fits).map(str::to_owned).collect()
}

#[test]
fn the_class_schema_takes_examples_and_refuses_slips() {
    let mut files =
        [read("classes-example/classes/**/*.yml"), read("classes-example/nodes/**/*.yml")].concat();
    files.retain(|text| is_plain(text));
    let examples = examples(&["classes", "states", "pillars", "environment"]);
    assert!(files.len() > 10 && !examples.is_empty());
    judge("schema/class.json", &[files, examples, vec![String::new()]].concat(), true);
    let slips =
        ["pillar: {}", "parameters: {}", "classes: {a: b}", "states: [[a]]", "pillars: [a]"];
    judge("schema/class.json", &slips, false);
    judge("schema/class.json", &["ntp: {}", "{states: [a], Pillars: {}}"], false);
    judge("schema/class.json", &["{pillars: [], classes: {}, defaults: 1}", "{}"], true);
}

#[test]
fn the_settings_schema_takes_the_examples() {
    let schema = settings_schema();
    let names: Vec<_> = schema["properties"].as_object().unwrap().keys().map(|it| &**it).collect();
    let examples = examples(&names);
    assert!(examples.len() > 10);
    judge(
        "schema/settings.json",
        &[examples, read("classes-example/saltclass.yml")].concat(),
        true,
    );
}

#[test]
fn the_settings_schema_agrees_with_the_command() {
    let valid = [
        "",
        "{strict: yes, grains: ~, gpg_recipients: [a, b], max_depth: 1000}",
        "silence: [unused-class, {missing-class: 'nodes/*'}]",
        "ext_pillar: [{gpg: ~, optional: true}, {cmd_json: [cmdb]}, {file_tree: files}]",
        "ext_pillar: [{vault: {conf: path=a, url: 'http://127.0.0.1:1', auth: {token: t}}}]",
    ];
    let slips = [
        "gpg_keydri: keys",
        "strict: maybe",
        "max_depth: 1001",
        "max_values: 1MB",
        "aws_kms: {timeout: 0}",
        "nacl.config: {box_type: sealed}",
        "ext_pillar: {gpg: ~}",
        "ext_pillar: [gpg]",
        "ext_pillar: [{cmd_jsn: a}]",
        "ext_pillar: [{cmd_json: a, cmd_yaml: b}]",
        "ext_pillar: [{file_tree: {root: a}}]",
        "ext_pillar: [{file_tree: {root_dir: a, template: true}}]",
        "ext_pillar: [{x509: {days_valid: 1}}]",
        "ext_pillar: [{http_json: {url: 'http://127.0.0.1:1', retries: 11}}]",
        "ext_pillar: [{vault: {conf: path=a, url: 'http://127.0.0.1:1', verify: false}}]",
    ];
    for (texts, is_valid) in [(&valid[..], true), (&slips, false)] {
        judge("schema/settings.json", texts, is_valid);
        for text in texts {
            let run = Tree::new(&[("saltclass.yml", text)]).run(&["list", "nodes"]);
            assert_eq!(run.status == Some(0), is_valid, "{text}\n{}", run.stderr);
        }
    }
}

/// Given a name that is like none it knows, the command lists those that it does.
#[test]
fn the_settings_schema_has_the_commands_names() {
    let known = |settings: &str| -> BTreeSet<String> {
        let tree = Tree::new(&[("saltclass.yml", settings)]);
        let error = saltclass::Inventory::open(tree.path()).unwrap_err();
        let hint = error.hint().unwrap().split(';').next().unwrap();
        let names = hint.trim_start_matches("known here: ").trim_start_matches("there are ");
        names.split(", ").map(str::to_owned).collect()
    };
    let schema = settings_schema();
    let described = |pointer: &str| -> BTreeSet<String> {
        let names = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys();
        names.filter(|name| *name != "optional").cloned().collect()
    };
    let connection = "{vault: {qqqq: 1}, ext_pillar: [vault: path=a]}";
    for (pointer, settings) in [
        ("", "qqqq: 1"),
        ("/properties/aws_kms", "aws_kms: {qqqq: 1}"),
        ("/properties/nacl.config", "nacl.config: {qqqq: 1}"),
        ("/properties/vault", connection),
        (
            "/properties/vault/properties/auth",
            &connection.replace("{qqqq: 1}", "{auth: {qqqq: 1}}"),
        ),
        ("/properties/ext_pillar/items", "ext_pillar: [qqqq: 1]"),
        ("/definitions/command", "ext_pillar: [cmd_json: {qqqq: 1}]"),
        ("/definitions/file_tree", "ext_pillar: [file_tree: {qqqq: 1}]"),
        ("/definitions/http_json", "ext_pillar: [http_json: {qqqq: 1}]"),
        ("/definitions/x509", "ext_pillar: [x509: {qqqq: 1}]"),
    ] {
        assert_eq!(described(pointer), known(settings), "{pointer}");
    }
    let vault = &known("ext_pillar: [vault: {qqqq: 1}]") | &known(connection);
    assert_eq!(described("/definitions/vault"), vault);
}
