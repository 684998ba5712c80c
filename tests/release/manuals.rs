//! What `saltclass generate` prints, read by bash and groff.

use crate::assert_checked_in;
use crate::common::{run, run_with_input, saltclass, tool};

fn generate(what: &[&str]) -> String {
    run(saltclass().arg("generate").args(what)).succeeds().stdout
}

/// Each command that takes no further one, found by following `--help` as a user would.
pub fn commands(words: &[&str]) -> Vec<String> {
    let help = run(saltclass().args(words).arg("--help")).succeeds().stdout;
    let Some((_, listed)) = help.split_once("\nCommands:\n") else { return vec![words.join(" ")] };
    let lines = listed.lines().take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !matches!(*name, "" | "help"));
    names.flat_map(|name| commands(&[words, &[name]].concat())).collect()
}

#[test]
fn the_command_reference_is_current() {
    assert_checked_in("docs/commands.md", &generate(&["reference"]));
}

#[test]
fn bash_completes_commands_and_options() {
    let script = generate(&["completions", "bash"]);
    for (words, offered) in
        [("inv", "inventory"), ("secret re", "rekey"), ("show node --red", "--redact")]
    {
        let press_tab = format!(
            "COMP_WORDS=(saltclass {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _saltclass saltclass ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}
            echo ${{COMPREPLY[*]}}"
        );
        let shell = run_with_input(&mut tool("bash"), format!("{script}\n{press_tab}").as_bytes());
        assert_eq!((shell.stdout.trim(), &*shell.stderr), (offered, ""));
    }
}

#[test]
fn the_man_page_has_every_command() {
    let mut groff = tool("groff");
    groff.args(["-man", "-Tascii", "-P-cbou", "-ww", "-rLL=200n"]);
    let page = run_with_input(&mut groff, generate(&["man"]).as_bytes()).succeeds();
    assert_eq!(page.stderr, "");
    let commands = commands(&[]);
    assert!(commands.contains(&"secret rekey".into()));
    for command in commands {
        let heading = format!("\nSALTCLASS {}\n", command.to_uppercase());
        assert!(page.stdout.contains(&heading), "no {heading} in:\n{}", page.stdout);
    }
}
