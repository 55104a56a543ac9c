//! What must not compile. One run of the compiler checks all of `program.rs`, by error code and
//! a few words, as whole messages change between versions.

use std::collections::BTreeSet;
use std::process::Command;

use crate::built;
use crate::support::stderr;

#[test]
fn each_unsound_use_is_rejected_for_its_own_reason() {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/suite/rejected/program.rs");
    let scratch = tempfile::tempdir().unwrap();
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([program, "--edition=2024", "--crate-type=lib", "--emit=metadata"])
        .args(["--error-format=short", "--cap-lints=allow", "--out-dir"])
        .arg(scratch.path())
        .args(built::library_options())
        .output()
        .unwrap();
    let report = stderr(&output);
    let errors: Vec<(usize, &str)> = report
        .lines()
        .filter_map(|line| line.strip_prefix(program)?.strip_prefix(':')?.split_once(':'))
        .map(|(number, error)| (number.parse().unwrap(), error))
        .collect();

    let mut marked = BTreeSet::new();
    for (number, line) in (1..).zip(include_str!("program.rs").lines()) {
        let Some((_, mark)) = line.split_once("//~ ") else { continue };
        let (code, words) =
            mark.split_once(' ').filter(|_| mark.starts_with("E0")).unwrap_or(("", mark));
        let fits = |&(at, error): &(usize, &str)| {
            at == number && error.contains(code) && error.contains(words)
        };
        assert!(errors.iter().any(fits), "line {number} lacks {mark:?}:\n{report}");
        marked.insert(number);
    }
    assert_eq!(
        errors.iter().map(|&(number, _)| number).collect::<BTreeSet<_>>(),
        marked,
        "{report}"
    );
}
