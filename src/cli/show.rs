//! `show node` and `show class`.

use clap::{Args, Subcommand};

use super::{Console, Options, Outcome};
use crate::error::{Code, Error, Result, did_you_mean, quoted};
use crate::report::explain::lookup::find;
use crate::resolve::Subject;
use crate::value::Value;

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
    /// Print only the value at this path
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
    let node = options.open()?.pillar(subject, &options.request().redact(selection.redact))?;
    console.warn(node.warnings());
    let value =
        selection.key.as_ref().map_or(Ok(node.pillar()), |path| value_at(node.pillar(), path))?;
    console.print(format.document(value))
}

/// The value at a path, or an error that suggests a near key.
pub(super) fn value_at<'a>(pillar: &'a Value, path: &str) -> Result<&'a Value> {
    if let Some(value) = find(pillar, path) {
        return Ok(value);
    }
    path.split(':').try_fold(pillar, |here, step| {
        here.child(step).ok_or_else(|| {
            let hint = match here.as_map() {
                Some(map) => did_you_mean(step, map.names()),
                None => Some(format!("the value before `{step}` is {}", here.describe())),
            };
            Error::new(Code::UnknownKey, format!("the pillar has no {}", quoted(path)))
                .with_hint(hint)
        })
    })
}
