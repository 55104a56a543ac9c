//! Two transfers lock the same accounts in opposite orders, and the program explains its own hang.
//!
//! ```sh
//! cargo run --example deadlock --features stacks
//! ```

use std::sync::{Barrier, mpsc};
use std::time::Duration;

use hotthread::inspect::{self, Watchdog};
use hotthread::{Builder, Monitor};

struct Account {
    balance: i64,
}

static ALICE: Monitor<Account> = Monitor::new(Account { balance: 100 });
static BOB: Monitor<Account> = Monitor::new(Account { balance: 100 });
/// Makes the unlucky timing certain.
static HALFWAY: Barrier = Barrier::new(2);

fn transfer(from: &Monitor<Account>, to: &Monitor<Account>, amount: i64) {
    let mut from = from.lock();
    HALFWAY.wait();
    let mut to = to.lock();
    from.balance -= amount;
    to.balance += amount;
}

fn main() -> anyhow::Result<()> {
    let (alarm, alarms) = mpsc::channel();
    let _watchdog = Watchdog::start(Duration::from_millis(50), move |_| _ = alarm.send(()))?;

    Builder::new().name("alice pays bob").spawn(|| transfer(&ALICE, &BOB, 10))?;
    Builder::new().name("bob pays alice").spawn(|| transfer(&BOB, &ALICE, 20))?;

    alarms.recv()?;
    let snapshot = inspect::snapshot_with_stacks();
    let here = format!("({}", std::env::current_dir()?.join("").display());
    for link in snapshot.deadlocks.iter().flat_map(|deadlock| &deadlock.links) {
        println!("{link}");
        for frame in snapshot.thread(link.waiter.id).iter().flat_map(|it| it.stack.frames()) {
            println!("    at {}", frame.to_string().replace(&here, "("));
        }
    }
    Ok(())
}
