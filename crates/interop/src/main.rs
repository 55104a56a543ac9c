//! The part of `cargo xtask conformance` that uses other people's tools. Each check runs this
//! program again as its subject.

mod jdk;
mod probes;

use clap::Parser;

/// Points real tools at a process that uses hotthread. It needs Linux.
#[derive(Parser)]
enum Check {
    /// Attach with jstack and jcmd of JDK 17 and 25, from JDK17_HOME and JDK25_HOME or /usr/lib/jvm
    Jdk,
    /// See each USDT probe fire under gdb
    Probes,
    #[command(hide = true)]
    JdkSubject,
    #[command(hide = true)]
    ProbesSubject,
}

fn main() -> anyhow::Result<()> {
    match Check::parse() {
        Check::Jdk => [17, 25].into_iter().try_for_each(jdk::check),
        Check::Probes => probes::check(),
        Check::JdkSubject => jdk::be_subject(),
        Check::ProbesSubject => probes::be_subject(),
    }
}

fn await_that(mut condition: impl FnMut() -> bool) {
    while !condition() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
