//! `show node` and `show class`.

use clap::{Args, Subcommand};

use super::{Console, Options, Outcome};
use crate::report::explain::lookup::require;
use crate::resolve::Subject;

#[derive(Subcommand)]
pub(super) enum Show {
    /// Print a node's pillar exactly as Salt would get it
    Node {
        /// The minion's id
        id: String,
        #[command(flatten)]
        selection: Selection,
    },
    /// Print the pillar of one class and its parents
    Class {
        /// The class, such as role.web
        name: String,
        #[command(flatten)]
        selection: Selection,
    },
}

#[derive(Args)]
pub(super) struct Selection {
    /// Print only the value at this path, and open only the secrets there
    #[arg(long, value_name = "a:b")]
    key: Option<String>,
    /// Print <secret> for each secret; needs no key
    #[arg(long)]
    redact: bool,
}

pub(super) fn run(show: Show, options: &Options, console: &mut Console) -> Outcome {
    let format = options.data_format()?;
    let (subject, selection) = match &show {
        Show::Node { id, selection } => (Subject::Node(id), selection),
        Show::Class { name, selection } => (Subject::Class(name), selection),
    };
    let inventory = options.open_for_good()?;
    let mut request = options.request().redact(selection.redact);
    request.only_key = selection.key.clone();
    let node = inventory.pillar(subject, &request)?;
    console.warn(node.warnings());
    let value =
        selection.key.as_ref().map_or(Ok(node.pillar()), |path| require(node.pillar(), path))?;
    console.print(format.document(value))
}
