//! The paths into `pillar` and `grains` that a template spells out, found without running it.

use minijinja::machinery::{Token, tokenize};

use crate::render::Namespace;

/// A path that a template spells out, such as `pillar.a['b']`, `pillar.get('a', {}).get('b')` or
/// `pillar|traverse('a:b')`.
pub(crate) struct Mention {
    pub namespace: Namespace,
    /// The steps before the first one that is computed. There may be none.
    pub steps: Vec<String>,
    pub line: u32,
}

/// Finds the mentions in a template, up to its first syntax error.
pub(crate) fn mentions(source: &str) -> Vec<Mention> {
    let lexed = tokenize(source, false, Default::default()).map_while(Result::ok);
    let (tokens, spans): (Vec<_>, Vec<_>) = lexed.unzip();
    let (mut found, mut line, mut counted) = (Vec::new(), 1, 0);
    for (at, token) in tokens.iter().enumerate() {
        let namespace = match token {
            _ if at > 0 && matches!(tokens[at - 1], Token::Dot) => continue,
            Token::Ident("pillar" | "__pillar__") => Namespace::Pillar,
            Token::Ident("grains" | "__grains__") => Namespace::Grains,
            _ => continue,
        };
        let start = spans[at].start_offset as usize;
        line += memchr::memchr_iter(b'\n', &source.as_bytes()[counted..start]).count() as u32;
        counted = start;
        found.push(Mention { namespace, steps: steps(&tokens[at + 1..]), line });
    }
    found
}

fn steps(mut rest: &[Token<'_>]) -> Vec<String> {
    use Token::{BracketClose, BracketOpen, Comma, Dot, Ident, ParenClose, ParenOpen, Pipe};
    let mut steps = Vec::new();
    loop {
        rest = match rest {
            [Dot, Ident("get"), ParenOpen, key, Comma | ParenClose, ..]
                if let Some(key) = text(key) =>
            {
                steps.push(key.to_owned());
                after_brackets(&rest[2..])
            }
            [Pipe, Ident("traverse"), ParenOpen, path, Comma | ParenClose, ..]
                if let Some(path) = text(path) =>
            {
                let after = after_brackets(&rest[2..]);
                let arguments = &rest[3..rest.len() - after.len()];
                // With a delimiter of its own, which is the third argument, the steps are not known.
                if arguments.iter().filter(|it| matches!(it, Comma)).count() > 1
                    && !path.contains(':')
                    || arguments.iter().any(|it| matches!(it, Ident("delimiter")))
                {
                    return steps;
                }
                steps.extend(path.split(':').map(str::to_owned));
                after
            }
            [Dot, Ident(_), ParenOpen, ..] => return steps,
            [Dot, Ident(key), later @ ..] => {
                steps.push((*key).to_owned());
                later
            }
            [BracketOpen, key, BracketClose, later @ ..] if let Some(key) = text(key) => {
                steps.push(key.to_owned());
                later
            }
            _ => return steps,
        }
    }
}

fn text<'a>(token: &'a Token<'_>) -> Option<&'a str> {
    match token {
        Token::Str(text) => Some(text),
        Token::String(text) => Some(text),
        _ => None,
    }
}

/// What follows the `(…)` that `tokens` starts with.
fn after_brackets<'a, 't>(tokens: &'a [Token<'t>]) -> &'a [Token<'t>] {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(matches!(token, Token::ParenOpen));
        depth -= i32::from(matches!(token, Token::ParenClose));
        depth == 0
    });
    end.map_or(&[], |end| &tokens[end + 1..])
}
