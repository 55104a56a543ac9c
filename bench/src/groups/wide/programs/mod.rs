//! Three programs that use threads as applications do. Each checks its own answers.

mod bank;
mod cache;
mod pipeline;

use self::bank::bank;
use self::cache::cache;
use self::pipeline::pipeline;
use crate::libraries::contenders;
use crate::row::{Group, Param, Row};

pub fn group() -> Group {
    let rows = [
        Row::new("cache", "A request to a sharded cache", contenders!(cache for Monitors))
            .param(Param::thread_counts([1, 2, 16]))
            .param(Param::new("shards", [4, 64], 1..=4096)),
        Row::new("pipeline", "A log line through four stages", contenders!(pipeline for Monitors))
            .param(Param::new("threads", [1, 4], 1..=1024))
            .param(Param::new("capacity", [8, 512], 1..=1_000_000)),
        Row::new("bank", "A transfer between two accounts", contenders!(bank for Monitors))
            .param(Param::thread_counts([1, 2, 16]))
            .param(Param::new("accounts", [16, 1000], 2..=1_000_000)),
    ];
    Group::wide("programs", "Whole programs", rows.map(|row| row.millis(40)))
}
