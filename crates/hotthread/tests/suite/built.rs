//! The examples and the library as files. Cargo says where they are, and rebuilds them
//! only if this run of the tests hasn't. For another target, `cargo test` must have built them.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{command_for, explicit_target, own_program, stderr};

static MESSAGES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--workspace", "--examples", "--message-format=json"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
});

fn artifact(name: &str) -> &'static Value {
    let is_it = |m: &&Value| m["reason"] == "compiler-artifact" && m["target"]["name"] == name;
    MESSAGES.iter().find(is_it).unwrap()
}

pub fn example(name: &str) -> Command {
    let program: PathBuf = if explicit_target().is_some() {
        let profile = own_program().ancestors().nth(2).unwrap().to_owned();
        profile.join("examples").join(name).with_extension(std::env::consts::EXE_EXTENSION)
    } else {
        artifact(name)["executable"].as_str().unwrap().into()
    };
    assert!(program.exists(), "{} isn't built: pass --examples to Cargo", program.display());
    command_for(&program)
}

/// The library's `rlib`, in the folder that has its dependencies.
#[cfg(all(unix, not(hotthread_cross)))]
pub fn library() -> PathBuf {
    let files = artifact("hotthread")["filenames"].as_array().unwrap().iter();
    files.filter_map(Value::as_str).find(|file| file.ends_with(".rlib")).unwrap().into()
}
