//! The links between the manual's pages lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::repository;

fn pages(pattern: &str) -> Vec<PathBuf> {
    let paths = glob::glob(&format!("{}/{pattern}", repository().display())).unwrap();
    paths.map(Result::unwrap).collect()
}

/// A page without its code blocks, in which `#` and `](` mean something else.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn links(page: &Path) -> Vec<String> {
    let text: String = prose(page).split('`').step_by(2).collect();
    let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
}

/// The anchors of a page's headings, spelt as GitHub spells them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in [pages("*.md"), pages("docs/*.md")].concat() {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = target.exists()
                && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor));
            if !is_there {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let listed = links(&repository().join("README.md"));
    for page in pages("docs/*.md") {
        let link = format!("docs/{}", page.file_name().unwrap().display());
        assert!(listed.contains(&link), "README.md lacks {link}");
    }
}
