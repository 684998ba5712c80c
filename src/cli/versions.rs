//! Which commands can read another version of the tree than the one on disk.

use clap::error::ErrorKind;
use clap::{ArgMatches, Error};

/// They only read, and read one tree.
const READERS: [&str; 7] = ["show", "inventory", "top", "list", "explain", "check", "graph"];

fn takes(command: &str, _option: &str) -> bool {
    READERS.contains(&command)
}

/// The options may stand before the command, so clap takes them for every command.
pub(super) fn check(matches: ArgMatches) -> Result<ArgMatches, Error> {
    let command = matches.subcommand_name().unwrap_or_default();
    match ["rev"].into_iter().find(|it| matches.contains_id(it) && !takes(command, it)) {
        None => Ok(matches),
        Some(option) => {
            let message = format!("`{command}` does not take --{option}\n");
            Err(Error::raw(ErrorKind::ArgumentConflict, message))
        }
    }
}
