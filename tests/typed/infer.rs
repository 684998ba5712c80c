use serde_json::json;

use crate::common::Tree;

#[test]
fn it_prints_keys_and_types() {
    let tree = Tree::new(&[
        (
            "nodes/a.yml",
            "pillars: {app: {port: 1, load: 1, tags: [a], users: {x: {uid: 1}, y: {uid: 2}}}}",
        ),
        ("nodes/b.yml", "pillars: {app: {port: ~, load: 0.5, users: {z: {uid: 3}}}}"),
        ("nodes/c.yml", "pillars: {}"),
    ]);
    let schema = tree.run(&["schema", "infer", "app", "-o", "json"]).json();
    assert_eq!(schema["required"], json!(["port", "load", "users"]));
    assert_eq!(schema["additionalProperties"], false);
    let properties = &schema["properties"];
    assert_eq!(properties["port"]["type"], json!(["integer", "null"]));
    assert_eq!(properties["load"]["type"], "number");
    assert_eq!(properties["tags"]["items"]["type"], "string");
    assert_eq!(properties["users"]["additionalProperties"]["required"], json!(["uid"]));
    tree.run(&["schema", "infer", "apq"]).refuses(&["did you mean `app`?"]);
}

#[test]
fn the_example_fits_what_is_inferred_from_it_and_no_value_is_in_there() {
    let tree = Tree::example();
    let before = tree.run(&["inventory", "-o", "json"]).json();
    let pillars = before.as_object().unwrap().values().map(|it| it.as_object().unwrap());
    let keys = std::collections::BTreeSet::from_iter(pillars.flat_map(|it| it.keys()));
    assert!(keys.len() > 5);
    for key in keys {
        let schema = tree.run(&["schema", "infer", key]).succeeds();
        let schema = schema.never_says("PGP").never_says("<secret>").never_says("example.com");
        tree.write(&format!("schemas/{key}.yml"), schema.stdout);
    }
    assert_eq!(tree.run(&["inventory", "-o", "json"]).json(), before);
    tree.write(
        "nodes/new.yml",
        "{classes: [role.web, site.zrh, env.prod], pillars: {shop: {verison: a}}}",
    );
    tree.show("new").refuses(&["did you mean `version`?"]);
}
