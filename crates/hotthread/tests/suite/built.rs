//! The examples and the library as files.

use std::env::consts::EXE_EXTENSION;
use std::path::Path;
use std::process::Command;

use crate::support::command_for;

/// Runs an example. Each is a program of this package too, so Cargo builds it before the tests.
pub fn example(name: &str) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_search")).with_file_name(name);
    let program = program.with_extension(EXE_EXTENSION);
    assert!(program.exists(), "{name} is not among the programs in tests/Cargo.toml");
    command_for(&program)
}

/// The compiler's options for a program that uses the library's default build.
#[cfg(all(unix, not(hotthread_cross)))]
pub fn library_options() -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["check", "--package", "hotthread", "--message-format=json"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", crate::support::stderr(&output));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let option = |message: serde_json::Value| {
        let file = Path::new(message["filenames"][0].as_str()?);
        Some(match message["target"]["name"].as_str()? {
            "hotthread" => format!("--extern=hotthread={}", file.display()),
            _ => format!("-Ldependency={}", file.parent()?.display()),
        })
    };
    messages.map(Result::unwrap).filter_map(option).collect()
}
