//! The examples and the library as files. Cargo says where they are, and rebuilds them
//! only if this run of the tests hasn't.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::stderr;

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

pub fn search() -> PathBuf {
    artifact("search")["executable"].as_str().unwrap().into()
}

pub fn deadlock() -> PathBuf {
    artifact("deadlock")["executable"].as_str().unwrap().into()
}

#[cfg(unix)]
pub fn server() -> PathBuf {
    artifact("server")["executable"].as_str().unwrap().into()
}

/// The library's `rlib`, in the folder that has its dependencies.
pub fn library() -> PathBuf {
    let files = artifact("hotthread")["filenames"].as_array().unwrap().iter();
    files.filter_map(Value::as_str).find(|file| file.ends_with(".rlib")).unwrap().into()
}
