//! `adapter ansible`, as the inventory script of the real ansible-core.

use serde_json::{Value, json};

use crate::common::Tree;
use crate::common::ansible::ansible;

#[test]
fn ansible_gets_a_group_for_each_class_and_state() {
    let tree = Tree::new(&[
        ("classes/role/web-front.yml", "states: [nginx.conf, zürich]\npillars: {http_port: 80}"),
        ("classes/all.yml", "states: [_meta]"),
        ("nodes/web1.yml", "classes: [role.web-front, all]"),
        ("nodes/web2.yml", "classes: [role.web-front]"),
        ("nodes/lone.yml", ""),
    ]);
    let listed = ansible(&tree, "ansible-inventory", &["--list"]).quietly().json();
    for group in ["role_web_front", "nginx_conf", "zürich"] {
        assert_eq!(listed[group]["hosts"], json!(["web1", "web2"]), "{group}");
    }
    assert_eq!([&listed["all_"], &listed["_meta_"]], [&json!({"hosts": ["web1"]}); 2]);
    assert_eq!(listed["ungrouped"]["hosts"], json!(["lone"]));
    assert_eq!(listed["_meta"]["hostvars"]["web2"], tree.show("web2").json());
    let host = tree.run(&["adapter", "ansible", "--host", "web2"]).quietly().json();
    assert_eq!(host, tree.show("web2").json());
}

#[test]
fn a_play_gets_strings_as_they_are() {
    let data = json!({
        "sum": "{{ 1 + 1 }}",
        "nested": [{"block": "{% if true %}x{% endif %}", "comment": "a{# b #}"}],
        "header": "#jinja2:variable_start_string:'[%',variable_end_string:'%]'\n[% 1 %]",
        "{{ 2 + 2 }}": "key",
        "plain": ["007", 7, true, null, "[1]"],
    });
    let play = "- hosts: n\n  gather_facts: false\n  tasks:\n  - copy: \
                {content: '{{ data|to_json }}', dest: '{{ playbook_dir }}/seen.json'}";
    let tree = Tree::new(&[
        ("nodes/n.yml", &format!("#!json\n{}", json!({"pillars": {"data": data}}))),
        ("play.yml", play),
    ]);
    let python = "ansible_python_interpreter={{ ansible_playbook_python }}";
    ansible(&tree, "ansible-playbook", &["-c", "local", "-e", python, "play.yml"]).succeeds();
    assert_eq!(serde_json::from_str::<Value>(&tree.read("seen.json")).unwrap(), data);
}

#[test]
fn a_broken_node_leaves_ansible_without_an_inventory() {
    let tree = Tree::new(&[("nodes/a.yml", ""), ("nodes/b.yml", "pillars: [")]);
    let listed = ansible(&tree, "ansible-inventory", &["--list"]);
    assert!(listed.status != Some(0) && listed.stderr.contains("nodes/b.yml"), "{listed:?}");
}

#[test]
fn what_ansible_would_misread_is_refused() {
    for (pillars, phrase) in [
        ("{a: {__ansible_vault: x}}", "the key `__ansible_vault`"),
        ("{a: !!binary /wA=}", "`a` is binary"),
        ("{a: {80: x, '80': y}}", "`a:80` is two keys"),
    ] {
        let tree = Tree::new(&[("nodes/n.yml", &format!("pillars: {pillars}"))]);
        tree.run(&["adapter", "ansible", "--list"]).refuses(&[phrase]);
    }
    let tree = Tree::new(&[("nodes/a.yml", "states: [x.y]"), ("nodes/b.yml", "states: [x-y]")]);
    tree.run(&["adapter", "ansible", "--list"]).warns(&["`x-y` and `x.y` are one group"]);
    tree.run(&["adapter", "ansible", "--list", "--strict"]).refuses(&["one group"]);
    tree.run(&["adapter", "ansible", "--host", "stranger"]).refuses(&["stranger"]);
}
