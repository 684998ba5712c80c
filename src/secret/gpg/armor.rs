//! Finds ASCII-armored messages in text, however YAML has indented, folded or escaped them.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::error::{Code, Error, Result};

pub(crate) const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
pub(crate) const END: &str = "-----END PGP MESSAGE-----";

/// Whether the text has the first or last line of a message.
pub(crate) fn is_mentioned(text: &str) -> bool {
    text.contains(" PGP MESSAGE-----")
}

/// Finds the range of each message. One that lacks its first or last line is an error.
pub(crate) fn find(text: &str) -> Result<Vec<Range<usize>>> {
    let mut blocks = Vec::new();
    if !is_mentioned(text) {
        return Ok(blocks);
    }
    let mut ends = text.match_indices(END).map(|(at, _)| at + END.len());
    let mut done = 0;
    for (start, _) in text.match_indices(BEGIN) {
        let end =
            ends.next().filter(|end| done <= start && start + BEGIN.len() + END.len() <= *end);
        done = end.ok_or_else(incomplete)?;
        blocks.push(start..done);
    }
    ends.next().map_or(Ok(blocks), |_| Err(incomplete()))
}

fn incomplete() -> Error {
    Error::new(Code::UnopenedSecret, "a PGP message lacks its BEGIN or END line")
        .with_hint("paste the whole message again")
}

/// The packets in one block. The checksum is skipped: the encryption has a better one.
pub(crate) fn decode(block: &str) -> Option<Vec<u8>> {
    let body =
        block.strip_prefix(BEGIN)?.strip_suffix(END)?.replace("\\r", "").replace("\\n", "\n");
    let is_checksum = |word: &str| word.starts_with('=') && word.len() == 5;
    let digits: String = body
        .lines()
        .filter(|line| !line.contains(':'))
        .flat_map(str::split_whitespace)
        .filter(|word| !is_checksum(word))
        .collect();
    BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).ok()
}
