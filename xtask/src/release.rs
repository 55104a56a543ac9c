//! Checks that what would be released is small, complete, and usable from outside the checkout.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PUBLISHED: [&str; 2] = ["hotthread", "hotthread-cli"];
const DOCUMENTS: [&str; 4] = ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"];
/// How many crates the default build may have, indirect ones included.
const MOST_DEPENDENCIES: usize = 5;
const SYSTEMS: [&str; 3] =
    ["x86_64-unknown-linux-gnu", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also build each package as a registry would, and install the last commit from a git URL
    #[arg(long)]
    full: bool,
}

pub(crate) fn run(shell: &Shell, args: &Args) -> Result<()> {
    let target = shell.var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let target = shell.current_dir().join(target);
    // Projects outside the checkout reuse what has been built in it.
    let _shared = shell.push_env("CARGO_TARGET_DIR", &target);
    let outside = shell.create_temp_dir()?;

    count_dependencies(shell)?;
    lint_each_feature(shell)?;
    check_manual(shell)?;
    let verify = (!args.full).then_some("--no-verify");
    let packages = PUBLISHED.map(|name| format!("--package={name}"));
    cmd!(shell, "cargo package --quiet --allow-dirty {verify...} {packages...}").run()?;
    for name in PUBLISHED {
        unpack(shell, name, &target, outside.path())?;
    }
    let library = format!("path = '../hotthread-{VERSION}'");
    run_sample(shell, &outside.path().join("from-package"), &library)?;
    if args.full {
        install_from_git(shell, outside.path())?;
    }
    Ok(())
}

fn count_dependencies(shell: &Shell) -> Result<()> {
    for system in SYSTEMS {
        let tree = cmd!(shell, "cargo tree --package hotthread --edges no-dev --prefix none");
        let tree = tree.args(["--no-dedupe", "--target", system]).read()?;
        let crates: BTreeSet<_> = tree.lines().skip(1).collect();
        ensure!(crates.len() <= MOST_DEPENDENCIES, "the default build for {system} has {crates:?}");
        println!("the default build for {system} has {} dependencies", crates.len());
    }
    Ok(())
}

fn lint_each_feature(shell: &Shell) -> Result<()> {
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let features = (metadata["packages"].as_array().into_iter().flatten())
        .find(|package| package["name"] == "hotthread")
        .and_then(|library| library["features"].as_object())
        .context("cargo lists no features of hotthread")?;
    let features = features.keys().map(String::as_str).filter(|&name| name != "default");
    for feature in features.chain([""]) {
        let clippy = cmd!(shell, "cargo clippy --quiet --package hotthread --no-default-features");
        clippy.args(["--features", feature, "--", "-Dwarnings"]).run()?;
    }
    Ok(())
}

/// The README lists each page, and the tests run each page's samples.
fn check_manual(shell: &Shell) -> Result<()> {
    let readme = shell.read_file("README.md")?;
    let doctests = shell.read_file("crates/hotthread/tests/docs.rs")?;
    for page in shell.read_dir("docs")?.iter().filter(|it| it.extension() == Some("md".as_ref())) {
        let name = format!("docs/{}", page.file_name().unwrap_or_default().display());
        ensure!(readme.contains(&format!("]({name}) |")), "the README's table lacks {name}");
        let has_samples = shell.read_file(page)?.contains("```rust");
        ensure!(!has_samples || doctests.contains(&name), "tests/docs.rs lacks {name}");
    }
    Ok(())
}

fn unpack(shell: &Shell, name: &str, target: &Path, outside: &Path) -> Result<()> {
    let archive = target.join(format!("package/{name}-{VERSION}.crate"));
    // With the archive's own dates, cargo would take changed files for ones that it has built.
    cmd!(shell, "tar -xmzf {archive} -C {outside}").quiet().run()?;
    let folder = outside.join(format!("{name}-{VERSION}"));
    for document in DOCUMENTS {
        let is_whole = shell.read_file(folder.join(document))? == shell.read_file(document)?;
        ensure!(is_whole, "the package {name} has the wrong {document}");
    }
    Ok(())
}

/// Runs the README's first sample as a new project, which takes hotthread from `source`.
fn run_sample(shell: &Shell, project: &Path, source: &str) -> Result<()> {
    let readme = shell.read_file("README.md")?;
    let sample = readme.split("```").find_map(|block| block.strip_prefix("rust"));
    let sample = sample.context("the README has no Rust sample")?;
    let manifest = format!(
        "package = {{ name = 'newcomer', edition = '2024' }}\n\
         dependencies.hotthread = {{ {source} }}\n\
         profile.dev.debug = 'line-tables-only'\n"
    );
    shell.write_file(project.join("Cargo.toml"), manifest)?;
    shell.write_file(project.join("src/main.rs"), format!("fn main() {{{sample}}}\n"))?;
    let _in_project = shell.push_dir(project);
    cmd!(shell, "cargo run --quiet").quiet().run()?;
    println!("the README's sample runs with {source}");
    Ok(())
}

fn install_from_git(shell: &Shell, outside: &Path) -> Result<()> {
    let url = format!("file://{}", cmd!(shell, "git rev-parse --show-toplevel").read()?);
    run_sample(shell, &outside.join("from-git"), &format!("git = '{url}'"))?;
    let _outside = shell.push_dir(outside);
    cmd!(shell, "cargo install --quiet --debug --root {outside} --git {url} hotthread-cli")
        .run()?;
    Ok(cmd!(shell, "{outside}/bin/hotthread list").run()?)
}
