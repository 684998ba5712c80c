//! The findings of `check` as GitLab's Code Quality report, and as SARIF 2.1.0.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::finding::{message, notes, severity};
use super::{count, object};
use crate::report::check::{Finding, Report};
use crate::schema::uri_path;
use crate::tree::SETTINGS_FILE;
use crate::value::Value;

/// Turns the tree's names of files into a CI's, which start at the repository.
pub(super) struct RepositoryPaths {
    tree: PathBuf,
    repository: PathBuf,
}

impl RepositoryPaths {
    pub(super) fn new(tree: &Path) -> RepositoryPaths {
        let tree = tree.canonicalize().unwrap_or_default();
        let repository = tree.ancestors().find(|folder| folder.join(".git").exists());
        let here = || std::env::current_dir().ok().filter(|here| tree.starts_with(here));
        let repository =
            repository.map(PathBuf::from).or_else(here).unwrap_or_else(|| tree.clone());
        RepositoryPaths { tree, repository }
    }

    pub(super) fn of(&self, file: &str) -> String {
        let path = self.tree.join(file);
        path.strip_prefix(&self.repository).unwrap_or(&path).to_string_lossy().into_owned()
    }
}

/// A finding, with what both formats require of it.
struct CiFinding<'a> {
    finding: &'a Finding,
    text: String,
    path: String,
    line: Value,
    /// A hash of the finding. It leaves out the line, so that it stays the same when lines are
    /// added above.
    fingerprint: String,
}

fn entries<'a>(report: &'a Report, paths: &RepositoryPaths) -> Vec<CiFinding<'a>> {
    let mut seen = HashMap::<String, usize>::default();
    let entry = |finding: &'a Finding| {
        let problem = &finding.problem;
        let path = paths.of(problem.file().unwrap_or(SETTINGS_FILE));
        let identity = format!("{}\0{path}\0{}", problem.code(), problem.message());
        let repeat = seen.entry(identity.clone()).and_modify(|it| *it += 1).or_default();
        let fingerprint = format!("{:x}", Sha256::digest(format!("{identity}\0{repeat}")));
        let text = [vec![message(finding)], notes(finding, report)].concat().join("\n");
        CiFinding {
            finding,
            text,
            path,
            line: i64::from(problem.line().unwrap_or(1)).into(),
            fingerprint,
        }
    };
    report.findings.iter().map(entry).collect()
}

pub(super) fn gitlab(report: &Report, paths: &RepositoryPaths) -> Value {
    let issue = |CiFinding { finding, text, path, line, fingerprint }: CiFinding<'_>| {
        let severity = if finding.problem.is_warning() { "minor" } else { "major" };
        let location = object([("path", path.into()), ("lines", object([("begin", line)]))]);
        object([
            ("type", "issue".into()),
            ("check_name", finding.problem.code().into()),
            ("description", text.replace('\n', "; ").into()),
            ("categories", Value::from_iter(["Bug Risk"])),
            ("severity", severity.into()),
            ("fingerprint", fingerprint.into()),
            ("location", location),
        ])
    };
    entries(report, paths).into_iter().map(issue).collect()
}

pub(super) fn sarif(report: &Report, paths: &RepositoryPaths) -> Value {
    let codes = BTreeSet::from_iter(report.findings.iter().map(|it| it.problem.code()));
    let result = |CiFinding { finding, text, path, line, fingerprint }: CiFinding<'_>| {
        let code = finding.problem.code();
        let scheme = if path.starts_with('/') { "file://" } else { "" };
        let place = object([
            ("artifactLocation", object([("uri", format!("{scheme}{}", uri_path(&path)).into())])),
            ("region", object([("startLine", line)])),
        ]);
        object([
            ("ruleId", code.into()),
            ("ruleIndex", count(codes.range(..code).count())),
            ("level", severity(finding).into()),
            ("message", object([("text", text.into())])),
            ("locations", vec![object([("physicalLocation", place)])].into()),
            ("partialFingerprints", object([("saltclass/v1", fingerprint.into())])),
        ])
    };
    let driver = object([
        ("name", "saltclass".into()),
        ("version", env!("CARGO_PKG_VERSION").into()),
        ("rules", codes.iter().map(|code| object([("id", (*code).into())])).collect()),
    ]);
    let run = object([
        ("tool", object([("driver", driver)])),
        ("results", entries(report, paths).into_iter().map(result).collect()),
    ]);
    object([
        ("$schema", "https://json.schemastore.org/sarif-2.1.0.json".into()),
        ("version", "2.1.0".into()),
        ("runs", vec![run].into()),
    ])
}
