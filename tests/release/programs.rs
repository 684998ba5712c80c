//! A test starts only programs that `scripts/install-tools` installs.

use crate::common::{repository, run, tool};

#[test]
#[should_panic(expected = "scripts/programs.txt")]
fn a_program_that_is_not_listed_is_refused_even_if_it_is_installed() {
    tool("ls");
}

#[test]
fn no_test_names_a_program_without_asking_the_list() {
    let mut grep = tool("grep");
    grep.args(["-rnE", "--include=*.rs", r#"Command::new\(""#]).arg(repository().join("tests"));
    let found = run(&mut grep);
    assert_eq!(found.status, Some(1), "start these with `tool`:\n{}{}", found.stdout, found.stderr);
}
