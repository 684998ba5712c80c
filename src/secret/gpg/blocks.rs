//! Armored messages in a file as saved.
//!
//! A message may be indented, folded, quoted with `\n`, or commented out. None of that has to be
//! understood to replace it: the new lines are joined by whatever ended the last of the old ones.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::armor::{self, BEGIN, END};
use super::recipients;
use crate::error::{Code, Error, Result};

/// A line of data within this many bytes of a lone BEGIN or END line shows that it is a message cut
/// short, and not a mention in a comment.
const NEAR: usize = 200;

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?s-u){pattern}")).expect("patterns are fixed or escaped")
}

/// YAML writers break long strings at any space.
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"-----(BEGIN|END)[\s\\]+PGP[\s\\]+MESSAGE-----"));
static HEADERS: LazyLock<Regex> = LazyLock::new(|| regex(r"^.*:.*?(?:[\r\n]|\\n)"));
static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex(r"\\+[nr]|[\s\\#]|([A-Za-z0-9+/=]+)|(.)"));
static DATA_LINE: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z0-9+/]{40}"));

/// A message's lines of base64, and its checksum.
#[derive(Clone)]
pub(crate) struct Armor(Vec<String>);

pub(crate) struct Block {
    /// Its bytes in the file, from BEGIN to END.
    pub range: Range<usize>,
    pub line: u32,
    /// The message's data, or `None` if the armor is damaged.
    content: Option<Content>,
}

struct Content {
    armor: Armor,
    data: Range<usize>,
    /// Where the END line starts.
    end: usize,
}

pub(crate) fn scan(text: &[u8]) -> Vec<Block> {
    let is_begin = |marker: &regex::bytes::Match<'_>| marker.as_bytes().starts_with(b"-----B");
    let (mut blocks, mut line, mut counted) = (Vec::new(), 1, 0);
    let mut markers = MARKER.find_iter(text).peekable();
    while let Some(first) = markers.next() {
        line += memchr::memchr_iter(b'\n', &text[counted..first.start()]).count() as u32;
        counted = first.start();
        if let Some(last) = markers.next_if(|next| is_begin(&first) && !is_begin(next)) {
            let content = Content::read(text, first.end()..last.start());
            blocks.push(Block { range: first.start()..last.end(), line, content });
            continue;
        }
        let near = if is_begin(&first) {
            let next = markers.peek().map_or(text.len(), |next| next.start());
            first.end()..next.min(first.end() + NEAR)
        } else {
            let previous = blocks.last().map_or(0, |block: &Block| block.range.end);
            previous.max(first.start().saturating_sub(NEAR))..first.start()
        };
        if DATA_LINE.is_match(&text[near]) {
            blocks.push(Block { range: first.range(), line, content: None });
        }
    }
    blocks
}

impl Content {
    fn read(text: &[u8], inner: Range<usize>) -> Option<Content> {
        let start = inner.start + HEADERS.find(&text[inner.clone()]).map_or(0, |it| it.end());
        let mut words = Vec::new();
        for token in TOKEN.captures_iter(&text[start..inner.end]) {
            if token.get(2).is_some() {
                return None;
            }
            words.extend(token.get(1));
        }
        let data = start + words.first()?.start()..start + words.last()?.end();
        let lines = words.iter().map(|word| String::from_utf8_lossy(word.as_bytes()).into_owned());
        Some(Content { armor: Armor(lines.collect()), data, end: inner.end })
    }
}

impl Block {
    pub(crate) fn armor(&self) -> Result<&Armor> {
        self.content.as_ref().map(|content| &content.armor).ok_or_else(|| {
            Error::new(
                Code::UnopenedSecret,
                "the PGP message is cut short, or its armor is not base64",
            )
            .with_hint("paste the whole message again")
        })
    }

    pub(crate) fn packets(&self) -> Option<Vec<u8>> {
        armor::decode(&self.armor().ok()?.plain())
    }

    /// The key ids that it is encrypted to.
    pub(crate) fn recipients(&self) -> Vec<String> {
        self.packets().and_then(|packets| recipients(&packets)).unwrap_or_default()
    }

    /// Formats another message in the way that this one is written in `text`.
    pub(crate) fn respelled(&self, text: &[u8], armor: &Armor) -> Vec<u8> {
        let Some(Content { data, end, .. }) =
            self.content.as_ref().filter(|it| it.data.end < it.end)
        else {
            return armor.on_one_line().into();
        };
        let lines =
            Vec::from_iter(armor.0.iter().map(String::as_bytes)).join(&text[data.end..*end]);
        [&text[self.range.start..data.start], &lines, &text[data.end..self.range.end]].concat()
    }
}

impl Armor {
    /// Takes the armor of a message that has just been made.
    pub(crate) fn of_message(message: &str) -> Armor {
        let data = message.lines().skip_while(|line| !line.is_empty()).skip(1);
        Armor(data.take_while(|line| *line != END).map(str::to_owned).collect())
    }

    /// Formats the message on several lines. The first is not indented, and the last has no line
    /// end.
    pub(crate) fn on_lines(&self, indent: &str, newline: &str) -> String {
        let next = format!("{newline}{indent}");
        format!("{BEGIN}{newline}{next}{}{next}{END}", self.0.join(&next))
    }

    pub(crate) fn plain(&self) -> String {
        self.on_lines("", "\n")
    }

    /// Formats the message with literal `\n`, which is right in every kind of YAML, JSON and Jinja
    /// string.
    pub(crate) fn on_one_line(&self) -> String {
        self.on_lines("", "\\n")
    }
}
