//! The read-write lock without its value: two monitors, and the set of [`Readers`].
//!
//! A writer holds the *gate* for as long as it waits for readers and writes. A reader only passes
//! through it, so both kinds get the monitor's order, fairness and long turns, and neither starves.
//!
//! An upgradable reader holds the *upgrade* monitor, and leaves a flag that sends the next writer
//! there. It needs the gate to upgrade, and a writer needs the other monitor to downgrade. So
//! anybody else who wants both never blocks on one while holding the other.

use std::any::type_name;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::readers::{InGate, Readers};
use crate::monitor::{self, RawMonitor, Refusal};
use crate::sync::forms::{self, AT_ONCE};
use crate::sync::guards::{self, Claim, Entered};
use crate::sys::Moment;
use crate::sys::shim::AtomicU32;
use crate::thread::Current;
use crate::thread::door::{GaveUp, Patience};

/// The holder of the gate writes, or waits for readers in order to.
const WRITING: u32 = 1;
/// There may be an upgradable reader. Set needlessly, it costs one slow write.
const UPGRADABLE: u32 = 1 << 1;

/// The type parameter `L` of a call is the lock that dumps show.
#[repr(C)]
pub(in crate::sync) struct RawRwLock {
    pub(in crate::sync) gate: RawMonitor,
    pub(in crate::sync) upgrade: RawMonitor,
    /// At this offset, its home in a thread's list is never that of either monitor.
    readers: Readers,
    /// Written only by the holder of the gate.
    flags: AtomicU32,
}

pub(in crate::sync) struct Reading<'a> {
    lock: &'a RawRwLock,
    not_send: PhantomData<Current>,
}

pub(in crate::sync) struct Writing<'a> {
    lock: &'a RawRwLock,
    gate: monitor::Entered,
}

pub(in crate::sync) type Upgradable<'a> = Entered<'a>;

impl RawRwLock {
    pub(in crate::sync) const fn new() -> Self {
        Self {
            gate: RawMonitor::new(),
            upgrade: RawMonitor::new(),
            flags: AtomicU32::new(0),
            readers: Readers::new(),
        }
    }

    #[inline(always)]
    pub(in crate::sync) fn read<L: ?Sized>(
        &self,
        patience: impl FnOnce() -> Patience,
    ) -> Result<Reading<'_>, Refusal> {
        if !self.readers.try_join(Current::get(), &self.gate) {
            self.read_through_gate::<L>(patience())?;
        }
        Ok(Reading { lock: self, not_send: PhantomData })
    }

    #[inline(always)]
    pub(in crate::sync) fn write<L: ?Sized>(
        &self,
        patience: Patience,
    ) -> Result<Writing<'_>, Refusal> {
        // A reader mustn't wait for the gate, whose holder may be waiting for that reader.
        let is_reader = || self.readers.include_caller();
        let gate_patience = || if is_reader() { AT_ONCE } else { patience };
        let mut gate = Entered::new::<L>(&self.gate, gate_patience)
            .map_err(|refusal| if is_reader() { Refusal::AlreadyOwner } else { refusal })?;
        if self.has(UPGRADABLE) {
            gate = self.outlast_upgradable::<L>(gate, patience)?;
        }
        self.exclude_readers::<L>(gate, patience)
    }

    #[inline]
    pub(in crate::sync) fn upgradable_read<L: ?Sized>(
        &self,
        patience: Patience,
    ) -> Result<Upgradable<'_>, Refusal> {
        let (_gate, upgrade) = self.enter_both::<L>(self.enter_gate::<L>(patience)?, patience)?;
        self.set(UPGRADABLE);
        Ok(upgrade)
    }

    /// Gives an upgradable reader the right to write as well.
    #[inline]
    pub(in crate::sync) fn upgrade<L: ?Sized>(
        &self,
        patience: Patience,
    ) -> Result<Writing<'_>, Refusal> {
        self.exclude_readers::<L>(self.enter_gate::<L>(patience)?, patience)
    }

    /// Gives a writer the right to read as well.
    pub(in crate::sync) fn read_as_writer(&self) -> Reading<'_> {
        self.readers.admit(InGate(Current::get()));
        Reading { lock: self, not_send: PhantomData }
    }

    /// Makes a writer an upgradable reader as well.
    pub(in crate::sync) fn upgradable_as_writer<L: ?Sized>(&self) -> Upgradable<'_> {
        let upgrade = forms::granted(Entered::new::<L>(&self.upgrade, || Patience::ENDLESS));
        self.set(UPGRADABLE);
        upgrade
    }

    pub(in crate::sync) fn is_locked(&self) -> bool {
        self.is_locked_exclusive() || self.upgrade.is_locked() || self.readers.any()
    }

    pub(in crate::sync) fn is_locked_exclusive(&self) -> bool {
        self.has(WRITING)
    }

    #[inline(never)]
    fn read_through_gate<L: ?Sized>(&self, patience: Patience) -> Result<(), Refusal> {
        let me = Current::get();
        if !self.readers.try_pass_by(me) {
            let _gate = self.enter_gate::<L>(patience)?;
            self.readers.admit(InGate(me));
        }
        Ok(())
    }

    /// Enters the gate for a caller that only a writer may turn away.
    #[inline(always)]
    fn enter_gate<L: ?Sized>(&self, patience: Patience) -> Result<Entered<'_>, Refusal> {
        match Entered::new::<L>(&self.gate, || patience) {
            Err(Refusal::GaveUp(GaveUp::TimedOut)) => self.outlast_passers::<L>(),
            entered => entered,
        }
    }

    /// Those who pass through the gate hold it for nanoseconds, unless they lose their processor.
    #[cold]
    fn outlast_passers<L: ?Sized>(&self) -> Result<Entered<'_>, Refusal> {
        const SLICE: Duration = Duration::from_micros(100);
        const SLICES: usize = 1000;

        let attempt = |_| {
            let patience = || Patience::uninterruptible(Moment::after(SLICE));
            Entered::new::<L>(&self.gate, patience).ok()
        };
        let mut slices = (0..SLICES).take_while(|_| !self.has(WRITING));
        slices.find_map(attempt).ok_or(Refusal::GaveUp(GaveUp::TimedOut))
    }

    #[inline]
    fn enter_both<'a, L: ?Sized>(
        &'a self,
        mut gate: Entered<'a>,
        patience: Patience,
    ) -> Result<(Entered<'a>, Upgradable<'a>), Refusal> {
        loop {
            if let Ok(upgrade) = Entered::new::<L>(&self.upgrade, || AT_ONCE) {
                return Ok((gate, upgrade));
            }
            drop(gate);
            let upgrade = Entered::new::<L>(&self.upgrade, || patience)?;
            if let Ok(gate) = Entered::new::<L>(&self.gate, || AT_ONCE) {
                return Ok((gate, upgrade));
            }
            drop(upgrade);
            patience.check(Current::get())?;
            gate = Entered::new::<L>(&self.gate, || patience)?;
        }
    }

    #[cold]
    fn outlast_upgradable<'a, L: ?Sized>(
        &'a self,
        gate: Entered<'a>,
        patience: Patience,
    ) -> Result<Entered<'a>, Refusal> {
        // The upgradable reader may come to wait for the caller.
        if self.readers.include_caller() {
            return Err(Refusal::AlreadyOwner);
        }
        let (gate, _upgrade) = self.enter_both::<L>(gate, patience)?;
        self.clear(UPGRADABLE);
        Ok(gate)
    }

    #[inline(always)]
    fn exclude_readers<'a, L: ?Sized>(
        &'a self,
        gate: Entered<'a>,
        patience: Patience,
    ) -> Result<Writing<'a>, Refusal> {
        self.set(WRITING);
        let writing = Writing { lock: self, gate: gate.into_receipt() };
        self.readers.drain(InGate(Current::get()), type_name::<L>, patience)?;
        Ok(writing)
    }

    #[inline(always)]
    fn has(&self, flag: u32) -> bool {
        self.flags.load(Relaxed) & flag != 0
    }

    #[inline(always)]
    fn set(&self, flag: u32) {
        self.flags.store(self.flags.load(Relaxed) | flag, Relaxed);
    }

    #[inline(always)]
    fn clear(&self, flag: u32) {
        self.flags.store(self.flags.load(Relaxed) & !flag, Relaxed);
    }
}

/// Unlocking in place of a claim that the calling thread forgot.
impl RawRwLock {
    #[inline(always)]
    pub(in crate::sync) fn unlock_read(&self) {
        self.readers.leave(Current::get());
    }

    #[inline]
    #[track_caller]
    pub(in crate::sync) fn unlock_write(&self) {
        assert!(self.gate.holds_lock(), "only its writer can unlock an RwLock");
        self.clear(WRITING);
        let _ = self.gate.exit();
    }

    #[cfg(feature = "lock_api")]
    #[inline]
    pub(in crate::sync) fn unlock_upgradable(&self) {
        self.upgrade.exit().expect("only its upgradable reader can unlock an RwLock");
    }
}

impl Drop for Reading<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.unlock_read();
    }
}

impl Claim for Reading<'_> {
    /// A writer that waits for readers has the gate already.
    fn favour_waiter(&self) {}
}

impl Drop for Writing<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.clear(WRITING);
        drop::<Entered<'_>>(Entered::from_receipt(&self.lock.gate, self.gate));
    }
}

impl Claim for Writing<'_> {
    fn favour_waiter(&self) {
        guards::favour_heir(&self.lock.gate);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::thread::queue::Key;

    /// A reader that found its home taken by the gate could only be counted, which is slow.
    #[test]
    fn readers_never_share_a_home_with_the_monitors() {
        let home = |key| std::ptr::from_ref(Current::get().record().held.home(key));
        let locks: Vec<_> = (0..4096).map(|_| RawRwLock::new()).collect();
        for RawRwLock { gate, upgrade, readers, .. } in &locks {
            let readers = home(Key::of(readers).shared());
            assert!(readers != home(Key::of(gate)) && readers != home(Key::of(upgrade)));
        }
    }
}
