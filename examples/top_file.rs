//! Prints a tree's `top.sls`: `cargo run --example top_file -- classes-example`.

use std::io::{self, Write};

use saltclass::{BoxError, Inventory, Request};

fn main() -> Result<(), BoxError> {
    let tree = std::env::args_os().nth(1).unwrap_or("classes-example".into());
    let top = Inventory::open(tree)?.top(&Request::new())?;
    write!(io::stdout(), "{}", top.to_sls()?)?;
    Ok(())
}
