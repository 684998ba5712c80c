//! The command line. It is in the library so that the Salt package can run it too, and is not stable.

mod console;
mod fleet;
mod inventory;
mod list;
mod options;
mod report;
mod secret;
mod show;
mod top;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use console::{Console, Failure, Outcome};
use options::Options;

/// Resolves a fleet's node and class YAML into Salt pillar and top data.
#[derive(Parser)]
#[command(name = "saltclass", bin_name = "saltclass", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done, 1 the tree has errors, 2 wrong usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Print the pillar of a node or a class
    #[command(subcommand)]
    Show(show::Show),
    /// Print every node's pillar
    Inventory(inventory::Args),
    /// Print a top.sls, or one node's top data
    Top(top::Args),
    /// Print the names of nodes, classes or states
    #[command(subcommand)]
    List(list::List),
    #[command(flatten)]
    Report(report::Command),
    #[command(flatten)]
    Secret(secret::Command),
}

/// Runs the command and returns its exit status. The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, options } = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => return error.print().map_or(2, |()| error.exit_code() as u8),
    };
    let mut console = Console::new();
    let outcome = match command {
        Command::Show(args) => show::run(args, &options, &mut console),
        Command::Inventory(args) => inventory::run(args, &options, &mut console),
        Command::Top(args) => top::run(args, &options, &mut console),
        Command::List(args) => list::run(args, &options, &mut console),
        Command::Report(command) => report::run(command, &options, &mut console),
        Command::Secret(command) => secret::run(command, &options, &mut console),
    };
    console.finish(outcome)
}
