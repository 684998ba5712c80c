//! The grammar of JMESPath.

use minijinja::Value as Jinja;

use crate::error::{Error, LineMap, Result, quoted};
use crate::render::jinja::python::convert::to_jinja;
use crate::render::jinja::python::error;
use crate::render::jinja::run::{descend, limits, spend};

pub(super) enum Node {
    Current,
    Literal(Jinja),
    Field(Jinja),
    Index(i64),
    Slice([Option<i64>; 3]),
    /// Replaces each list within a list by its items.
    Flatten,
    Values,
    Filter(Box<Node>),
    /// Applies to each item of a list, and drops the nulls.
    Project(Box<Node>),
    Not(Box<Node>),
    /// An expression as an argument, written after `&`.
    Reference(Box<Node>),
    /// A binary operator: `|`, `||`, `&&` or a comparison. A `.` is parsed as `|`.
    Binary(&'static str, Box<[Node; 2]>),
    List(Vec<Node>),
    Dict(Vec<(Jinja, Node)>),
    Call(String, Vec<Node>),
}

/// Each sign with how tightly it binds. A longer one comes before those that it starts with.
const SIGNS: [(&str, u8); 24] = [
    ("||", 2),
    ("|", 1),
    ("&&", 3),
    ("&", 0),
    ("==", 5),
    ("!=", 5),
    ("<=", 5),
    (">=", 5),
    ("<", 5),
    (">", 5),
    ("[]", FLATTEN),
    ("*", STAR),
    ("[?", FILTER),
    (".", DOT),
    ("!", NOT),
    ("{", 50),
    ("[", 55),
    ("(", 60),
    (")", 0),
    ("]", 0),
    ("}", 0),
    (",", 0),
    (":", 0),
    ("@", 0),
];
const FLATTEN: u8 = 9;
const STAR: u8 = 20;
const FILTER: u8 = 21;
const DOT: u8 = 40;
const NOT: u8 = 45;
const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

pub(super) fn parse(expression: &str) -> Result<Node> {
    spend(8 + expression.len())?;
    let mut parser = Parser { rest: expression.trim_start_matches(SPACES), depth: 0, links: 0 };
    let node = parser.expression(0)?;
    if parser.rest.is_empty() { Ok(node) } else { Err(parser.unexpected()) }
}

fn then(first: Node, second: Node) -> Node {
    Node::Binary("|", [first, second].into())
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    links: usize,
}

impl<'a> Parser<'a> {
    fn unexpected(&self) -> Error {
        match self.rest {
            "" => error("the JMESPath expression ends too early"),
            rest => error(format!("the JMESPath expression is not understood at {}", quoted(rest))),
        }
    }

    fn sign(&self) -> (&'static str, u8) {
        SIGNS.into_iter().find(|(sign, _)| self.rest.starts_with(sign)).unwrap_or(("", 0))
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start_matches(SPACES);
        taken
    }

    fn takes(&mut self, sign: &str) -> bool {
        self.sign().0 == sign && !self.advance(sign.len()).is_empty()
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        if self.takes(sign) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn expression(&mut self, power: u8) -> Result<Node> {
        let outer = self.depth;
        let node = descend(outer, |depth| {
            self.depth = depth;
            let mut left = self.start()?;
            while power < self.sign().1 {
                self.links += 1;
                limits().check_chain("the JMESPath expression", self.links)?;
                left = self.continuation(left)?;
            }
            Ok(left)
        });
        self.depth = outer;
        node
    }

    fn start(&mut self) -> Result<Node> {
        let sign = self.sign().0;
        if !matches!(sign, "@" | "*" | "[?" | "[]" | "[" | "{" | "(" | "!" | "&") {
            return self.atom();
        }
        self.advance(sign.len());
        Ok(match sign {
            "@" => Node::Current,
            "*" => then(Node::Values, self.projection(STAR)?),
            "{" => self.dict()?,
            "(" => self.expression(0).and_then(|inner| self.expect(")").map(|()| inner))?,
            "!" => Node::Not(self.expression(NOT)?.into()),
            "&" => Node::Reference(self.expression(0)?.into()),
            "[" if !self.is_at_index() && !self.is_at_wildcard() => self.list()?,
            _ => self.brackets(sign)?,
        })
    }

    fn continuation(&mut self, left: Node) -> Result<Node> {
        let (sign, power) = self.sign();
        if matches!(sign, "*" | "!" | "{" | "(") {
            return Err(self.unexpected());
        }
        self.advance(sign.len());
        Ok(match sign {
            "." if self.takes("*") => then(left, then(Node::Values, self.projection(DOT)?)),
            "." => then(left, self.after_dot(DOT)?),
            "[" | "[]" | "[?" => then(left, self.brackets(sign)?),
            _ => Node::Binary(sign, [left, self.expression(power)?].into()),
        })
    }

    fn is_at_index(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == ':')
    }

    fn is_at_wildcard(&self) -> bool {
        self.rest.strip_prefix('*').is_some_and(|it| it.trim_start_matches(SPACES).starts_with(']'))
    }

    /// Parses what follows a `[`, `[]` or `[?` that works on a list.
    fn brackets(&mut self, opening: &str) -> Result<Node> {
        if opening == "[]" {
            return Ok(then(Node::Flatten, self.projection(FLATTEN)?));
        }
        if opening == "[?" {
            let filter = Node::Filter(self.expression(0)?.into());
            return self.expect("]").and_then(|()| Ok(then(filter, self.projection(FILTER)?)));
        }
        if self.takes("*") {
            return self.expect("]").and_then(|()| self.projection(STAR));
        }
        let mut bounds = vec![self.number()?];
        while bounds.len() < 3 && self.takes(":") {
            bounds.push(self.number()?);
        }
        match bounds[..] {
            [None] => Err(self.unexpected()),
            [Some(index)] => self.expect("]").map(|()| Node::Index(index)),
            _ => {
                self.expect("]")?;
                let slice = Node::Slice([0, 1, 2].map(|at| bounds.get(at).copied().flatten()));
                Ok(then(slice, self.projection(STAR)?))
            }
        }
    }

    fn number(&mut self) -> Result<Option<i64>> {
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        match self.rest.len() - unsigned.trim_start_matches(|c: char| c.is_ascii_digit()).len() {
            0 => Ok(None),
            length => self.advance(length).parse().map(Some).map_err(|_| self.unexpected()),
        }
    }

    /// Parses what is applied to each item, up to a sign that binds less tightly than `power`.
    fn projection(&mut self, power: u8) -> Result<Node> {
        let each = match self.sign() {
            (_, ..=FLATTEN) => Node::Current,
            ("[" | "[?", _) => self.expression(power)?,
            _ => self.expect(".").and_then(|()| self.after_dot(power))?,
        };
        Ok(Node::Project(each.into()))
    }

    fn after_dot(&mut self, power: u8) -> Result<Node> {
        if self.takes("[") {
            self.list()
        } else if self.takes("{") {
            self.dict()
        } else if self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || "_\"*".contains(c)) {
            self.expression(power)
        } else {
            Err(self.unexpected())
        }
    }

    fn several<T>(&mut self, closing: &str, one: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.takes(",") {
            all.push(one(self)?);
        }
        self.expect(closing).map(|()| all)
    }

    fn list(&mut self) -> Result<Node> {
        self.several("]", |this| this.expression(0)).map(Node::List)
    }

    fn dict(&mut self) -> Result<Node> {
        let entry = |this: &mut Self| match this.atom()? {
            Node::Field(key) => this.expect(":").and_then(|()| Ok((key, this.expression(0)?))),
            _ => Err(this.unexpected()),
        };
        self.several("}", entry).map(Node::Dict)
    }

    /// Parses a name, a call or a literal.
    fn atom(&mut self) -> Result<Node> {
        let json = |text: &str| to_jinja(&crate::json::load(text, &LineMap::default(), &limits())?);
        match self.rest.chars().next() {
            Some('"') => json(&format!("\"{}\"", self.delimited('"')?)).map(Node::Field),
            Some('\'') => Ok(Node::Literal(self.delimited('\'')?.replace("\\'", "'").into())),
            Some('`') => {
                let text = self.delimited('`')?.replace("\\`", "`");
                // An older form leaves out the quotes of a string.
                let as_string = |_| json(&format!("\"{}\"", text.trim_start()));
                let is_word = text.trim_start().starts_with(|c: char| !"[{".contains(c));
                let literal = if text.trim().is_empty() { Ok("".into()) } else { json(&text) };
                if is_word { literal.or_else(as_string) } else { literal }.map(Node::Literal)
            }
            Some(first) if first.is_ascii_alphabetic() || first == '_' => {
                let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                let name = self.advance(end.unwrap_or(self.rest.len()));
                if !self.takes("(") {
                    return Ok(Node::Field(name.into()));
                }
                Ok(Node::Call(name.into(), self.several(")", |this| this.expression(0))?))
            }
            _ => Err(self.unexpected()),
        }
    }

    fn delimited(&mut self, quote: char) -> Result<&'a str> {
        let mut is_escaped = false;
        let end = self.rest[1..].find(|c: char| {
            let ends = c == quote && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends
        });
        let end = end.ok_or_else(|| self.unexpected())?;
        Ok(&self.advance(end + 2)[1..=end])
    }
}
