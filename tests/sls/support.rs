//! One minion's pillar, from us and from real Salt.

use std::fs;

use saltclass::{Inventory, Map, Request, Value};
use serde_json::{Value as Json, json};

use crate::common::{Tree, repository, run_with_input, salt_python};

pub const ID: &str = "web1.zrh";

/// A folder with these files, and no `nodes/`.
pub fn sls_tree(files: &[(&str, &str)]) -> Tree {
    let tree = Tree::new(files);
    // This fails, as it should, if the files include a node.
    _ = fs::remove_dir(tree.join("nodes"));
    tree
}

pub struct Case {
    pub name: String,
    pub tree: Tree,
    /// Salt's options, which are our settings too. Roots are relative to the tree.
    pub options: Json,
}

fn grains() -> Json {
    json!({
        "id": ID, "os": "Debian", "roles": ["web", "cache"], "cpus": 4, "motd": "a: b\nc",
        "ipv4": ["10.1.2.3", "127.0.0.1"], "site": {"name": "zrh"},
    })
}

impl Case {
    fn options(&self) -> Json {
        let mut options = self.options.clone();
        let roots = options["pillar_roots"].take();
        let mut roots = if roots.is_null() { json!({"base": ["."]}) } else { roots };
        let environments = roots.as_object_mut().unwrap().values_mut();
        for root in environments.flat_map(|roots| roots.as_array_mut().unwrap()) {
            *root = json!(self.tree.join(root.as_str().unwrap()).components().as_path());
        }
        options["pillar_roots"] = roots;
        options
    }

    fn ours(&self) -> Result<String, String> {
        let value = |json: Json| serde_json::from_str::<Value>(&json.to_string()).unwrap();
        let mut builder = Inventory::builder(self.tree.path());
        for (name, setting) in value(self.options()).as_map().into_iter().flat_map(Map::iter) {
            builder = builder.setting(name.as_str().unwrap(), setting.clone());
        }
        let request = Request::new().grains(value(grains()).as_map().unwrap().clone());
        let node = builder.open().and_then(|inventory| inventory.node(ID, &request));
        node.map(|node| node.pillar().to_json()).map_err(|error| format!("{error:#}"))
    }
}

/// Each case must give Salt's pillar, with its keys in Salt's order, or fail as it does in Salt.
/// Returns the names of those that fail.
pub fn assert_same_as_salt(cases: &[Case], version: u32) -> Vec<&str> {
    let request = |case: &Case| json!({"id": ID, "grains": grains(), "options": case.options()});
    let requests = Json::from_iter(cases.iter().map(request)).to_string();
    let oracle = repository().join("tests/sls/oracle.py");
    let answers = run_with_input(salt_python(version).arg(oracle), requests.as_bytes()).succeeds();
    assert_eq!(answers.stdout.lines().count(), cases.len());
    let (mut wrong, mut failing) = (Vec::new(), Vec::new());
    for (case, theirs) in cases.iter().zip(answers.stdout.lines()) {
        let salt: Value = serde_json::from_str(theirs).unwrap();
        match (case.ours(), salt.get("_errors")) {
            (Err(_), Some(_)) => failing.push(case.name.as_str()),
            (Ok(ours), None) if ours == salt.to_json() => {}
            (ours, _) => wrong.push(format!("{}\n  ours: {ours:?}\n  Salt: {theirs}", case.name)),
        }
    }
    assert!(wrong.is_empty(), "{} differ from Salt {version}:\n{}", wrong.len(), wrong.join("\n"));
    failing
}
