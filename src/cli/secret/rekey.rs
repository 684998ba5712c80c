//! `secret rekey`.

use std::path::PathBuf;

use super::{Console, Exclusions, Options, Outcome, counted};
use crate::cli::Failure;
use crate::cli::options::Format;
use crate::manage::{self, Rekey};
use crate::value::{Map, Value};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Files with the new public keys [default: the tree's gpg_recipients]
    #[arg(long, short, value_name = "FILE", num_args = 1..)]
    recipient: Vec<PathBuf>,
    /// Open and encrypt everything, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    exclusions: Exclusions,
}

pub(super) fn run(args: Args, options: &Options, console: &mut Console) -> Outcome {
    let format = options.format(&[Format::Text, Format::Yaml, Format::Json])?;
    let inventory = options.open()?;
    let recipients = manage::recipients(inventory.tree(), &args.recipient)?;
    let plan = Rekey::plan(&inventory, &recipients, &args.exclusions.exclude)?;
    if !plan.problems.is_empty() {
        plan.problems.iter().for_each(|problem| console.report(problem));
        console.note(
            "Nothing was written. --exclude passes over a file that is not the tree's to open.",
        );
        return Err(Failure::Reported);
    }
    if !args.dry_run {
        plan.apply()?;
    }
    let record = |(file, count): (String, usize)| {
        Map::from_iter([("file", Value::from(file)), ("messages", (count as i64).into())])
    };
    console.print(match format {
        Format::Text => plan
            .files()
            .map(|(file, count)| format!("{file}: {}\n", counted(count, "message")))
            .collect(),
        _ => format.document(&plan.files().map(record).collect()),
    })?;
    console.note(&format!(
        "{} {} in {} to {}; {} had these recipients already.",
        if args.dry_run { "Would encrypt" } else { "Encrypted" },
        counted(plan.files().map(|(_, count)| count).sum(), "message"),
        counted(plan.files().count(), "file"),
        Vec::from_iter(recipients.ids()).join(", "),
        plan.done_before,
    ));
    if !plan.dropped.is_empty() {
        let ids = Vec::from_iter(plan.dropped.iter().cloned()).join(", ");
        console.note(&format!("note: no longer among the recipients: {ids}"));
    }
    if !plan.stays_readable {
        console.note(
            "note: no secret key at hand is among them; give the masters one before you deploy",
        );
    }
    let is_set = !inventory.tree().settings.gpg_recipients.is_empty();
    if is_set
        && !manage::recipients(inventory.tree(), &[]).is_ok_and(|it| it.ids() == recipients.ids())
    {
        console.note("note: `gpg_recipients` names other keys, and new secrets will go to those");
    }
    if plan.uses_pass {
        console.note(
            "note: the pass store is left as it is; `pass init KEY…` re-encrypts its entries",
        );
    }
    Ok(())
}
