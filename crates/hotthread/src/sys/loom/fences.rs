//! The asymmetric fence, no stronger than it really is.
//!
//! A light fence is ordered with each heavy fence, one way or the other, and with nothing else. So
//! each thread has a gate. Its light fences pass through that one, and a heavy fence through all.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{self, AcqRel, SeqCst};

use loom::sync::atomic::AtomicU8;

use super::run::{self, Global, THREADS};

/// Names kinds of fence to leave out, to show that the models need them.
const OMIT: &str = "HOTTHREAD_LOOM_OMIT";

static GATES: Global<[AtomicU8; THREADS]> = Global(Default::default);

pub(super) fn prepare() {
    let _ = &*GATES;
}

pub(crate) fn light_fence() {
    if !is_omitted("light") {
        GATES[run::thread_number()].swap(0, AcqRel);
    }
}

pub(crate) fn heavy_fence() -> io::Result<()> {
    if !is_omitted("heavy") {
        let pass = |gate: &AtomicU8| _ = gate.swap(0, AcqRel);
        pass(&GATES[0]);
        run::in_same_step(|| GATES[1..].iter().for_each(pass));
    }
    Ok(())
}

pub(crate) fn fence(order: Ordering) {
    if order != SeqCst || !is_omitted("full") {
        loom::sync::atomic::fence(order);
    }
}

fn is_omitted(kind: &str) -> bool {
    static OMITTED: LazyLock<String> = LazyLock::new(|| std::env::var(OMIT).unwrap_or_default());
    OMITTED.contains(kind)
}
