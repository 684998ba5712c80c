//! The secret commands.

use super::{Console, Options, Outcome};

#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) fn run(command: Command, _: &Options, _: &mut Console) -> Outcome {
    match command {}
}
