//! Tests the library on other systems where this machine can run them, and lints it for the rest.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use xshell::{Cmd, Shell, cmd};

/// Names the folder for what is made once and kept, such as Wine's prefix.
const CACHE: &str = "HOTTHREAD_CROSS_CACHE";
/// Where Debian's cross packages put each system's C library.
const ARM_ROOT: &str = "/usr/aarch64-linux-gnu";
const I686_ROOT: &str = "/usr/i686-linux-gnu";
const MINGW_GCC: &str = "x86_64-w64-mingw32-gcc";
/// Reserves the addresses that Windows fixes. Without it, Linux puts the heap on one of them in
/// about one process of 5,000, and that process fails to start.
const WINE_PRELOADER: &str = "/usr/lib/wine/wine64-preloader";

/// Wine 8 lacks the library from which std takes random numbers.
const PROCESS_PRNG: &str = "#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE to, SIZE_T size) {
    return SystemFunction036(to, (ULONG)size);
}
";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// All of them by default
    #[arg(ignore_case = true, value_delimiter = ',')]
    targets: Vec<Target>,
    /// For the test programs, such as a filter
    #[arg(last = true)]
    test_args: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Target {
    /// Test 64-bit Windows under Wine, and build the C library
    Wine,
    /// Test Linux on AArch64 under qemu
    Aarch64,
    /// Test 32-bit x86 Linux
    I686,
    /// Test the portable Unix back end on Linux
    Portable,
    /// Lint macOS on Apple silicon
    Macos,
    /// Lint macOS on Intel
    MacosIntel,
    /// Lint Windows with Microsoft's toolchain
    Msvc,
    /// Lint Linux with musl
    Musl,
}

impl Target {
    fn triple(self) -> &'static str {
        match self {
            Self::Wine => "x86_64-pc-windows-gnu",
            Self::Aarch64 => "aarch64-unknown-linux-gnu",
            Self::I686 => "i686-unknown-linux-gnu",
            Self::Portable => "x86_64-unknown-linux-gnu",
            Self::Macos => "aarch64-apple-darwin",
            Self::MacosIntel => "x86_64-apple-darwin",
            Self::Msvc => "x86_64-pc-windows-msvc",
            Self::Musl => "x86_64-unknown-linux-musl",
        }
    }

    /// The programs and files that it needs, each with the Debian package that has it.
    fn needs(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Wine => &[
                ("wine", "wine wine64"),
                (WINE_PRELOADER, "wine64-preloader"),
                (MINGW_GCC, "gcc-mingw-w64-x86-64-win32"),
            ],
            Self::Aarch64 => &[
                ("qemu-aarch64", "qemu-user"),
                ("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"),
                ("/usr/aarch64-linux-gnu/lib/crt1.o", "libc6-dev-arm64-cross"),
            ],
            Self::I686 => &[
                ("i686-linux-gnu-gcc", "gcc-i686-linux-gnu"),
                ("/usr/i686-linux-gnu/lib/crt1.o", "libc6-dev-i386-cross"),
            ],
            _ => &[],
        }
    }

    fn is_run(self) -> bool {
        matches!(self, Self::Wine | Self::Aarch64 | Self::I686 | Self::Portable)
    }

    /// The name of one of Cargo's settings for this target.
    fn variable(self, setting: &str) -> String {
        format!("CARGO_TARGET_{}_{setting}", self.triple().to_uppercase().replace('-', "_"))
    }
}

pub(crate) fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    let targets = if args.targets.is_empty() { Target::value_variants() } else { &args.targets };
    let (mut summary, mut failures) = (String::new(), 0);
    for &target in targets {
        let name = target.to_possible_value().expect("none is hidden").get_name().to_owned();
        eprintln!("== {name} ({})", target.triple());
        let start = Instant::now();
        let verdict = match Job::new(shell, target).and_then(|job| job.run(&args.test_args)) {
            Ok(()) if target.is_run() => format!("tests passed in {} s", start.elapsed().as_secs()),
            Ok(()) => format!("linted in {} s, not run", start.elapsed().as_secs()),
            Err(error) => {
                failures += 1;
                format!("FAILED: {error:#}")
            }
        };
        summary += &format!("{name:12}{verdict}\n");
    }
    print!("\n{summary}");
    ensure!(failures == 0, "{failures} of {} targets failed", targets.len());
    Ok(())
}

/// A target, with all that it needs in place.
struct Job<'a> {
    shell: &'a Shell,
    target: Target,
}

impl<'a> Job<'a> {
    fn new(shell: &'a Shell, target: Target) -> anyhow::Result<Self> {
        let can_run = cfg!(all(target_os = "linux", target_arch = "x86_64"));
        ensure!(can_run || !target.is_run(), "its tests run only from Linux on x86-64");
        let absent = target.needs().iter().filter(|(name, _)| !is_installed(name));
        let mut missing: Vec<_> =
            absent.map(|(name, packages)| format!("{name} (apt-get install {packages})")).collect();
        if !add_std(shell, target.triple())? {
            missing.push(format!("std (rustup target add {})", target.triple()));
        }
        ensure!(missing.is_empty(), "missing {}", missing.join(", "));
        Ok(Self { shell, target })
    }

    fn run(&self, test_args: &[String]) -> anyhow::Result<()> {
        if !self.target.is_run() {
            let everything =
                ["--workspace", "--all-targets", "--features=hotthread-tests/lock_api"];
            return Ok(self.cargo("clippy").args(everything).args(["--", "-Dwarnings"]).run()?);
        }
        let settings = self.settings()?;
        let _in_force: Vec<_> =
            settings.iter().map(|(name, value)| self.shell.push_env(name, value)).collect();
        // The docs' samples are left out: each would be linked anew.
        let tests = ["--package", "hotthread", "--package", "hotthread-tests", "--tests"];
        if self.target == Target::Wine {
            prepare_wine(self.shell)?;
            // Along with the tests, or their dependencies would be built twice.
            self.cargo("build").args(["--package", "hotthread-c", "--lib"]).args(tests).run()?;
        }
        let mut test = self.cargo("test").args(tests);
        if self.target == Target::Aarch64 {
            // Unoptimised, reading the symbols takes each process ten seconds under qemu.
            test = test.arg("--config=profile.dev.package.backtrace.opt-level=2");
        }
        Ok(test.args(["--no-fail-fast", "--"]).args(test_args).run()?)
    }

    /// The environment in which Cargo links and runs the target's programs.
    fn settings(&self) -> anyhow::Result<Vec<(String, String)>> {
        let plain = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let cargo = |name, value: &str| plain(&self.target.variable(name), value);
        let flags = |more: &str| plain("RUSTFLAGS", &format!("--cfg hotthread_cross {more}"));
        Ok(match self.target {
            Target::Wine => {
                let cache = self.shell.var_os(CACHE).map_or("target/cross".into(), PathBuf::from);
                let prefix = self.shell.create_dir(cache.join("wine"))?;
                vec![
                    cargo("RUNNER", "wine"),
                    flags("--cfg hotthread_wine"),
                    plain("WINEPREFIX", prefix.to_str().context("the cache's path isn't UTF-8")?),
                    plain("WINEDEBUG", "-all"),
                    // It would otherwise offer to download .NET and a browser.
                    plain("WINEDLLOVERRIDES", "mscoree,mshtml="),
                ]
            }
            Target::Aarch64 => vec![
                cargo("LINKER", "aarch64-linux-gnu-gcc"),
                cargo("RUNNER", &format!("qemu-aarch64 -L {ARM_ROOT}")),
                flags("--cfg hotthread_qemu"),
            ],
            // Its programs name their own loader and libraries, and so need no runner.
            Target::I686 => vec![
                cargo("LINKER", "i686-linux-gnu-gcc"),
                flags(&format!(
                    "-Clink-arg=-Wl,--dynamic-linker={I686_ROOT}/lib/ld-linux.so.2,\
                     --disable-new-dtags,-rpath={I686_ROOT}/lib"
                )),
            ],
            _ => vec![flags("--cfg hotthread_portable")],
        })
    }

    fn cargo(&self, subcommand: &str) -> Cmd<'a> {
        let triple = self.target.triple();
        cmd!(self.shell, "cargo {subcommand} --target {triple}").quiet()
    }
}

/// Fills the prefix, unless that has been done.
fn prepare_wine(shell: &Shell) -> anyhow::Result<()> {
    let system = Path::new(&shell.var("WINEPREFIX")?).join("drive_c/windows/system32");
    let library = system.join("bcryptprimitives.dll");
    if !library.exists() {
        cmd!(shell, "wine wineboot --init").quiet().run().context("Wine doesn't start")?;
    }
    // Later versions bring their own.
    if !library.exists() {
        let compile = cmd!(shell, "{MINGW_GCC} -shared -O2 -xc - -ladvapi32 -o {library}");
        compile.stdin(PROCESS_PRNG).quiet().run()?;
    }
    Ok(())
}

/// Asks rustup for a standard library that the toolchain lacks. Returns whether it has it now.
fn add_std(shell: &Shell, triple: &str) -> anyhow::Result<bool> {
    let folder =
        PathBuf::from(cmd!(shell, "rustc --print target-libdir --target {triple}").quiet().read()?);
    if !folder.exists() && is_installed("rustup") {
        cmd!(shell, "rustup target add {triple}").ignore_status().run()?;
    }
    Ok(folder.exists())
}

/// Takes a program on `PATH`, or an absolute path.
fn is_installed(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(name).exists())
}
