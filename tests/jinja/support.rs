//! Rendering a template to its exact text, which no YAML parser has seen.

use std::path::Path;

use saltclass::{BoxError, Content, Error, Inventory, Map, Node, Renderer, Request, Value, View};

use crate::common::Tree;

/// A stage that puts the text into the pillar as bytes, in which `${…}` means nothing.
struct Verbatim;

impl Renderer for Verbatim {
    fn render(&self, content: Content, _: &Path) -> Result<Content, BoxError> {
        let Content::Text(text) = content else { return Err("expected text".into()) };
        let pillars = Map::from_iter([("text", text.as_bytes())]);
        Ok(Content::Data(Map::from_iter([("pillars", pillars)]).into()))
    }
}

pub fn open(tree: &Tree) -> Inventory {
    let builder = Inventory::builder(tree.path()).renderer("verbatim", Verbatim);
    builder.setting("renderer", "jinja|verbatim").open().unwrap()
}

pub fn text_of(node: &Node) -> String {
    let Some(View::Bytes(text)) = node.pillar().get("text").map(Value::view) else {
        panic!("no text")
    };
    String::from_utf8(text.to_vec()).unwrap()
}

pub fn map(json: &str) -> Map {
    serde_json::from_str::<Value>(json).unwrap().as_map().unwrap().clone()
}

/// The node `n` of a tree with these other files.
pub fn resolve(template: &str, files: &[(&str, &str)], request: &Request) -> Result<Node, Error> {
    let tree = Tree::new(files);
    tree.write("nodes/n.yml", template);
    open(&tree).node("n", request)
}

pub fn render(template: &str, files: &[(&str, &str)]) -> Result<String, Error> {
    resolve(template, files, &Request::new()).map(|node| text_of(&node))
}

#[track_caller]
pub fn assert_says(problem: &Error, phrases: &[&str]) {
    let said = format!("{problem:#}");
    for phrase in phrases {
        assert!(said.contains(phrase), "no {phrase:?} in: {said}");
    }
}
