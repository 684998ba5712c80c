//! JSON spells an emoji as two escapes, `"\ud83d\ude00"`, which libyaml refuses. `tojson` prints them
//! into YAML, so they are read as the one character that they mean.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::events::{Event, Parser, Style};

/// Matches a surrogate pair, or an escaped backslash, which must not be taken for the start of one.
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\\|\\u((?i)d[89ab][0-9a-f]{2})\\u((?i)d[c-f][0-9a-f]{2})")
        .expect("the pattern is fixed")
});

fn replace_pairs<'a>(text: &'a str, by: impl Fn(u32) -> String) -> Cow<'a, str> {
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into();
    }
    PAIR.replace_all(text, |found: &Captures<'_>| {
        let half = |index| u32::from_str_radix(found.get(index)?.as_str(), 16).ok();
        match (half(1), half(2)) {
            (Some(high), Some(low)) => by(0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff)),
            _ => found[0].to_owned(),
        }
    })
}

/// The text with harmless escapes of the same length in place of each pair.
pub(super) fn masked(text: &str) -> Cow<'_, str> {
    replace_pairs(text, |_| r"\u005f\u005f".into())
}

/// The text with one escape for each pair inside double quotes, or `None` if it has no such pair.
/// Spaces after the closing quote keep all else where it was.
pub(super) fn joined(text: &str) -> Option<String> {
    let masked = masked(text);
    if masked == text {
        return None;
    }
    let (mut parser, mut out) = (Parser::new(&masked), String::new());
    while let Ok((event, start)) = parser.next() {
        if matches!(event, Event::StreamEnd) {
            break;
        }
        if let (end, Style::DoubleQuoted) = parser.last_extent() {
            out.push_str(&text[out.len()..start]);
            out.push_str(&replace_pairs(&text[start..end], |code| format!("\\U{code:08x}")));
            out.push_str(&" ".repeat(end - out.len()));
        }
    }
    out.push_str(&text[out.len()..]);
    (out != text).then_some(out)
}
