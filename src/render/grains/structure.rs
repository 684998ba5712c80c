//! Holds a rendered text to the structure of its stand-in, token by token.
//!
//! JSON is compared as the YAML that it also is.

use std::ops::Range;

use super::Filled;
use super::spans::is_lone_placeholder;
use crate::value::Limits;
use crate::yaml::{Token, TokenKind, tokens};

/// The offset in the filled text at which its stand-in stops being YAML.
pub(super) fn first_error(stand_in: &str, filled: &Filled<'_>, limits: &Limits) -> usize {
    filled.offset(tokens(stand_in, limits).1.unwrap_or(stand_in.len()))
}

/// An error is an offset in the filled text, at or after the span that left its value.
pub(super) fn compare(stand_in: &str, filled: &Filled<'_>, limits: &Limits) -> Result<(), usize> {
    let (found, error) = tokens(&filled.text, limits);
    let (mut found, end) = (found.iter(), error.unwrap_or(filled.text.len()));
    for meant in tokens(stand_in, limits).0 {
        let place = filled.offset(meant.range.start)..filled.offset(meant.range.end);
        let token = found.next().ok_or(end)?;
        let has_same_properties = (&token.anchor, &token.tag) == (&meant.anchor, &meant.tag);
        let spans = filled.spans_in(&meant.range);
        let (TokenKind::Scalar { text, is_plain }, Some(last)) = (&meant.kind, spans.last()) else {
            if has_same_properties && token.kind == meant.kind {
                continue;
            }
            return Err(token.range.start.min(place.start));
        };
        let stays = if *is_plain && is_lone_placeholder(text) {
            is_one_node(token, &mut found, &place, &filled.text)
        } else {
            // A comment may start in a grain that ends a plain scalar, as in `a #b`.
            let kept_end = if *is_plain && last.end == place.end { last.start } else { place.end };
            matches!(token.kind, TokenKind::Scalar { is_plain: found, .. } if found == *is_plain)
                && is_blank(&filled.text, place.start..token.range.start)
                && is_blank(&filled.text, token.range.start..place.start)
                && is_blank(&filled.text, token.range.end..kept_end)
                && is_blank(&filled.text, place.end..token.range.end)
        };
        if !(stays && has_same_properties) {
            return Err(blame(&spans, token.range.end));
        }
    }
    Ok(())
}

/// The start of the span in which a token ends, or else of the last before that.
fn blame(spans: &[Range<usize>], end: usize) -> usize {
    spans.iter().rfind(|span| span.start < end).unwrap_or(&spans[0]).start
}

/// Takes one whole node from the tokens. It must lie within `place`, and neither use nor define an
/// anchor.
fn is_one_node<'a>(
    first: &'a Token,
    rest: &mut impl Iterator<Item = &'a Token>,
    place: &Range<usize>,
    text: &str,
) -> bool {
    let mut depth = 0;
    for token in [first].into_iter().chain(rest) {
        match token.kind {
            TokenKind::ListStart | TokenKind::MapStart => depth += 1,
            TokenKind::End if depth > 0 => depth -= 1,
            TokenKind::Scalar { .. } => {}
            _ => return false,
        }
        // The end of a block has no text, and is noticed only at the next token.
        let sticks_out = !token.range.is_empty() && !is_blank(text, place.end..token.range.end);
        let has_properties = token.anchor.is_some() || token.tag.is_some();
        if sticks_out || has_properties && !std::ptr::eq(token, first) {
            return false;
        }
        if depth == 0 {
            return true;
        }
    }
    false
}

/// True also for a range that ends before it starts.
fn is_blank(text: &str, range: Range<usize>) -> bool {
    range.is_empty() || text.get(range).is_some_and(|text| text.trim_ascii().is_empty())
}
