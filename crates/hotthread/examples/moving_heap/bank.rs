//! The program: tellers queue for a few counters, and move money between accounts.
//!
//! Each balance is a new object, so collections come while monitors are held. The wait for a counter
//! has no timeout, so a lost notify would hang it, and a broken lock would unbalance the books.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use hotthread::WaitError;
use hotthread::vm::Registration;

use super::heap::{Context, Global, Heap};

const ACCOUNTS: usize = 4;
const OPENING_BALANCE: u64 = 1 << 40;
/// Its value is the number of free counters.
const HALL: Global = Global(ACCOUNTS);
const COUNTERS: u64 = 3;
/// Room for this much garbage between two collections.
const SLACK: usize = 64;
/// JVMTI's `ALIVE | RUNNABLE`.
const RUNNABLE: u32 = 0x5;

pub struct Bank {
    heap: Heap,
    transfers: AtomicU64,
    interrupted_waits: AtomicU64,
}

impl Bank {
    /// Gives a place for each teller's thread.
    pub fn open(tellers: usize) -> (Self, Vec<Registration>) {
        let heap = Heap::new(2 * ACCOUNTS + 1 + tellers + SLACK, ACCOUNTS + 1);
        let mut context = heap.enter();
        context.define(HALL, COUNTERS);
        for account in (0..ACCOUNTS).map(Global) {
            context.define(account, 0);
            set_balance(&mut context, account, OPENING_BALANCE);
        }
        let places: Vec<_> = (0..tellers).map(|_| context.register()).collect();
        drop(context);
        (Self { heap, transfers: 0.into(), interrupted_waits: 0.into() }, places)
    }

    pub fn begin_shift(&self, place: Registration) -> Teller<'_> {
        Teller { bank: self, context: self.heap.enter_as(place) }
    }

    /// Panics unless the books balance and every monitor is at rest. The tellers must have left.
    pub fn audit(&self) -> Audit {
        let context = self.heap.enter();
        let total: u64 = (0..ACCOUNTS).map(|account| balance(&context, Global(account))).sum();
        assert_eq!(total, ACCOUNTS as u64 * OPENING_BALANCE, "the books don't balance");
        assert_eq!(context.get(HALL).value.load(Relaxed), COUNTERS, "a counter was lost");
        for global in (0..=ACCOUNTS).map(Global) {
            assert!(context.get(global).monitor.try_enter(), "an idle monitor is taken");
            context.unlock(global);
        }
        Audit {
            transfers: self.transfers.load(Relaxed),
            interrupted_waits: self.interrupted_waits.load(Relaxed),
            collections: self.heap.collections.load(Relaxed),
            monitors_followed: self.heap.monitors_followed.load(Relaxed),
        }
    }
}

fn balance(context: &Context<'_>, account: Global) -> u64 {
    context.follow(&context.get(account).link).value.load(Relaxed)
}

fn set_balance(context: &mut Context<'_>, account: Global, balance: u64) {
    context.allocate(balance, |context, object| context.get(account).link.set(object));
}

pub struct Teller<'a> {
    bank: &'a Bank,
    context: Context<'a>,
}

impl Teller<'_> {
    pub fn serve(&mut self, random: &mut Rng) {
        self.take_counter();
        let first = random.usize(..ACCOUNTS - 1);
        let second = random.usize(first + 1..ACCOUNTS);
        self.transfer(Global(first), Global(second), random);
        self.leave_counter();

        match random.u32(..64) {
            0..4 => self.context.interrupt(|threads| random.usize(..threads)),
            4..8 => self.context.native(std::thread::yield_now),
            8 => self.await_news(Global(first), Duration::from_micros(random.u64(1..200))),
            _ => self.context.poll(),
        }
    }

    fn take_counter(&mut self) {
        self.context.lock(HALL);
        while self.context.get(HALL).value.load(Relaxed) == 0 {
            self.wait(HALL, Duration::MAX);
        }
        self.context.get(HALL).value.fetch_sub(1, Relaxed);
        self.context.unlock(HALL);
    }

    fn leave_counter(&mut self) {
        self.context.lock(HALL);
        let hall = self.context.get(HALL);
        hall.value.fetch_add(1, Relaxed);
        hall.monitor.notify().expect("it is held");
        self.context.unlock(HALL);
    }

    /// Accounts are locked in the order of their numbers.
    fn transfer(&mut self, from: Global, to: Global, random: &mut Rng) {
        let (context, amount) = (&mut self.context, random.u64(1..100));
        context.lock(from);
        context.lock(to);
        let (left, arrived) = (balance(context, from) - amount, balance(context, to) + amount);
        set_balance(context, from, left);
        set_balance(context, to, arrived);
        context.get(from).monitor.notify_all().expect("it is held");
        context.unlock(to);
        context.unlock(from);
        self.bank.transfers.fetch_add(1, Relaxed);
    }

    /// Waits two levels deep, both of which the wait must give back.
    fn await_news(&mut self, account: Global, timeout: Duration) {
        (0..2).for_each(|_| self.context.lock(account));
        self.wait(account, timeout);
        (0..2).for_each(|_| self.context.unlock(account));
    }

    fn wait(&mut self, object: Global, timeout: Duration) {
        if let Err(error) = self.context.wait(object, timeout) {
            assert_eq!(error, WaitError::Interrupted);
            self.bank.interrupted_waits.fetch_add(1, Relaxed);
        }
        assert_eq!(self.context.own_object().state.load(Relaxed), RUNNABLE, "the state drifted");
    }
}

pub struct Audit {
    transfers: u64,
    interrupted_waits: u64,
    collections: u64,
    monitors_followed: u64,
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { transfers, interrupted_waits, collections, monitors_followed } = self;
        writeln!(f, "The books balance after {transfers} transfers.")?;
        writeln!(
            f,
            "{collections} collections moved {monitors_followed} monitors that were in use."
        )?;
        write!(f, "{interrupted_waits} waits were interrupted.")
    }
}
