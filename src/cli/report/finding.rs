//! The words for a finding, which every format of `check` shares.

use crate::cli::text::{counted, some_ids};
use crate::report::check::{Finding, Report};

pub(super) const NODES_NAMED: usize = 3;

pub(super) fn severity(finding: &Finding) -> &'static str {
    if finding.problem.is_warning() { "warning" } else { "error" }
}

pub(super) fn message(finding: &Finding) -> String {
    let more = if finding.has_variants { ", and more like it" } else { "" };
    format!("{}{more}", finding.problem.message())
}

/// Returns the lines to print below a finding's message.
pub(super) fn notes(finding: &Finding, report: &Report) -> Vec<String> {
    let nodes = &finding.nodes;
    let touched = (nodes.len() > 0).then(|| {
        format!(
            "on {}: {}",
            counted(nodes.len(), "node"),
            some_ids(nodes, &report.ids, NODES_NAMED)
        )
    });
    finding
        .problem
        .hint()
        .into_iter()
        .flat_map(str::lines)
        .map(|hint| format!("help: {hint}"))
        .chain(touched)
        .collect()
}
