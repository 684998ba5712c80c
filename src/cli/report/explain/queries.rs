//! The part of `explain` that tells what a query read of other nodes.

use super::Explanation;
use crate::cli::report::{object, place};
use crate::cli::text::{BOLD, CYAN, DIM, PLAIN, Page, counted};
use crate::report::explain::{ExplainedQuery, Exporter};
use crate::tree::Patterns;
use crate::value::{Kind, Value};

/// Explains each export of a member, like any other key of that node.
fn exports<'a>(
    member: &'a Exporter,
    patterns: &'a Patterns,
) -> impl Iterator<Item = Explanation<'a>> {
    let explainer = &member.explainer;
    (member.exports.iter()).map(move |(provenance, references)| Explanation {
        explainer,
        patterns,
        provenance,
        references,
    })
}

pub(super) fn text(queries: &[ExplainedQuery], patterns: &Patterns) -> String {
    let mut page = Page::new();
    for query in queries {
        let ids = &query.answer.members;
        page.end().put(BOLD, &query.typed).put(PLAIN, " at ").put(CYAN, query.origin);
        page.put(PLAIN, format_args!(" finds {}", counted(ids.len(), "node"))).end();
        for member in &query.members {
            page.end()
                .put(PLAIN, "On ")
                .put(BOLD, &member.explainer.layer(0).name)
                .put(PLAIN, ":")
                .end();
            for export in exports(member, patterns) {
                for line in ["\n", &export.text()].concat().lines() {
                    page.text.extend([if line.is_empty() { "" } else { "  " }, line, "\n"]);
                }
            }
        }
        if query.left_out > 0 {
            let next = query.members.len();
            let step = if query.gives_map { ids[next].to_string() } else { next.to_string() };
            let (more, path) = (query.left_out, query.path.join(":"));
            page.end()
                .put(DIM, format_args!("And {more} more. For the next, explain {path}:{step}"))
                .end();
        }
    }
    page.text
}

/// Adds the field `queries` to `explained`, if the value rests on any.
pub(super) fn with_queries(
    mut explained: Value,
    queries: &[ExplainedQuery],
    patterns: &Patterns,
) -> Value {
    let member = |member: &Exporter| {
        let exports = exports(member, patterns).map(|export| export.data());
        object([
            ("node", member.explainer.layer(0).name.as_str().into()),
            ("exports", exports.collect()),
        ])
    };
    let query = |query: &ExplainedQuery| {
        let about = [("query", query.typed.as_str().into())].into_iter().chain(place(query.origin));
        object(about.chain([
            ("nodes", query.answer.members.iter().map(|id| id.as_str()).collect()),
            ("followed", query.members.iter().map(member).collect()),
        ]))
    };
    if let (Kind::Map(fields), false) = (&mut explained.kind, queries.is_empty()) {
        fields.insert("queries", queries.iter().map(query).collect());
    }
    explained
}
