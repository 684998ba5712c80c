//! `secret list`.

use unicode_width::UnicodeWidthStr;

use super::{Console, Exclusions, Options, Outcome};
use crate::cli::options::Format;
use crate::manage::{Listed, list};
use crate::value::{Map, Value};

pub(super) fn run(args: Exclusions, options: &Options, console: &mut Console) -> Outcome {
    let format = options.format(&[Format::Text, Format::Yaml, Format::Json])?;
    let inventory = options.open()?;
    let (secrets, warnings) = list(&inventory, &options.request(), &args.exclude)?;
    let (secrets, warnings) = inventory.unless_strict(secrets, warnings)?;
    console.warn(&warnings);
    console.print(match format {
        Format::Text => table(&secrets),
        _ => format.document(&secrets.iter().map(record).collect()),
    })
}

fn record(secret: &Listed) -> Map {
    let text = |text: Option<&str>| text.map(Value::from).unwrap_or_default();
    Map::from_iter([
        ("file", Value::from(&*secret.file)),
        ("line", i64::from(secret.line).into()),
        ("path", text(secret.path.as_deref())),
        ("kind", secret.kind.into()),
        ("recipients", secret.recipients.iter().map(String::as_str).collect()),
        ("readable", secret.problem.is_none().into()),
        ("entry", text(secret.entry.as_deref())),
        ("problem", text(secret.problem.as_ref().map(|problem| problem.message()))),
    ])
}

fn table(secrets: &[Listed]) -> String {
    let row = |secret: &Listed| {
        let kind = secret.entry.iter().fold(secret.kind.to_owned(), |kind, name| kind + " " + name);
        let cells = [
            format!("{}:{}", secret.file, secret.line),
            secret.path.clone().unwrap_or_default(),
            kind,
            secret.recipients.join(","),
            (if secret.problem.is_none() { "yes" } else { "no" }).into(),
        ];
        cells.map(
            |cell| if cell.is_empty() { "-".into() } else { cell.replace(char::is_control, "?") },
        )
    };
    let heading = ["WHERE", "PATH", "KIND", "RECIPIENTS", "READABLE"].map(String::from);
    let rows = Vec::from_iter([heading].into_iter().chain(secrets.iter().map(row)));
    let widths: [usize; 5] =
        std::array::from_fn(|i| rows.iter().map(|row| row[i].width()).max().unwrap_or(0));
    let line = |row: &[String; 5]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        String::from_iter(padded).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
