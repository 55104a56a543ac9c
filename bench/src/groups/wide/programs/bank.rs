//! Transfers between accounts under both their locks, and audits under all of them.

use fastrand::Rng;

use crate::harness::crew::Crew;
use crate::harness::{Sample, Trial};
use crate::libraries::Monitors;

const OPENING_BALANCE: u64 = 1000;
const LARGEST_TRANSFER: u64 = 200;
/// A teller audits after this many transfers for each account in the bank.
const TRANSFERS_PER_AUDITED_ACCOUNT: usize = 100;

struct Account {
    balance: u64,
    /// Transfers that named this account, whether or not they were covered.
    requests: u64,
}

/// Accounts are always locked in the order of their numbers, so there is no deadlock.
struct Bank<L: Monitors> {
    accounts: Vec<L::Lock<Account>>,
}

impl<L: Monitors> Bank<L> {
    fn transfer(&self, from: usize, to: usize, amount: u64) {
        let mut lower = L::lock(&self.accounts[from.min(to)]);
        let mut higher = L::lock(&self.accounts[from.max(to)]);
        let (payer, payee): (&mut Account, &mut Account) =
            if from < to { (&mut lower, &mut higher) } else { (&mut higher, &mut lower) };
        payer.requests += 1;
        payee.requests += 1;
        if payer.balance >= amount {
            payer.balance -= amount;
            payee.balance += amount;
        }
    }

    /// Checks that no money was made or lost, and returns the number of transfers so far.
    fn audit(&self) -> u64 {
        let accounts: Vec<_> = self.accounts.iter().map(L::lock::<Account>).collect();
        let money: u64 = accounts.iter().map(|account| account.balance).sum();
        assert_eq!(money, OPENING_BALANCE * accounts.len() as u64, "{} lost money", L::NAME);
        accounts.iter().map(|account| account.requests).sum::<u64>() / 2
    }
}

pub fn bank<L: Monitors>(trial: &Trial) -> Sample {
    let count = trial.get("accounts");
    let open = |_| L::new(Account { balance: OPENING_BALANCE, requests: 0 });
    let bank = Bank::<L> { accounts: (0..count).map(open).collect() };
    let finished = Crew::contending(trial).run(trial, |worker| {
        let mut random = Rng::with_seed(worker.index as u64);
        loop {
            for _ in 0..count * TRANSFERS_PER_AUDITED_ACCOUNT {
                if !worker.should_continue() {
                    return;
                }
                let (from, other) = (random.usize(..count), random.usize(..count - 1));
                let to = other + usize::from(other >= from);
                let amount = random.u64(1..=LARGEST_TRANSFER);
                worker.waiting(|| bank.transfer(from, to, amount));
                worker.count(1);
            }
            bank.audit();
        }
    });
    assert_eq!(bank.audit(), finished.total, "{} lost a transfer", L::NAME);
    finished.sample
}
