//! Loops, macros and blocks: the tags in which minijinja's scopes differ from Jinja2's.

use std::collections::BTreeSet;

use minijinja::machinery::Token;

use super::statement::OpenTag;
use super::{Rewriter, Surroundings};
use crate::error::{Code, Error, Result};
use crate::render::jinja::names::GLOBALS;

impl<'a> Rewriter<'a> {
    fn scope(&self) -> Surroundings {
        Surroundings { scoped: true, can_break: false, ..self.place }
    }

    fn refusal(&self, open: OpenTag<'_>, what: &str, hint: &str) -> Error {
        Error::new(Code::Template, format!("{what} is not supported"))
            .at(self.file.line(open.line))
            .with_hint(hint)
    }

    pub(super) fn for_loop(&mut self, open: OpenTag<'_>) -> Result<()> {
        let (line, target) = (open.line, self.target()?);
        self.expect("in")?;
        let items = self.tuple(Self::or)?;
        let in_condition = self.seen.variables.len();
        let condition = if self.skip("if") { Some(self.expression()?) } else { None };
        let recursive = if self.skip("recursive") { " recursive" } else { "" };
        let (start, in_body) = (self.out.len(), self.seen.variables.len());
        let (macros, mutations) = (self.seen.macros, self.seen.mutations.len());
        let outer_jumps = std::mem::take(&mut self.seen.jumps);
        let place = Surroundings { repeats: true, can_break: true, ..self.scope() };
        let has_else = self.inside(open, place, &["else", "endfor"])? == "else";
        let jumps = std::mem::replace(&mut self.seen.jumps, outer_jumps);
        // A macro would otherwise see what the round before had set.
        if std::mem::replace(&mut self.seen.macros, macros) > macros {
            if !jumps.is_empty() {
                return Err(self.refusal(
                    open,
                    "a macro in a loop with `break` or `continue`",
                    "define it before the loop",
                ));
            }
            self.out.insert_str(start, "{% with %}");
            self.tag(format_args!("endwith"));
        }
        if has_else && (jumps.contains(&"continue") || !recursive.is_empty()) {
            return Err(self.refusal(
                open,
                "`else` on a loop with `continue` or `recursive`",
                "test for an empty list with `if`",
            ));
        }
        let (tested, used) = self.seen.variables[in_condition..].split_at(in_body - in_condition);
        let head = format!("for {target} in {items}|iterate({line})");
        let head = match condition {
            None => format!("{{% {head}{recursive} %}}"),
            // minijinja would test every item before the first round, and Jinja2 tests as it goes.
            Some(condition) if !has_else && !used.contains(&"loop") => {
                self.tag(format_args!("endif"));
                format!("{{% {head} %}}{{% if {condition} %}}")
            }
            Some(condition) => {
                let changed: BTreeSet<_> = self.seen.mutations[mutations..].iter().collect();
                if !recursive.is_empty() || tested.iter().any(|name| changed.contains(name)) {
                    let what = "a condition on a loop that is recursive, or that uses `loop` or `else` and changes what is tested,";
                    return Err(self.refusal(open, what, "move the condition into the loop"));
                }
                format!("{{% {head} if {condition} %}}")
            }
        };
        self.out.insert_str(start, &head);
        if has_else {
            self.out.push_str("{% else %}{% with %}");
            self.inside(open, self.scope(), &["endfor"])?;
            self.tag(format_args!("endwith"));
        }
        self.tag(format_args!("endfor"));
        Ok(())
    }

    /// Rewrites `with`, and also `autoescape false`, which is no more than a scope.
    pub(super) fn with(&mut self, open: OpenTag<'_>) -> Result<()> {
        let is_with = open.tag == "with";
        if !is_with && self.skip_any(&["false", "False"]).is_none() {
            return Err(self.refusal(open, "auto-escaping", "use the filter `escape`"));
        }
        // Jinja2 evaluates all values before it sets any name.
        let (mut values, mut names) = (Vec::new(), Vec::new());
        while is_with && !self.is("%}") {
            if !names.is_empty() {
                self.expect(",")?;
            }
            names.push(format!("({}) = _sc_{}", self.target()?, values.len()));
            self.expect("=")?;
            values.push(format!("_sc_{} = {}", values.len(), self.expression()?));
        }
        self.tag(format_args!("with {}", [values, names].concat().join(",")));
        self.inside(open, self.scope(), &[if is_with { "endwith" } else { "endautoescape" }])?;
        self.tag(format_args!("endwith"));
        Ok(())
    }

    pub(super) fn block(&mut self, open: OpenTag<'_>) -> Result<()> {
        let name = self.name()?;
        if !self.skip("scoped") && self.place.scoped {
            return Err(self.refusal(
                open,
                "a block within a loop or scope",
                "add `scoped` after its name",
            ));
        }
        let required = if self.skip("required") { " required" } else { "" };
        self.tag(format_args!("block {name}{required}"));
        let place = Surroundings { repeats: required.is_empty(), can_break: false, ..self.place };
        self.inside(open, place, &["endblock"])?;
        self.skip(name);
        self.tag(format_args!("endblock"));
        Ok(())
    }

    pub(super) fn define_macro(&mut self, open: OpenTag<'_>) -> Result<()> {
        let name = self.new_name()?;
        self.seen.macros += 1;
        self.expect("(")?;
        let parameters = self.parameters()?;
        self.macro_body(open, name, parameters, "endmacro")
    }

    /// Rewrites `call`. Its body becomes a macro, which the callee is given as `caller`.
    pub(super) fn call_block(&mut self, open: OpenTag<'_>) -> Result<()> {
        let parameters = if self.skip("(") { self.parameters()? } else { self.no_parameters() };
        let line = open.line;
        let variable = self.variable_name()?;
        let mut callee = variable.to_owned();
        self.seen.variables.push(variable);
        while self.skip(".") {
            self.link()?;
            callee += &format!("|attr({line},\"{}\")", self.name()?);
        }
        self.expect("(")?;
        let mut arguments = self.arguments()?;
        arguments.push("caller", "_sc_caller");
        self.tag(format_args!("with"));
        self.macro_body(open, "_sc_caller", parameters, "endcall")?;
        self.print(&format!("{callee}|call({line},{arguments})"), line);
        self.tag(format_args!("endwith"));
        Ok(())
    }

    fn no_parameters(&self) -> Parameters<'a> {
        Parameters {
            names: Vec::new(),
            defaults: String::new(),
            first_variable: self.seen.variables.len(),
        }
    }

    /// Reads a macro's parameters. Their defaults are set in the body, in order, since one may use
    /// the parameters before it.
    fn parameters(&mut self) -> Result<Parameters<'a>> {
        let (mut parameters, mut optional) = (self.no_parameters(), false);
        while !self.skip(")") {
            if !parameters.names.is_empty() {
                self.expect(",")?;
            }
            self.link()?;
            let (line, name) = (self.line(), self.variable_name()?);
            if name == super::OWN_SELF {
                self.names.insert(name.to_owned());
            }
            if name == "caller" || parameters.names.contains(&name) {
                return Err(self.error(format!("a parameter cannot be called `{name}` here")));
            }
            optional |= self.is("=");
            let default = match optional {
                true => self.expect("=").and_then(|()| self.expression())?,
                false => format!("\"{name}\"|undefined({line})"),
            };
            parameters.names.push(name);
            parameters.defaults +=
                &format!("{{% if {name} is absent %}}{{% set {name} = {default} %}}{{% endif %}}");
        }
        Ok(parameters)
    }

    fn macro_body(
        &mut self,
        open: OpenTag<'_>,
        name: &str,
        parameters: Parameters<'a>,
        end: &'static str,
    ) -> Result<()> {
        let Parameters { mut names, mut defaults, first_variable } = parameters;
        let (start, includes) = (self.out.len(), self.seen.includes);
        self.inside(open, Surroundings { repeats: true, ..self.scope() }, &[end])?;
        let mut used: BTreeSet<&str> =
            self.seen.variables[first_variable..].iter().copied().collect();
        for (extra, parameter) in [("varargs", "_sc_varargs"), ("kwargs", "_sc_kwargs")] {
            if used.contains(extra) && !names.contains(&extra) {
                names.push(parameter);
                defaults += &format!("{{% set {extra} = {parameter} %}}");
            }
        }
        if self.seen.includes > includes {
            used.extend(self.names_in_tags());
        }
        // A macro sees only the outer variables that minijinja finds in it, and it misses some.
        let used = Vec::from_iter(used).join(",");
        let head = format!(
            "{{% macro {name}({}) %}}{{% if false %}}{{{{ [{used}] }}}}{{% endif %}}{defaults}",
            names.join(",")
        );
        self.out.insert_str(start, &head);
        self.tag(format_args!("endmacro"));
        Ok(())
    }

    /// The variables of this file that an included one might read.
    fn names_in_tags(&self) -> Vec<&str> {
        let later = self.assigned.get_or_init(|| {
            let names =
                self.tokens.windows(2).filter_map(|pair| match (pair[0].text, &pair[1].token) {
                    ("set" | "as" | "macro", Token::Ident(name)) => {
                        Some(if *name == "self" { super::OWN_SELF } else { *name })
                    }
                    _ => None,
                });
            names.collect()
        });
        let known = self.names.iter().map(String::as_str).chain(later.iter().copied());
        known.filter(|name| !GLOBALS.contains(name) && !matches!(*name, "caller" | "not")).collect()
    }
}

struct Parameters<'a> {
    names: Vec<&'a str>,
    /// The code that sets the parameters which were not passed.
    defaults: String,
    first_variable: usize,
}
