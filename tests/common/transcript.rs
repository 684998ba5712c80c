//! Runs the ```` ```console ```` blocks of a page, and compares what they print.
//!
//! `$ ` starts a command, and `> ` continues it. The lines up to the next command are its output,
//! stdout and stderr together; `...` on a line of its own stands for any number of lines. All commands
//! of a page run in one bash, in a scratch folder that holds a copy of `classes-example`.

use std::path::Path;

use crate::common::tool;

const SEPARATOR: &str = "@@ next command @@";

struct Step {
    command: String,
    expected: Vec<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let mut is_in_block = false;
    for line in page.lines() {
        match (line, steps.last_mut()) {
            ("```console", _) => is_in_block = true,
            ("```", _) => is_in_block = false,
            _ if !is_in_block => {}
            _ if line.starts_with("$ ") => {
                steps.push(Step { command: line[2..].to_owned(), expected: Vec::new() })
            }
            (_, Some(step)) if step.expected.is_empty() && line.starts_with("> ") => {
                step.command += &format!("\n{}", &line[2..])
            }
            (_, Some(step)) => step.expected.push(line.to_owned()),
            (_, None) => panic!("output before any command: {line}"),
        }
    }
    steps
}

fn fits(expected: &[String], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((gap, rest)) if gap == "..." => {
            (0..=actual.len()).any(|skip| fits(rest, &actual[skip..]))
        }
        Some((line, rest)) => {
            actual.first().is_some_and(|first| first.trim_end() == line) && fits(rest, &actual[1..])
        }
    }
}

/// Panics at the first command whose output is not the page's.
pub fn check(page: &str) {
    let steps = steps(page);
    assert!(!steps.is_empty(), "the page has no commands");
    let folder = tempfile::tempdir().unwrap();
    // The status is handed on past the separator, for a page that shows `echo $?`.
    let separator = format!("status=$?; echo '{SEPARATOR}'; (exit $status)");
    let commands: String =
        steps.iter().map(|step| format!("{}\n{separator}\n", step.command)).collect();
    let binaries = Path::new(env!("CARGO_BIN_EXE_saltclass")).parent().unwrap();
    let output = tool("bash")
        .args([
            "-c",
            &format!("exec 2>&1; cp -R \"$0/classes-example\" .\n{commands}"),
            env!("CARGO_MANIFEST_DIR"),
        ])
        .current_dir(folder.path())
        .env_clear()
        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
        .env("HOME", folder.path())
        .envs(["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_NAME"), "test")))
        .env("EMAIL", "test@example.com")
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let outputs: Vec<&str> = printed.split_terminator(&format!("{SEPARATOR}\n")).collect();
    assert_eq!(outputs.len(), steps.len(), "the shell ended early:\n{printed}");
    for (step, output) in steps.iter().zip(outputs) {
        let lines: Vec<&str> = output.trim_end().lines().collect();
        assert!(
            fits(&step.expected, &lines),
            "$ {}\n-- the page has:\n{}\n-- it printed:\n{output}",
            step.command,
            step.expected.join("\n")
        );
    }
}
