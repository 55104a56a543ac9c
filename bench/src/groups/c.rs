//! An uncontended monitor from C. Each sample is a run of `bench/c/monitor.c`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::harness::{Sample, Trial};
use crate::row::{Contender, Group, OURS, Row};

const NAME: &str = "c";
/// As pkg-config knows them. Each has a program of the same name.
const STATIC: &str = "hotthread-static";
const SHARED: &str = "hotthread";

pub fn group() -> Group {
    let row = |name, title, package| {
        let contender =
            |name| Contender { name, run: Box::new(move |trial| sample(package, name, trial)) };
        Row::new(name, title, vec![contender(OURS), contender("pthread")]).target(3.0, 4.0)
    };
    let rows = vec![
        row("c-static", "One thread relocks one monitor, in the static library", STATIC),
        row("c-shared", "The same, in the shared library", SHARED),
    ];
    Group { name: NAME, title: "From C, beside a recursive pthread mutex", rows }
}

/// Installs the libraries beside this program and compiles against them, if a row needs that.
pub fn prepare(groups: &[Group]) -> Result<()> {
    if !groups.iter().any(|group| group.name == NAME) {
        return Ok(());
    }
    let (bench, prefix) = (Path::new(env!("CARGO_MANIFEST_DIR")), prefix()?);
    let mut install = Command::new("cargo");
    output(install.args(["xtask", "install-c", "--prefix"]).arg(&prefix), &bench.join(".."))?;
    for package in [STATIC, SHARED] {
        let mut query = Command::new("pkg-config");
        query.env("PKG_CONFIG_PATH", "lib/pkgconfig").args(["--cflags", "--libs", package]);
        let flags = output(&mut query, &prefix)?;
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-pthread", "-o", package]).arg(bench.join("c/monitor.c"));
        output(cc.args(flags.split_whitespace()), &prefix)?;
    }
    Ok(())
}

fn sample(package: &str, contender: &str, trial: &Trial) -> Result<Sample> {
    let prefix = prefix()?;
    let mut program = Command::new(prefix.join(package));
    program.envs([("LD_LIBRARY_PATH", "lib"), ("DYLD_LIBRARY_PATH", "lib")]);
    program.args([contender, &trial.duration.as_nanos().to_string()]);
    Ok(Sample::of(output(&mut program, &prefix)?.trim().parse()?))
}

fn prefix() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(NAME))
}

fn output(command: &mut Command, folder: &Path) -> Result<String> {
    let output = command.current_dir(folder).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
