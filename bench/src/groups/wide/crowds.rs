//! The core's contended rows, with other numbers of threads and other lengths of work.

use super::variant;
use crate::row::Group;

pub fn threads() -> Group {
    let fight = variant("fight-2", "crowd", "Threads fight over an empty critical section");
    Group::wide("crowds", "1 to 1,000 threads", [fight.with("threads", [1, 3, 8, 64, 1000])])
}

pub fn waiters() -> Group {
    let rows = [
        variant("buffer", "crowd-buffer", "Bounded buffer, with `threads` on each side")
            .with("threads", [1, 2, 32])
            .with("capacity", [1, 256]),
        variant("barrier", "crowd-barrier", "Barrier on notify_all, a round")
            .with("threads", [2, 4, 128, 1000]),
    ];
    Group::wide("waiters", "2 to 1,000 threads that wait", rows)
}

pub fn sections() -> Group {
    let row = |name, title| variant("work", name, title).with("threads", [2, 8]);
    let rows = [
        row("held-always", "Work inside the lock, and none outside")
            .with("inside", [20, 1000, 100_000])
            .with("outside", [0]),
        row("held-half", "1 µs of work inside the lock, and as much outside")
            .with("inside", [1000])
            .with("outside", [1000]),
        row("held-long", "20 µs of work inside the lock, and as much outside")
            .with("inside", [20_000])
            .with("outside", [20_000]),
        row("held-seldom", "20 ns of work inside the lock, and much more outside")
            .with("inside", [20])
            .with("outside", [300, 3000]),
    ];
    Group::wide("sections", "Short and long critical sections", rows)
}
