//! The commands that stand in for reclass's own, held to the real ones.

mod ansible;
mod command;
mod master;

use serde_json::Value;

use crate::common::{Run, Tree, run, tool};

/// Its dialect is that of the real reclass here, which is Kapitan's fork.
fn inventory() -> Tree {
    Tree::new(&[
        ("saltclass.yml", "dialect: kapitan\nreclass: {nodes_uri: nodes}"),
        ("classes/base.yml", "applications: [ssh, telnet]\nparameters: {mode: 0755, z: [1]}"),
        (
            "classes/role/web-front.yml",
            "classes: [base]\napplications: [nginx, ~telnet]\nexports: {address: '${ip}'}\n\
             parameters: {z: [2], sum: '{{ 1 + 1 }}', text: ['yes', '0755', '2020-01-02', zürich]}",
        ),
        ("nodes/eu/web1.yml", "classes: [role.web-front]\nenvironment: prod\nparameters: {ip: a}"),
        ("nodes/db1.yml", "classes: [base]"),
        ("nodes/lone.yml", ""),
    ])
}

/// Runs one of real reclass's commands, such as `cli.main`, with `tree` as current and home folder.
fn reclass(tree: &Tree, function: &str, arguments: &[&str]) -> Run {
    let module = function.rsplit_once('.').unwrap().0;
    let script = format!("import reclass.{module}; reclass.{function}()");
    let mut python = tool("reclass");
    run(python
        .current_dir(tree.path())
        .env("HOME", tree.path())
        .args(["-c", &script])
        .args(arguments))
}

/// Without the time, and with the lists of nodes sorted, which reclass leaves in the directory's order.
fn comparable(mut value: Value) -> Value {
    if let Some(map) = value.as_object_mut() {
        if let Some(time) = map.get_mut("timestamp") {
            let shape = |c: char| if c == ':' { c } else { '.' };
            *time = String::from_iter(time.as_str().unwrap().chars().map(shape)).into();
        }
        for (key, child) in map {
            if let ("classes" | "applications", Value::Object(members)) = (&**key, &mut *child) {
                for ids in members.values_mut() {
                    ids.as_array_mut().unwrap().sort_by_key(Value::to_string);
                }
            }
            *child = comparable(child.take());
        }
    }
    value
}
