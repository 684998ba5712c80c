//! Characters that look like a space, but are letters to YAML.
//!
//! They come from web pages and input methods. As indentation or after a key's colon, one would
//! silently move a value or turn it into text.

use crate::error::{Code, Error};

pub(super) fn is_false_space(c: char) -> bool {
    // The characters that YAML takes for line breaks are not false spaces.
    !c.is_ascii() && c.is_whitespace() && !matches!(c, '\u{85}' | '\u{2028}' | '\u{2029}')
        || c == '\u{200b}'
}

/// Finds each colon that is followed by a false space, and returns its offset and that character.
pub(super) fn after_colons(text: &str) -> impl DoubleEndedIterator<Item = (usize, char)> {
    let space_after = |at: usize| text[at + 1..].chars().next().filter(|c| is_false_space(*c));
    text.match_indices(':').filter_map(move |(at, _)| Some((at, space_after(at)?)))
}

pub(super) fn describe(space: char) -> String {
    match space {
        '\u{a0}' => "a no-break space".into(),
        _ => format!("the unusual space U+{:04X}", u32::from(space)),
    }
}

/// Makes the error for a false space. `place` says where it stands, such as "after the colon".
pub(super) fn refusal(space: char, place: &str) -> Error {
    Error::new(Code::Syntax, format!("there is {} {place}", describe(space)))
        .with_hint("replace it with an ordinary space, or put the text in quotes")
}
