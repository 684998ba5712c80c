//! Prints a tree's `top.sls`: `cargo run --example top_file -- classes-example`.

use saltclass::{Inventory, Request};

fn main() -> saltclass::Result<()> {
    let tree = std::env::args_os().nth(1).unwrap_or("classes-example".into());
    let top = Inventory::open(tree)?.top(&Request::new())?;
    print!("{}", top.to_sls()?);
    Ok(())
}
