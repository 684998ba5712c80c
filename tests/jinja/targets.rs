//! Seeded random targets, through `match.*`, against real Salt's matchers.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use serde_json::json;

use crate::common::{Run, Tree, repository, run_with_input, salt_python, seeded};

const TERMS: &str = r"* web* *1 db? w[a-f]b[!2] []w]eb1 *.* Web1 web[ [z-a]* ** web1 L@web1,db2 L@b1,db L@ G@ G@@
    L@db-3.Example.com E@web\d E@eb E@(web|db)\d$ E@(?i)WEB E@(?!web) G@os:deb* G@os:Debian G@OS:Debian G@os
    G|@ip|eth0|10.* G@@os@debian G@roles:web G@roles:0:db G@cpus:4 G@virtual:true G@id:web1 G@none:none
    P@os:(Red|Deb) P@os:\S+ P@os:*eb* P@kernel:\d\.\d+$ P|@roles|w.b I@os:* J@os:.* S@10.0.0.0/8 S@10.0.0.1
    S@10.0.0.1/8 S@192.168.0.0/255.255.0.0 S@10.0.0.0/0.0.0.255 S@fe80::/10 S@0:0::1 S@nowhere S@0.0.0.0/0 X@y (web1)
    N@either N@nested N@ids N@words N@pattern N@loop N@missing N@empty N@wrong N@mixed N@dangling";
const STEPS: &str = r"* * os roles ip eth0 0 1 -1 10.* web w* users name bob *bob* BOB deep a b 4 cpus true
    mac aa bb none url http //x ?* [a-c] {* .* \w+ empty note a$ 1.5";

fn words(text: &'static str) -> impl Strategy<Value = String> {
    select(Vec::from_iter(text.split_whitespace())).prop_map(String::from)
}

fn targets() -> impl Strategy<Value = (&'static str, String)> {
    let sound = words(TERMS).prop_recursive(3, 8, 2, |inner| {
        let operator = select(&["and", "or", "or", "and not", "or not", "not"][..]);
        prop_oneof![
            3 => (inner.clone(), operator, inner.clone()).prop_map(|(a, op, b)| format!("{a} {op} {b}")),
            1 => inner.clone().prop_map(|a| format!("( {a} )")),
            1 => inner.prop_map(|a| format!("not {a}")),
        ]
    });
    let jumbled = vec(prop_oneof![words(TERMS), words("* and or or not ( ( ) )")], 0..7);
    let start = words("* os roles ip users deep mac url note");
    let path = (start, vec(words(STEPS), 1..4)).prop_map(|(a, b)| format!("{a}:{}", b.join(":")));
    let glob = vec(words("* * * ? [ ] ! - a-z w e b d 1 2 . [!a] ^"), 1..6);
    prop_oneof![
        3 => sound.prop_map(|target| ("compound", target)),
        2 => jumbled.prop_map(|words| ("compound", words.join(" "))),
        4 => (select(&["grain", "grain", "grain_pcre"][..]), path),
        1 => glob.prop_map(|pieces| ("glob", pieces.concat())),
    ]
}

/// A tree whose nodes all have this template, with a master's configuration.
fn tree(template: &str, nodegroups: &serde_json::Value, minions: &serde_json::Value) -> Tree {
    let tree = Tree::new(&[("etc/master", &json!({"nodegroups": nodegroups}).to_string())]);
    tree.write("saltclass.yml", "max_template_steps: 100000000");
    for (id, grains) in minions.as_object().unwrap() {
        tree.write(&format!("nodes/{id}.yml"), template);
        tree.write(&format!("grains/{id}.yml"), grains.to_string());
    }
    tree
}

fn show(tree: &Tree, id: &str) -> Run {
    tree.run(&["--path", ".", "--salt-config", "etc", "-o", "json", "show", "node", id])
}

#[test]
fn random_targets_match_as_in_salt() {
    let minions = json!({
        "web1": {
            "id": "web1", "os": "Debian", "roles": ["web", "db"], "cpus": 4, "virtual": true, "none": null,
            "ip": {"eth0": ["10.0.0.1"], "lo": []}, "ipv4": ["10.0.0.1", "127.0.0.1"], "ipv6": ["::1", "fe80::1%eth0"],
            "users": [{"name": "Bob", "a": {"b": 1.5}}, ["web"]], "deep": {"a": {"a": {"b": "web"}, "b": [true]}},
            "mac": "AA:bb:1", "url": "http://x", "note": "a\n", "kernel": "6.12",
        },
        "db2": {
            "id": "db2", "os": "RedHat", "roles": "db", "ipv4": "10.0.0.12", "deep": {"empty": {}, "a:b": "web"},
            "users": {"bob": {"name": "it's"}, "0": "a"}, "ip": [{"eth0": "10.1"}, {}], "mac": [],
        },
        "db-3.Example.com": {"id": "db-3.Example.com", "ipv4": ["192.168.1.1"], "roles": [["a", "b"], 4]},
    });
    let nodegroups = json!({
        "either": "G@os:Debian or db2", "nested": "N@either and not N@ids", "ids": ["db2", "x"],
        "words": "web1 db2", "pattern": "web[0-9]", "loop": "N@loop db*", "empty": [], "wrong": 1,
        "mixed": ["N@pattern", "or", "G@roles:db"], "dangling": "web* and",
    });
    let mut runner = seeded(1);
    let strategy = targets();
    let mut targets =
        Vec::from_iter(TERMS.split_whitespace().map(|term| ("compound", term.to_owned())));
    targets.extend((0..2500).map(|_| strategy.new_tree(&mut runner).unwrap().current()));
    // Salt passes over a pattern that Python cannot compile, where we refuse it.
    targets.retain(|(matcher, target)| *matcher != "grain_pcre" || !target.contains(['{', '?']));

    let job = json!({"minions": minions, "nodegroups": nodegroups, "targets": targets}).to_string();
    let calls = "{% for matcher, target in TARGETS %}\n  - {{ salt['match.' ~ matcher](target) }}{% endfor %}";
    let template =
        format!("pillars:\n  answers:{}", calls.replace("TARGETS", &json!(targets).to_string()));
    let tree = tree(&template, &nodegroups, &minions);
    let ids = Vec::from_iter(minions.as_object().unwrap().keys());
    let ours = Vec::from_iter(ids.iter().map(|id| show(&tree, id).json()));
    for version in [3006, 3008] {
        let mut oracle = salt_python(version);
        let theirs =
            run_with_input(oracle.arg(repository().join("tests/jinja/targets.py")), job.as_bytes())
                .json();
        let (mut wrong, mut hits) = (Vec::new(), 0);
        for (row, id) in ids.iter().enumerate() {
            for (column, target) in targets.iter().enumerate() {
                let expected = &theirs[row][column];
                hits += usize::from(*expected == true);
                if ours[row]["answers"][column] != *expected {
                    wrong.push(format!("{id} {target:?}: Salt {version} gives {expected}"));
                }
            }
        }
        assert!(wrong.is_empty(), "{}:\n{}", wrong.len(), wrong[..wrong.len().min(30)].join("\n"));
        assert!(hits > 1000, "only {hits} targets matched");
    }
}

#[test]
fn what_cannot_be_predicted_is_refused() {
    let mut nodegroups = json!({"g0": "a*", "numbers": [1, 2]});
    for level in 1..60 {
        nodegroups[format!("g{level}")] = format!("N@g{0} or N@g{0}", level - 1).into();
    }
    for (target, phrase) in [
        ("R@%cluster", "`R@%cluster` is not supported"),
        ("E@(", "not understood"),
        ("S@10.0.0.0/8", "the grain `ipv4`"),
        ("N@numbers", "quoted string"),
        ("N@g59", "max_template_steps"),
        (&"( ".repeat(300), "max_depth"),
    ] {
        let template = format!("\n{{{{ salt.match.compound('{target}') }}}}");
        let tree = tree(&template, &nodegroups, &json!({"n": {"ipv4": ["junk"]}}));
        tree.write("saltclass.yml", "max_template_steps: 100000");
        show(&tree, "n").refuses(&["nodes/n.yml:2", phrase]);
    }
}
