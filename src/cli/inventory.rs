//! `inventory`: every node's pillar, streamed.

use super::options::Format;
use super::{Console, Failure, Options, Outcome, fleet};
use crate::value::Value;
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
    let (inventory, request) = (options.open_for_good()?, options.request().redact(args.redact));
    let ids = fleet::select(&inventory, args.glob.as_deref(), console)?;
    let entry = |id: &str| {
        let node = inventory.node(id, &request)?;
        let text =
            if is_json { json_entry(id, &node.pillar) } else { yaml_entry(id, &node.pillar) };
        Ok((text, node.warnings))
    };
    let mut is_first = true;
    let outcome = fleet::run_with_plugins(
        ids,
        args.keep_going,
        console,
        entry,
        |mut text, has_failed, console| {
            if has_failed && !args.keep_going {
                return Ok(());
            }
            if std::mem::take(&mut is_first) && is_json {
                text[0] = b'{';
            }
            console.print(text)
        },
    );
    let ending = match outcome {
        Err(Failure::Reported) if !args.keep_going => CUT_SHORT,
        _ if is_first => "{}\n",
        _ if is_json => "\n}\n",
        _ => "",
    };
    outcome.and(console.print(ending))
}

/// With the comma before it.
fn json_entry(id: &str, pillar: &Value) -> Vec<u8> {
    let mut text = Vec::with_capacity(likely_length(pillar, 8));
    text.extend(b",\n");
    json::write_string(&mut text, id);
    text.push(b':');
    json::write_compact(&mut text, pillar);
    text
}

fn yaml_entry(id: &str, pillar: &Value) -> Vec<u8> {
    let mut text = String::with_capacity(likely_length(pillar, 16));
    yaml::write_entry(&mut text, &id.into(), pillar, 0);
    text.into_bytes()
}

fn likely_length(pillar: &Value, syntax_per_value: u64) -> usize {
    let size = pillar.summary();
    (size.bytes + size.values * syntax_per_value) as usize
}
