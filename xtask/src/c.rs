//! The C interface: its header, its installation and its tests.

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const CRATE: &str = "crates/hotthread-c";
const HEADER: &str = "crates/hotthread-c/include/hotthread.h";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What compatible releases share, by Cargo's rule for versions below 1.
const ABI: &str = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));

#[derive(clap::Args)]
pub(crate) struct HeaderArgs {
    /// Write nothing, and fail if the header is out of date
    #[arg(long)]
    check: bool,
}

#[cfg(not(feature = "cbindgen"))]
pub(crate) fn header(shell: &Shell, args: &HeaderArgs) -> Result<()> {
    let check = args.check.then_some("--check");
    let again = cmd!(shell, "cargo run -q -p xtask --features cbindgen -- c-header {check...}");
    Ok(again.quiet().run()?)
}

#[cfg(feature = "cbindgen")]
pub(crate) fn header(shell: &Shell, args: &HeaderArgs) -> Result<()> {
    let root = shell.current_dir().join(CRATE);
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml"));
    let builder = cbindgen::Builder::new().with_config(config.map_err(anyhow::Error::msg)?);
    let mut header = Vec::new();
    builder.with_src(root.join("src/lib.rs")).generate()?.write(&mut header);
    if !args.check {
        return Ok(shell.write_file(HEADER, header)?);
    }
    let is_current = shell.read_binary_file(HEADER)? == header;
    anyhow::ensure!(is_current, "{HEADER} is out of date: run `cargo xtask c-header`");
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct InstallArgs {
    /// Where `include` and `lib` go. The result can be moved
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Build for this target in place of the host
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The cargo profile
    #[arg(long, default_value = "release")]
    profile: String,
}

/// How a system names its libraries.
#[derive(Clone, Copy)]
enum System {
    Elf,
    Apple,
    Mingw,
    Msvc,
}

impl System {
    fn of(triple: &str) -> Self {
        match triple {
            _ if triple.contains("-apple-") => Self::Apple,
            _ if triple.contains("-windows-gnu") => Self::Mingw,
            _ if triple.contains("-windows-") => Self::Msvc,
            _ => Self::Elf,
        }
    }

    fn archive(self) -> &'static str {
        if matches!(self, Self::Msvc) { "hotthread_c.lib" } else { "libhotthread_c.a" }
    }

    /// The shared library as cargo names it, and as programs ask the loader for it.
    fn shared(self) -> (&'static str, String) {
        match self {
            Self::Elf => ("libhotthread_c.so", format!("libhotthread_c.so.{ABI}")),
            Self::Apple => ("libhotthread_c.dylib", format!("libhotthread_c.{ABI}.dylib")),
            Self::Mingw | Self::Msvc => ("hotthread_c.dll", "hotthread_c.dll".to_owned()),
        }
    }

    fn import_library(self) -> Option<&'static str> {
        match self {
            Self::Elf | Self::Apple => None,
            Self::Mingw => Some("libhotthread_c.dll.a"),
            Self::Msvc => Some("hotthread_c.dll.lib"),
        }
    }

    /// Records the loader's name in the shared library.
    fn naming_flag(self) -> Option<String> {
        match self {
            Self::Elf => Some(format!("-Clink-arg=-Wl,-soname,{}", self.shared().1)),
            Self::Apple => Some(format!("-Clink-arg=-Wl,-install_name,@rpath/{}", self.shared().1)),
            Self::Mingw | Self::Msvc => None,
        }
    }
}

pub(crate) fn install(shell: &Shell, args: &InstallArgs) -> Result<()> {
    let InstallArgs { prefix, target, profile } = args;
    let prefix = path::absolute(prefix)?;
    let host = || cmd!(shell, "rustc --print host-tuple").read();
    let system = System::of(&target.clone().map_or_else(host, Ok)?);
    let folder = if profile == "dev" { "debug" } else { profile };
    let built = target_dir(shell).join(target.as_deref().unwrap_or_default()).join(folder);

    let (target, naming) = (target.as_ref().map(|t| format!("--target={t}")), system.naming_flag());
    let (target_dir, needs) = (target_dir(shell), built.join("hotthread_c.native-libs"));
    let build = cmd!(shell, "cargo rustc -p hotthread-c --target-dir {target_dir} {target...}");
    let print = format!("--print=native-static-libs={}", needs.display());
    build.args(["--profile", profile, "--", &print]).args(naming).quiet().run()?;

    let (lib, (shared, loaded)) = (prefix.join("lib"), system.shared());
    replace(&shell.current_dir().join(HEADER), &prefix.join("include/hotthread.h"))?;
    replace(&built.join(system.archive()), &lib.join(system.archive()))?;
    if let Some(import) = system.import_library() {
        replace(&built.join(shared), &prefix.join("bin").join(loaded))?;
        replace(&built.join(import), &lib.join(import))?;
    } else {
        replace(&built.join(shared), &lib.join(&loaded))?;
        let link = lib.join(shared);
        cmd!(shell, "ln -sf {loaded} {link}").quiet().run()?;
    }

    // A linker that has the choice takes the shared library, so the archive has a file of its own.
    let name = if matches!(system, System::Msvc) { "hotthread_c.dll" } else { "hotthread_c" };
    let keep_loaded = if matches!(system, System::Elf) { " -Wl,-z,nodelete" } else { "" };
    let (archive, needs) = (system.archive(), shell.read_file(needs)?);
    for (package, libs) in [
        ("hotthread", format!("-L${{libdir}} -l{name}")),
        ("hotthread-static", format!("${{libdir}}/{archive} {}{keep_loaded}", needs.trim())),
    ] {
        shell
            .write_file(lib.join(format!("pkgconfig/{package}.pc")), pkg_config(package, &libs))?;
    }
    eprintln!("Installed under {}", prefix.display());
    Ok(())
}

fn pkg_config(package: &str, libs: &str) -> String {
    format!(
        "prefix=${{pcfiledir}}/../..\n\
         includedir=${{prefix}}/include\n\
         libdir=${{prefix}}/lib\n\n\
         Name: {package}\n\
         Description: HotSpot's threads, monitors and safepoints\n\
         Version: {VERSION}\n\
         Cflags: -I${{includedir}}\n\
         Libs: {libs}\n"
    )
}

/// Copies by renaming, since writing over a library would crash the programs that have it mapped.
fn replace(from: &Path, to: &Path) -> Result<()> {
    let draft = to.with_added_extension("new");
    fs::create_dir_all(to.parent().expect("it is under the prefix"))
        .and_then(|()| fs::copy(from, &draft))
        .and_then(|_| fs::rename(&draft, to))
        .with_context(|| format!("cannot install {from:?} as {to:?}"))
}

fn target_dir(shell: &Shell) -> PathBuf {
    shell.current_dir().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

#[derive(clap::Args)]
pub(crate) struct TestArgs {
    /// Build for this target in place of the host. Set `CC` too
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// What runs the target's programs, such as `wine`
    #[arg(long, value_name = "PROGRAM")]
    runner: Option<String>,
    /// The cargo profile
    #[arg(long, default_value = "release")]
    profile: String,
}

pub(crate) fn test(shell: &Shell, args: &TestArgs) -> Result<()> {
    let TestArgs { target, runner, profile } = args;
    let prefix = target_dir(shell).join("c").join(target.as_deref().unwrap_or("host"));
    let (target, profile) = (target.clone(), profile.clone());
    let is_windows = target.as_ref().map_or(cfg!(windows), |triple| triple.contains("-windows-"));
    install(shell, &InstallArgs { prefix: prefix.clone(), target, profile })?;

    // Paths from here on are relative, so that pkg-config's output has no spaces to unquote.
    let (sources, _in_prefix) = (shell.current_dir().join(CRATE), shell.push_dir(&prefix));
    let _packages = shell.push_env("PKG_CONFIG_PATH", "lib/pkgconfig");
    let _loader = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].map(|name| shell.push_env(name, "lib"));
    let cc = &env::var_os("CC").unwrap_or("cc".into());
    let strict = ["-O1", "-Wall", "-Wextra", "-Wpedantic", "-Werror"];
    let suffix = if is_windows { ".exe" } else { "" };
    shell.create_dir("bin")?;
    let compile = |name: &str, files: &[PathBuf], flags: &str| -> Result<PathBuf> {
        let (program, flags) =
            (prefix.join(format!("bin/{name}{suffix}")), flags.split_whitespace());
        cmd!(shell, "{cc} -std=c11 {strict...} {files...} -o {program} {flags...}")
            .quiet()
            .run()?;
        Ok(program)
    };
    let run = |program: &Path, args: &[&str]| {
        eprintln!("Running {}", program.display());
        let command = match runner {
            Some(runner) => cmd!(shell, "{runner} {program} {args...}"),
            None => cmd!(shell, "{program} {args...}"),
        };
        command.quiet().run()
    };

    let suite = shell.read_dir(sources.join("tests/suite"))?;
    let suite: Vec<_> = suite.into_iter().filter(|f| f.extension() == Some("c".as_ref())).collect();
    for package in ["hotthread", "hotthread-static"] {
        let flags = cmd!(shell, "pkg-config --cflags --libs {package}").read()?;
        let flags = flags + if is_windows { "" } else { " -pthread" };
        let example = [sources.join("examples/bank.c")];
        run(&compile(&format!("bank-{package}"), &example, &flags)?, &[])?;
        run(&compile(&format!("suite-{package}"), &suite, &flags)?, &[])?;
    }
    let (flags, library) = match is_windows {
        true => ("-Iinclude", "hotthread_c.dll"),
        false if cfg!(target_vendor = "apple") => ("-Iinclude", "lib/libhotthread_c.dylib"),
        false => ("-Iinclude -pthread -ldl", "lib/libhotthread_c.so"),
    };
    let unload = compile("unload", &[sources.join("tests/unload.c")], flags)?;
    run(&unload, &[library])?;
    if cfg!(target_os = "linux") && !is_windows {
        // Through the plug-in's handle, the program finds the library's functions too.
        let flags = cmd!(shell, "pkg-config --cflags --libs hotthread").read()?;
        let flags = flags + " -shared -fPIC -Wl,-z,nodelete";
        compile("plugin", &[sources.join("tests/plugin.c")], &flags)?;
        run(&unload, &["bin/plugin"])?;
    }
    Ok(())
}
