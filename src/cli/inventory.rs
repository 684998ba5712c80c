//! `inventory`: every node's pillar, streamed.

use super::options::Format;
use super::{Console, Failure, Options, Outcome, fleet};
use crate::{json, yaml};

/// Ends the output after a failure. Its quote never closes, so neither format parses.
const CUT_SHORT: &str = "\n\"INCOMPLETE: saltclass failed, see stderr\n";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only the nodes whose id matches, such as 'web*'
    glob: Option<String>,
    /// Print <secret> for each secret; needs no key
    #[arg(long)]
    redact: bool,
    /// Print the nodes that resolve even if others fail
    #[arg(long)]
    keep_going: bool,
}

pub(super) fn run(args: Args, options: &Options, console: &mut Console) -> Outcome {
    let is_json = options.data_format()? == Format::Json;
    let (inventory, request) = (options.open()?, options.request().redact(args.redact));
    let ids = fleet::select(&inventory, args.glob.as_deref(), console)?;
    let entry = |id: &str| {
        let node = inventory.node(id, &request)?;
        let size = node.pillar.summary();
        let mut text = String::with_capacity(
            (size.bytes + size.values * if is_json { 8 } else { 16 }) as usize,
        );
        if is_json {
            text.push_str(",\n");
            json::write_string(&mut text, id);
            text.push(':');
            json::write_compact(&mut text, &node.pillar);
        } else {
            yaml::write_entry(&mut text, &id.into(), &node.pillar, 0);
        }
        Ok((text, node.warnings))
    };
    let mut is_first = true;
    let outcome = fleet::run(ids, console, entry, |mut text, has_failed, console| {
        if has_failed && !args.keep_going {
            return Ok(());
        }
        if std::mem::take(&mut is_first) && is_json {
            text.replace_range(..1, "{");
        }
        console.print(text)
    });
    // The process is about to end, and freeing a fleet's classes is a twentieth of its time.
    std::mem::forget(inventory);
    let ending = match outcome {
        Err(Failure::Reported) if !args.keep_going => CUT_SHORT,
        _ if is_first => "{}\n",
        _ if is_json => "\n}\n",
        _ => "",
    };
    outcome.and(console.print(ending))
}
