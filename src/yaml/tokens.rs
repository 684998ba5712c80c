//! A text's YAML events with their places, for comparing the structure of two texts.

use std::ops::Range;

use super::events::{Event, Parser, Style};
use super::surrogates;
use crate::value::Limits;

pub(crate) struct Token {
    pub kind: TokenKind,
    pub anchor: Option<String>,
    pub tag: Option<String>,
    /// The token's bytes in the text, including its anchor and tag.
    pub range: Range<usize>,
}

#[derive(PartialEq)]
pub(crate) enum TokenKind {
    Scalar { text: String, is_plain: bool },
    Alias(String),
    ListStart,
    MapStart,
    End,
    Boundary,
}

/// The tokens up to the first error, and that error's offset.
pub(crate) fn tokens(text: &str, limits: &Limits) -> (Vec<Token>, Option<usize>) {
    let text = surrogates::masked(text);
    let (mut parser, mut tokens, mut depth) = (Parser::new(&text), Vec::new(), 0);
    loop {
        let (event, start) = match parser.next() {
            Ok(next) => next,
            Err(error) => return (tokens, Some(error.offset)),
        };
        let (mut kind, properties) = match event {
            Event::StreamEnd => return (tokens, None),
            Event::Scalar { text, properties, .. } => {
                (TokenKind::Scalar { text: text.into(), is_plain: false }, Some(properties))
            }
            Event::ListStart(properties) => (TokenKind::ListStart, Some(properties)),
            Event::MapStart(properties) => (TokenKind::MapStart, Some(properties)),
            Event::Alias(name) => (TokenKind::Alias(name.into()), None),
            Event::CollectionEnd => (TokenKind::End, None),
            Event::Boundary => (TokenKind::Boundary, None),
        };
        let anchor = properties.as_ref().and_then(|it| it.anchor).map(str::to_owned);
        let tag = properties.as_ref().and_then(|it| it.tag).map(str::to_owned);
        let (end, style) = parser.last_extent();
        match &mut kind {
            TokenKind::Scalar { is_plain, .. } => *is_plain = style == Style::Plain,
            TokenKind::ListStart | TokenKind::MapStart => depth += 1,
            TokenKind::End => depth -= 1,
            TokenKind::Alias(_) | TokenKind::Boundary => {}
        }
        if limits.check_depth(depth).is_err() {
            return (tokens, Some(start));
        }
        tokens.push(Token { kind, anchor, tag, range: start..end });
    }
}
