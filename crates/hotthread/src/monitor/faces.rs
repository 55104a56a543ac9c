//! The methods that [`Monitor`](super::Monitor) and [`ReentrantMonitor`](super::ReentrantMonitor)
//! have in common.

/// Implements them for a monitor with the fields `raw` and `data`, whose guard has the fields
/// `monitor` and `entered` and the methods `before_wait` and `test`.
macro_rules! monitor_face {
    ($monitor:ident, $guard:ident, $cell:ident, $nesting:expr) => {
        impl<T> $monitor<T> {
            /// A free monitor that guards `value`.
            pub const fn new(value: T) -> Self {
                Self { raw: RawMonitor::new(), data: $cell::new(value) }
            }

            /// Takes the value out.
            pub fn into_inner(self) -> T {
                self.data.into_inner()
            }
        }

        impl<T: ?Sized> $monitor<T> {
            const FACE: Face = Face::of::<Self>($nesting);

            /// Enters the monitor, blocking for as long as another thread holds it. An interrupt
            /// stays pending.
            #[inline(always)]
            #[track_caller]
            pub fn lock(&self) -> $guard<'_, T> {
                self.guard(self.raw.lock(Self::FACE))
            }

            /// Enters the monitor if that needs no waiting.
            #[inline]
            pub fn try_lock(&self) -> Option<$guard<'_, T>> {
                Some(self.guard(self.raw.try_lock(Self::FACE)?))
            }

            /// [`lock`](Self::lock) for at most `timeout`.
            #[inline]
            #[track_caller]
            pub fn lock_timeout(&self, timeout: Duration) -> Option<$guard<'_, T>> {
                Some(self.guard(self.raw.lock_by(Self::FACE, || Moment::after(timeout))?))
            }

            /// [`lock`](Self::lock) until `deadline` at the latest.
            #[inline]
            #[track_caller]
            pub fn lock_until(&self, deadline: Instant) -> Option<$guard<'_, T>> {
                Some(self.guard(self.raw.lock_by(Self::FACE, || Moment::at(deadline))?))
            }

            /// [`lock`](Self::lock), unless the caller is interrupted.
            ///
            /// # Errors
            /// If the caller is interrupted, before or meanwhile.
            #[inline]
            #[track_caller]
            pub fn lock_interruptibly(&self) -> Result<$guard<'_, T>, Interrupted> {
                let entered = self.raw.lock_interruptibly_by(Self::FACE, || Moment::NEVER)?;
                Ok(self.guard(entered.expect("there is no deadline")))
            }

            /// [`lock_interruptibly`](Self::lock_interruptibly) for at most `timeout`.
            ///
            /// # Errors
            /// If the caller is interrupted, before or meanwhile.
            #[inline]
            #[track_caller]
            pub fn lock_interruptibly_timeout(
                &self,
                timeout: Duration,
            ) -> Result<Option<$guard<'_, T>>, Interrupted> {
                let entered =
                    self.raw.lock_interruptibly_by(Self::FACE, || Moment::after(timeout))?;
                Ok(entered.map(|ownership| self.guard(ownership)))
            }

            /// Whether the caller holds the monitor.
            #[inline]
            pub fn holds_lock(&self) -> bool {
                self.raw.holds_lock()
            }

            /// Whether some thread held the monitor just now.
            pub fn is_locked(&self) -> bool {
                self.raw.is_locked()
            }

            /// The value, which needs no lock while the monitor is borrowed mutably.
            pub fn get_mut(&mut self) -> &mut T {
                self.data.get_mut()
            }

            #[inline(always)]
            fn guard<'a>(&'a self, ownership: Ownership<'a>) -> $guard<'a, T> {
                $guard { monitor: self, entered: ownership.entered }
            }
        }

        impl<T: Default> Default for $monitor<T> {
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $monitor<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $monitor<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut tuple = f.debug_tuple(stringify!($monitor));
                match self.try_lock() {
                    Some(guard) => tuple.field(&guard).finish(),
                    None => tuple.field(&format_args!("<locked>")).finish(),
                }
            }
        }

        // There is no poisoning: a panic unlocks, and leaves the value as it was then.
        impl<T: ?Sized> std::panic::UnwindSafe for $monitor<T> {}
        impl<T: ?Sized> std::panic::RefUnwindSafe for $monitor<T> {}

        impl<T: ?Sized> $guard<'_, T> {
            /// Leaves the monitor, waits to be notified, and enters it again. It never returns
            /// for no reason, but another thread may change the value before this one is back.
            ///
            /// If a notify and an interrupt come together, it either returns `Ok` and leaves the
            /// flag set, or fails and leaves the notify to the next waiter.
            ///
            /// # Errors
            /// If the caller is interrupted, before or meanwhile. It holds the monitor as before.
            #[inline]
            #[track_caller]
            pub fn wait(&mut self) -> Result<(), Interrupted> {
                self.wait_by(Moment::NEVER).map(drop)
            }

            /// [`wait`](Self::wait) for at most `timeout`, plus the time to get the monitor back.
            /// With no time at all it keeps the monitor.
            ///
            /// # Errors
            /// As for `wait`.
            #[track_caller]
            pub fn wait_timeout(&mut self, timeout: Duration) -> Result<Waited, Interrupted> {
                self.wait_by(Moment::after(timeout))
            }

            /// [`wait_timeout`](Self::wait_timeout) with a deadline.
            ///
            /// # Errors
            /// As for `wait`.
            #[track_caller]
            pub fn wait_until(&mut self, deadline: Instant) -> Result<Waited, Interrupted> {
                self.wait_by(Moment::at(deadline))
            }

            /// [`wait`](Self::wait)s for as long as `condition` holds.
            ///
            /// # Errors
            /// As for `wait`, if it has to wait.
            #[inline]
            pub fn wait_while(
                &mut self,
                condition: impl FnMut(&mut T) -> bool,
            ) -> Result<(), Interrupted> {
                self.wait_while_by(Moment::NEVER, condition).map(drop)
            }

            /// [`wait_while`](Self::wait_while) for at most `timeout` in all. It has timed out
            /// only if `condition` still holds.
            ///
            /// # Errors
            /// As for `wait`, if it has to wait.
            pub fn wait_timeout_while(
                &mut self,
                timeout: Duration,
                condition: impl FnMut(&mut T) -> bool,
            ) -> Result<Waited, Interrupted> {
                self.wait_while_by(Moment::after(timeout), condition)
            }

            /// [`wait_timeout_while`](Self::wait_timeout_while) with a deadline.
            ///
            /// # Errors
            /// As for `wait`, if it has to wait.
            pub fn wait_until_while(
                &mut self,
                deadline: Instant,
                condition: impl FnMut(&mut T) -> bool,
            ) -> Result<Waited, Interrupted> {
                self.wait_while_by(Moment::at(deadline), condition)
            }

            /// Ends the wait of the thread that has waited longest, if there is one. It goes on
            /// once it gets the monitor.
            #[inline]
            pub fn notify(&self) {
                self.ownership().notify($monitor::<T>::FACE, Audience::One);
            }

            /// [`notify`](Self::notify) for every waiter.
            #[inline]
            pub fn notify_all(&self) {
                self.ownership().notify($monitor::<T>::FACE, Audience::All);
            }

            #[inline]
            fn wait_by(&mut self, deadline: Moment) -> Result<Waited, Interrupted> {
                self.entered = Entered::OTHERWISE;
                self.ownership()
                    .wait($monitor::<T>::FACE, deadline, || Self::before_wait(&self.monitor.data))
            }

            #[inline(always)]
            fn ownership(&self) -> Ownership<'_> {
                Ownership { monitor: &self.monitor.raw, entered: self.entered }
            }

            #[inline]
            fn wait_while_by(
                &mut self,
                deadline: Moment,
                mut condition: impl FnMut(&mut T) -> bool,
            ) -> Result<Waited, Interrupted> {
                let mut waited = Waited::IN_TIME;
                while self.test(&mut condition) {
                    if waited.timed_out() {
                        return Ok(waited);
                    }
                    // A stream of notifies must not outlast the deadline.
                    let deadline = if deadline.has_passed() { Moment::PAST } else { deadline };
                    waited = self.wait_by(deadline)?;
                }
                Ok(Waited::IN_TIME)
            }
        }

        impl<T: ?Sized> Drop for $guard<'_, T> {
            #[inline(always)]
            fn drop(&mut self) {
                self.ownership().exit($monitor::<T>::FACE);
            }
        }
    };
}
pub(super) use monitor_face;
