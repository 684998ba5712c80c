//! Reads a YAML text into a value, or into an error that names the likely cause.

use super::build::Builder;
use super::events::{Event, Parser, SyntaxError};
use super::{Flavor, fast_reader, spaces, surrogates};
use crate::error::{Code, Error, LineMap, Result};
use crate::value::{Limits, Value};

/// Reads the one document in `text`. An empty text is null.
pub(crate) fn load(text: &str, lines: &LineMap, limits: &Limits) -> Result<Value> {
    load_as(Flavor::Salt, text, lines, limits).map(|(value, _)| value)
}

/// The document, and warnings of what this flavor lets pass.
type Loaded = (Value, Vec<Error>);

pub(crate) fn load_as(
    flavor: Flavor,
    text: &str,
    lines: &LineMap,
    limits: &Limits,
) -> Result<Loaded> {
    let any = |text: &str| load_with_libyaml(flavor, text, lines, limits);
    (load_fast(flavor, text, lines, limits).map_or_else(|| any(text), Ok))
        .or_else(|error| surrogates::joined(text).map_or(Err(error), |text| any(&text)))
}

/// Tries the fast reader. It returns `None` unless the text is valid and in the style which that
/// knows.
pub(crate) fn load_fast(
    flavor: Flavor,
    text: &str,
    lines: &LineMap,
    limits: &Limits,
) -> Option<Loaded> {
    let (mut builder, mut origin_at) = (Builder::new(flavor, limits), lines.cursor());
    fast_reader::read(text, |event, offset| builder.take(event, origin_at(offset)).ok())?;
    Some((builder.document, builder.warnings))
}

/// Reads the text with libyaml, which decides what is valid.
pub(crate) fn load_with_libyaml(
    flavor: Flavor,
    text: &str,
    lines: &LineMap,
    limits: &Limits,
) -> Result<Loaded> {
    let mut parser = Parser::new(text);
    let (mut builder, mut origin_at) = (Builder::new(flavor, limits), lines.cursor());
    let has_false_colon = !text.is_ascii() && spaces::after_colons(text).next().is_some();
    loop {
        let (event, offset) = parser.next().map_err(|error| syntax_error(error, text, lines))?;
        if let Event::StreamEnd = event {
            return Ok((builder.document, builder.warnings));
        }
        let origin = origin_at(offset);
        if has_false_colon
            && let Event::Scalar { text: scalar, is_plain: true, .. } = event
            && let Some((_, space)) = spaces::after_colons(scalar).next()
            && (builder.is_at_key() || starts_line(text, offset))
        {
            return Err(spaces::refusal(space, "after the colon").at(origin));
        }
        builder.take(event, origin).map_err(|error| error.at(origin))?;
    }
}

/// Whether only indentation and the dashes of lists come before `offset` on its line.
fn starts_line(text: &str, offset: usize) -> bool {
    let before = text.get(..offset).unwrap_or(text).trim_end_matches([' ', '-']);
    before.is_empty() || before.ends_with('\n')
}

fn syntax_error(error: SyntaxError, text: &str, lines: &LineMap) -> Error {
    let SyntaxError { problem, mut offset, context } = error;
    let mut message = format!("invalid YAML: {problem}");
    if let Some((doing, start)) = context {
        // What is still open at the end, or lacks its colon, went wrong where it began.
        if offset >= text.len() || problem.contains("expected ':'") {
            offset = start;
        }
        message = format!("{message} {doing}");
        if lines.at(start) != lines.at(offset) {
            message = format!("{message} that starts at line {}", lines.at(start).line);
        }
    }
    let (before, after) = text.split_at_checked(offset).unwrap_or((text, ""));
    // A false space after a colon joins its line to the next one, and libyaml blames that line's
    // colon.
    if problem.contains("mapping values")
        && let Some((at, space)) = spaces::after_colons(before).next_back()
        && before[at..].matches('\n').count() <= 1
    {
        return spaces::refusal(space, "after the colon").at(lines.at(at));
    }
    let line = [before.rsplit('\n').next(), after.split('\n').next()];
    let characters = || line.iter().flatten().flat_map(|part| part.chars());
    let hint = if text.starts_with("<<<<<<< ") || text.contains("\n<<<<<<< ") {
        "the file has an unresolved merge conflict"
    } else if characters().any(|c| c == '\t') {
        "this line has a tab; YAML is indented with spaces"
    } else if let Some(space) = characters().find(|c| spaces::is_false_space(*c)) {
        &format!("this line has {}; replace it with an ordinary one", spaces::describe(space))
    } else if after.starts_with("```") {
        "remove the Markdown fence around the text"
    } else if problem.contains("control characters") {
        "remove the character; if the file is UTF-16, save it as UTF-8"
    } else {
        "check the indentation, and quote strings that hold `: ` or start with punctuation"
    };
    Error::new(Code::Syntax, message).at(lines.at(offset)).with_hint(hint)
}
