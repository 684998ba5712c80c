//! Rows of values, as a table for people or as CSV for a spreadsheet.

use std::borrow::Cow;

use super::text::{BOLD, PLAIN, Page, inline, printable, widest};
use crate::value::{Value, View};

/// The cells of one node. `None` stands for a key that the node lacks.
pub(super) type Row = Vec<Option<Value>>;

/// Lays the rows out in aligned columns. The first row is the header.
pub(super) fn table(rows: &[Row]) -> String {
    let cell = |value: &Option<Value>| match value.as_ref().map(|it| (it, it.view())) {
        None => String::new(),
        Some((_, View::Str(text))) if !text.is_empty() => printable(text),
        Some((value, _)) => printable(&inline(value)),
    };
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
    let columns = 0..rows.first().map_or(0, Vec::len);
    let widths = Vec::from_iter(columns.map(|at| widest(rows.iter().map(|row| &row[at]))));
    let mut page = Page::new();
    for (index, row) in rows.iter().enumerate() {
        for (at, (text, width)) in row.iter().zip(&widths).enumerate() {
            let width = if at + 1 < row.len() { width + 2 } else { 0 };
            page.cell(if index == 0 { BOLD } else { PLAIN }, text, width);
        }
        page.end();
    }
    page.text
}

pub(super) fn csv(rows: &[Row]) -> String {
    let line = |row: &Row| {
        Vec::from_iter(row.iter().map(|it| it.as_ref().map(field).unwrap_or_default())).join(",")
    };
    rows.iter().map(|row| line(row) + "\n").collect()
}

fn field(value: &Value) -> String {
    let text: Cow<'_, str> = match value.view() {
        View::Str(text) => text.into(),
        View::List(_) | View::Map(_) | View::Bytes(_) => value.to_json().into(),
        _ => return value.to_json(),
    };
    let is_word = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "._-:/".contains(c))
        && !["true", "false", "null"].iter().any(|it| text.eq_ignore_ascii_case(it));
    if is_word {
        return text.into_owned();
    }
    // A spreadsheet runs these as formulas, also from within quotes.
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
