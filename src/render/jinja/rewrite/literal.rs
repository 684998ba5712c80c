//! String and number literals, read as Jinja2 reads them and spelled for minijinja.

use minijinja::machinery::Token;

use super::Rewriter;
use crate::error::Result;

impl Rewriter<'_> {
    /// Rewrites a string. As in Python, adjacent strings are joined.
    pub(super) fn string(&mut self) -> Result<String> {
        let mut text = String::new();
        while let Some(Token::Str(_) | Token::String(_)) = self.token() {
            let written = self.ahead(0);
            unescape(&written[1..written.len() - 1], &mut text).ok_or_else(|| {
                self.error("this string has a `\\` escape that is not supported")
                    .with_hint("write the character itself, or `\\\\` for a backslash")
            })?;
            self.at += 1;
        }
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        Ok(format!("\"{escaped}\""))
    }

    pub(super) fn number(&mut self) -> Result<String> {
        let written = self.ahead(0);
        let octal_looking = written.starts_with('0') && written.bytes().all(|b| b.is_ascii_digit());
        let has_fraction = |(_, rest): (_, &str)| rest.starts_with(|c: char| c.is_ascii_digit());
        let code = match self.token() {
            _ if written.contains("__") => None,
            Some(Token::Int(number)) if *number == 0 || !octal_looking => Some(number.to_string()),
            Some(Token::Int128(number)) => i128::try_from(**number).ok().map(|it| it.to_string()),
            Some(Token::Float(number)) if written.split_once('.').is_none_or(has_fraction) => {
                number.is_finite().then(|| format!("{number:?}"))
            }
            _ => None,
        };
        let code = code.ok_or_else(|| {
            self.syntax_error(format!("{} is not a number", crate::error::quoted(written)))
                .with_hint("put it in quotes if it is meant as text")
        })?;
        self.at += 1;
        Ok(code)
    }
}

fn unescape(written: &str, text: &mut String) -> Option<()> {
    let mut rest = written;
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        let letter = after.chars().next().filter(|c| c.is_ascii() && *c != 'N')?;
        let code = |digits: &str, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
        let mut length = 1;
        match letter {
            '\n' => {}
            '0'..='7' => {
                length = after.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count();
                text.push(code(&after[..length], 8)?);
            }
            'x' | 'u' | 'U' => {
                length += 2 << "xuU".find(letter)?;
                text.push(code(after.get(1..length)?, 16)?);
            }
            _ => match "\\'\"abfnrtv".find(letter) {
                Some(index) => text.push(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index].into()),
                None => text.extend(['\\', letter]),
            },
        }
        rest = &after[length..];
    }
    text.push_str(rest);
    Some(())
}
