//! `secret encrypt`.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use zeroize::Zeroizing;

use super::{Console, Options, Outcome, open_folder, root_for};
use crate::cli::options::Format;
use crate::error::{Code, Error};
use crate::manage;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Files with public keys [default: the tree's gpg_recipients]
    #[arg(long, short, value_name = "FILE", num_args = 1..)]
    recipient: Vec<PathBuf>,
    /// Spaces before each line; they must be more than the key has
    #[arg(long, value_name = "N", default_value_t = 8)]
    indent: u8,
}

pub(super) fn run(args: Args, options: &Options, console: &mut Console) -> Outcome {
    options.format(&[Format::Text])?;
    let here = std::env::current_dir().unwrap_or_default();
    let inventory = open_folder(options, &root_for(options, &here))?;
    let recipients = manage::recipients(inventory.tree(), &args.recipient)?;
    if io::stdin().is_terminal() {
        console.note("Type the secret, then Ctrl-D on a line of its own.");
    }
    let mut plaintext = Zeroizing::new(Vec::new());
    let most_bytes = inventory.tree().limits().file_bytes.saturating_add(1);
    (io::stdin().take(most_bytes).read_to_end(&mut plaintext))
        .map_err(|error| Error::new(Code::Unreadable, format!("cannot read the input: {error}")))?;
    if plaintext.trim_ascii().is_empty() {
        console.note("note: the secret is empty");
    }
    console.print(manage::block_scalar(
        inventory.tree(),
        &plaintext,
        &recipients,
        args.indent.into(),
    )?)
}
