//! Every node of some inventories, resolved by us and by real reclass.

use std::collections::BTreeMap;

use saltclass::{Error, Inventory, Node, Request};

use crate::common::{Tree, repository, run_with_input, tool};

pub struct Outcome {
    pub id: String,
    pub ours: Result<Node, Error>,
    /// The pillar, or the name of the exception.
    pub theirs: Result<String, String>,
}

/// JSON or YAML in one spelling that keeps the order of keys.
pub fn normal(text: &str) -> String {
    serde_yaml::to_string(&serde_yaml::from_str::<serde_yaml::Value>(text).unwrap()).unwrap()
}

impl Outcome {
    /// Our pillar, or the code of our error.
    pub fn our_pillar(&self) -> Result<String, &'static str> {
        let node = self.ours.as_ref().map_err(Error::code)?;
        Ok(normal(&node.pillar().to_json()))
    }

    pub fn agrees(&self) -> bool {
        self.our_pillar().ok() == self.theirs.as_deref().ok().map(normal)
    }

    pub fn describe(&self) -> String {
        let ours = self
            .ours
            .as_ref()
            .map_or_else(Error::to_string, |it| it.pillar().to_json().to_string());
        let (Ok(theirs) | Err(theirs)) = &self.theirs;
        format!("node {}\n   ours: {ours}\nreclass: {theirs}", self.id)
    }
}

/// A tree with the folders that reclass needs.
pub fn inventory(files: &[(&str, &str)]) -> Tree {
    let tree = Tree::new(files);
    std::fs::create_dir_all(tree.join("classes")).unwrap();
    tree
}

/// An inventory that reclass cannot open at all counts as one failing node, `n`.
pub fn compare(trees: &[(&Tree, &str)]) -> Vec<Vec<Outcome>> {
    type Nodes = BTreeMap<String, Result<String, String>>;
    let input = Vec::from_iter(trees.iter().map(|(tree, dialect)| (tree.path(), dialect)));
    let script = repository().join("tests/reclass/oracle.py");
    let answers = run_with_input(tool("reclass").arg(script), &serde_json::to_vec(&input).unwrap());
    let answers: Vec<Result<Nodes, String>> = serde_json::from_value(answers.json()).unwrap();
    assert_eq!(answers.len(), trees.len());
    let outcomes = trees.iter().zip(answers).map(|((tree, dialect), nodes)| {
        let inventory = Inventory::builder(tree.path()).setting("dialect", *dialect).open();
        if let Ok(nodes) = &nodes {
            let ids = inventory.clone().and_then(|it| it.node_ids()).map_err(|it| it.to_string());
            assert_eq!(ids, Ok(nodes.keys().cloned().collect()));
        }
        let nodes = nodes.unwrap_or_else(|error| [("n".into(), Err(error))].into());
        let outcome = |(id, theirs): (String, _)| Outcome {
            ours: inventory.clone().and_then(|it| it.node(&id, &Request::new())),
            id,
            theirs,
        };
        nodes.into_iter().map(outcome).collect()
    });
    outcomes.collect()
}
