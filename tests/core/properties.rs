//! Seeded property tests.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use saltclass::{Inventory, Request};

use crate::common::{Tree, seeded};

/// YAML in flow style, from few enough keys that classes collide and references hit.
fn pillar_value() -> impl Strategy<Value = String> {
    let leaf = select(vec![
        "1",
        "text",
        "null",
        "'${a}'",
        "'${b:a}'",
        "'<${c:0}>'",
        "'${__saltclass__:nodename}'",
        "'{{ minion_id }}'",
        "'{{ grains.id }}'",
        "'{{ grains.os }}'",
        "'{{ grains.get(\"rack\", 0) }}'",
        "{{ grains | length }}",
        "{{ 'rack' in grains }}",
        "{{ pillar.get('a') | tojson }}",
        "{{ pillar.get('b', {}) is mapping }}",
        "{{ pillar | list | tojson }}",
        "{% include 'part.j2' %}",
    ]);
    leaf.prop_map(str::to_owned).prop_recursive(2, 8, 3, |inner| {
        let list = (vec(inner.clone(), 0..3), select(vec!["", "", "^, "]));
        prop_oneof![
            list.prop_map(|(items, caret)| format!("[ {caret}{} ]", items.join(", "))),
            map_of(inner)
        ]
    })
}

fn map_of(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    proptest::collection::btree_map(
        select(vec!["a", "b", "c", "d", "e", "a", "b", "^"]),
        value,
        0..4,
    )
    .prop_map(|entries| {
        let entries: Vec<_> =
            entries.iter().map(|(key, value)| format!("{key}: {value}")).collect();
        format!("{{ {} }}", entries.join(", "))
    })
}

fn document() -> impl Strategy<Value = String> {
    let class =
        select(vec!["c0", "c1", "c2", "c3", "c4", "'c[12]'", "c{{ grains.os }}", "missing"]);
    let state = select(vec!["s", "t", "~s", "s{{ grains.os }}"]);
    (vec(class, 0..3), vec(state, 0..3), map_of(pillar_value())).prop_map(
        |(classes, states, pillars)| {
            format!(
                "classes: [{}]\nstates: [{}]\npillars: {pillars}\n",
                classes.join(", "),
                states.join(", ")
            )
        },
    )
}

#[test]
fn cached_resolution_equals_uncached() {
    let grains = (0..3, select(vec!["", "rack: 1", "rack: 1.0", "rack: true"]));
    let resolved = std::cell::Cell::new(0);
    type Node = (String, (i32, &'static str));
    let check = |(classes, nodes): (Vec<String>, Vec<Node>)| {
        let tree = Tree::new(&[("part.j2", "{{ grains.os + 10 }}")]);
        for (index, class) in classes.iter().enumerate() {
            tree.write(&format!("classes/c{index}.yml"), class);
        }
        for (index, (node, (os, rack))) in nodes.iter().enumerate() {
            tree.write(&format!("nodes/n{index}.yml"), node);
            tree.write(&format!("grains/n{index}.yml"), format!("os: {os}\n{rack}"));
        }
        let (shared, request) = (Inventory::open(tree.path()).unwrap(), Request::new());
        for (id, cached) in shared.nodes(&request).unwrap().chain(shared.nodes(&request).unwrap()) {
            let uncached = Inventory::open(tree.path()).unwrap().node(&id, &request);
            resolved.set(resolved.get() + usize::from(cached.is_ok()));
            // `Debug` has the pillar in order, the warnings and the error.
            prop_assert_eq!(format!("{cached:?}"), format!("{uncached:?}"));
        }
        Ok(())
    };
    seeded(80).run(&(vec(document(), 5), vec((document(), grains), 6)), check).unwrap();
    assert!(resolved.get() > 400, "only {} nodes resolved", resolved.get());
}

/// Any scalar, as YAML that cannot be misread: strings have every character escaped.
fn scalar() -> impl Strategy<Value = String> {
    let piece = select(vec![
        "yes",
        "No",
        "null",
        "~",
        "=",
        "<<",
        "22:22",
        "1_000",
        "0755",
        "0x1f",
        "1e3",
        ".5",
        ".inf",
        "2020-01-01",
        "a",
        "1",
        "é",
        " ",
        "\t",
        "\n",
        "\n",
        "\r",
        ":",
        "#",
        "-",
        "?",
        "'",
        "\"",
        "\\",
        "|",
        ">",
        "[",
        "{",
        "&",
        "*",
        "!",
        "%",
        "@",
        "---",
        "...",
        "\0",
        "\u{7f}",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
        "🔑",
    ]);
    let escaped = |text: String| {
        format!(
            "\"{}\"",
            text.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect::<String>()
        )
    };
    prop_oneof![
        8 => vec(piece, 0..6).prop_map(move |pieces| escaped(pieces.concat())),
        1 => (990..1030usize).prop_map(|length| "k".repeat(length)),
        1 => any::<i128>().prop_map(|number| number.to_string()),
        1 => proptest::num::f64::ANY.prop_map(|number| format!("!!float {number:e}")),
        1 => select(vec!["null", "true", "!!binary /wA=", "!!binary ''"]).prop_map(str::to_owned),
    ]
}

#[test]
fn yaml_output_reads_back_equal() {
    let value = scalar().prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(|items| format!("[{}]", items.join(", "))),
            proptest::option::of((scalar(), inner)).prop_map(|entry| match entry {
                Some((key, value)) => format!("{{? {key} : {value}, other: 1}}"),
                None => "{}".into(),
            }),
        ]
    });
    let check = |values: Vec<String>| {
        let tree = Tree::new(&[("saltclass.yml", "renderer: yaml")]);
        tree.write("nodes/typed.yml", format!("pillars: {{all: [first, {}]}}", values.join(", ")));
        let printed = tree.run(&["show", "node", "typed", "--key", "all"]).succeeds().stdout;
        tree.write(
            "nodes/printed.yml",
            format!("pillars:\n  all:\n    {}", printed.replace('\n', "\n    ")),
        );
        let inventory = Inventory::open(tree.path()).unwrap();
        let [typed, printed] =
            ["typed", "printed"].map(|id| inventory.node(id, &Request::new()).unwrap());
        prop_assert_eq!(typed.pillar().get("all"), printed.pillar().get("all"));
        Ok(())
    };
    seeded(60).run(&vec(value, 1..60), check).unwrap();
}
