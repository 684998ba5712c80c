//! `adapter ansible` on a reclass inventory, beside reclass's adapter and under real Ansible.

use serde_json::{Value, json};

use super::{comparable, inventory, reclass};
use crate::common::ansible::ansible;

#[test]
fn groups_and_variables_are_reclasss() {
    let tree = inventory();
    let theirs = |arguments: &[&str]| {
        reclass(&tree, "adapters.ansible.cli", &[&["-b", "."], arguments].concat()).json()
    };
    let ours = |arguments: &[&str]| {
        tree.run(&[&["adapter", "ansible"], arguments].concat()).quietly().json()
    };
    for arguments in [&["--list"][..], &["--list", "--applications-postfix", "_nodes"]] {
        let mut listed = ours(arguments);
        let groups = listed.as_object_mut().unwrap();
        assert_eq!(groups.remove("all"), Some(json!({"hosts": ["db1", "lone", "web1"]})));
        let variables = groups.remove("_meta").unwrap()["hostvars"]["web1"].take();
        assert_eq!(comparable(variables), comparable(theirs(&["--host", "web1"])));
        groups.values_mut().for_each(|group| *group = group["hosts"].take());
        assert_eq!(json!({"classes": listed}), comparable(json!({"classes": theirs(arguments)})));
    }
    assert_eq!(comparable(ours(&["--host", "db1"])), comparable(theirs(&["--host", "db1"])));

    tree.write("reclass-config.yml", "applications_postfix: _servers");
    assert_eq!(ours(&["--list"])["nginx_servers"]["hosts"], json!(["web1"]));
}

#[test]
fn a_class_named_all_loses_no_host() {
    let tree = inventory();
    tree.write("classes/all.yml", "");
    tree.write("nodes/db1.yml", "classes: [all]");
    let listed = tree.run(&["adapter", "ansible", "--list"]).quietly().json();
    assert_eq!(listed["all"]["hosts"], json!(["db1", "lone", "web1"]));
}

#[test]
fn ansible_templates_the_parameters() {
    let tree = inventory();
    tree.write(
        "play.yml",
        "- hosts: 'nginx_hosts:&role.web-front'\n  gather_facts: false\n  tasks:\n  - copy: \
         {content: '{{ [sum|int, mode, __reclass__.name]|to_json }}', \
         dest: '{{ playbook_dir }}/seen.json'}",
    );
    let python = "ansible_python_interpreter={{ ansible_playbook_python }}";
    let played = ansible(&tree, "ansible-playbook", &["-c", "local", "-e", python, "play.yml"]);
    assert!(!played.stderr.contains("DEPRECATION"), "{played:?}");
    played.succeeds();
    let seen: Value = serde_json::from_str(&tree.read("seen.json")).unwrap();
    assert_eq!(seen, json!([2, 493, "web1"]));
}
