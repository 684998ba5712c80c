//! Bounds the work on many targets or regular expressions, each of which is cheap enough alone.

use std::cell::Cell;

use fancy_regex::Expr;

use super::Limits;
use crate::error::Result;

/// One item may take a template's steps, and all items together this many times as much.
const TEMPLATES: u64 = 10;

pub(crate) struct Budget {
    /// What a refusal calls the work.
    what: &'static str,
    limit: u64,
    spent: Cell<u64>,
}

impl Budget {
    pub(crate) fn new(what: &'static str, limits: &Limits) -> Budget {
        Budget { what, limit: limits.template_steps.saturating_mul(TEMPLATES), spent: Cell::new(0) }
    }

    pub(crate) fn spend(&self, steps: u64) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(steps));
        if self.spent.get() <= self.limit {
            return Ok(());
        }
        let unit = format!("steps, {TEMPLATES} times that of one");
        Err(Limits::exceeded(self.limit, "max_template_steps", self.what, &unit))
    }
}

/// Estimates what a regular expression that stays in memory costs, in template steps. A step is
/// about 13 bytes of its automaton. A pattern that does not parse is refused when it is compiled.
pub(crate) fn steps_to_keep(pattern: &str) -> usize {
    let automaton = Expr::parse_tree(pattern).map_or(0, |tree| steps_of(&tree.expr));
    automaton.saturating_add(5000 + pattern.len() * 200)
}

/// A counted repeat is written out, and a Unicode class has a state for each range of bytes in it.
fn steps_of(part: &Expr) -> usize {
    let has = |class: &str, escapes: &[&str]| escapes.iter().any(|it| class.contains(it));
    match part {
        Expr::Delegate { inner, .. } if has(inner, &[r"\w", r"\W", r"\p", r"\P"]) => 5000,
        Expr::Delegate { inner, .. } if has(inner, &[r"\d", r"\D"]) => 500,
        Expr::Delegate { .. } | Expr::Any { .. } => 120,
        Expr::Repeat { child, lo, hi, .. } => {
            let copies = if *hi == usize::MAX { *lo } else { *hi };
            steps_of(child).saturating_mul(copies.max(1))
        }
        _ => part.children_iter().map(steps_of).fold(20, usize::saturating_add),
    }
}
