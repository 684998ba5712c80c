//! Each stage's cost for one node of a generated fleet: `cargo bench --bench stages`.
//!
//! A stage is measured on a fleet that needs the stages before it and no later one.

use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use saltclass::{Inventory, Node, Request};
use tempfile::TempDir;

fn fleet(options: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/fleet.py");
    assert!(
        Command::new("python3")
            .arg(script)
            .arg(folder.path())
            .args(options)
            .status()
            .unwrap()
            .success()
    );
    // Younger files are read again after every refresh.
    std::thread::sleep(Duration::from_millis(2100));
    folder
}

fn open(fleet: &TempDir) -> Inventory {
    Inventory::builder(fleet.path())
        .setting("gpg_keydir", fleet.path().join("gpgkeys").to_str().unwrap())
        .open()
        .unwrap()
}

fn resolve(inventory: &Inventory) -> Node {
    inventory.node("node000000", &Request::new()).unwrap()
}

fn stages(criterion: &mut Criterion) {
    let warm = [
        ("order and merge", &["--reference-share", "0"][..]),
        ("order, merge and expand", &[]),
        ("render templates, order, merge and expand", &["--templated-share", "0.1"]),
    ];
    for (name, options) in warm {
        let fleet = fleet(options);
        let inventory = open(&fleet);
        criterion.bench_function(name, |bencher| bencher.iter(|| resolve(&inventory)));
    }

    let plain = fleet(&[]);
    let mut inventory = open(&plain);
    let node = resolve(&inventory);
    criterion.bench_function("cold: read, parse and resolve", |bencher| {
        bencher.iter(|| resolve(&open(&plain)))
    });
    criterion.bench_function("check freshness and resolve", |bencher| {
        bencher.iter(|| inventory.refresh().map(|()| resolve(&inventory)).unwrap());
    });
    criterion.bench_function("write JSON", |bencher| bencher.iter(|| node.pillar().to_json()));
    criterion.bench_function("write YAML", |bencher| bencher.iter(|| node.pillar().to_yaml()));

    let secret = fleet(&["--secrets", "200"]);
    criterion.bench_function("cold, with RSA-4096 secrets", |bencher| {
        bencher.iter(|| resolve(&open(&secret)))
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_secs(1));
    targets = stages
}
criterion_main!(benches);
