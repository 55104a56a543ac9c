//! The list of listeners, which a thread reads without touching memory that others use.
//!
//! Each record keeps a [`Lease`]: a count of the current list, taken at its first event.
//!
//! ```text
//! thread:  swap the lease for IN_USE;  call the listeners;  put it back if still IN_USE, or drop it
//! editor:  lock;  replace the list;  swap each lease for null, and drop it;  unlock
//! ```

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::Listener;
use crate::thread::Record;
use crate::thread::panic::contain;
use crate::thread::registry::{self, Guarded};

type List = Vec<Arc<Listener>>;

static CURRENT: Guarded<Option<Arc<List>>> = Guarded::new(None);
static ARE_ANY: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn is_heard() -> bool {
    ARE_ANY.load(Relaxed)
}

/// No listener is dropped here, as each has a subscription.
pub(super) fn edit(change: impl FnOnce(&mut List)) {
    let mut registry = registry::lock();
    let current = CURRENT.get_mut(&mut registry);
    let mut list = current.as_deref().cloned().unwrap_or_default();
    change(&mut list);
    ARE_ANY.store(!list.is_empty(), Relaxed);
    *current = (!list.is_empty()).then(|| list.into());
    Record::all(&registry).for_each(|record| drop(record.listeners.swap(ptr::null_mut())));
}

/// Null, [`IN_USE`], or a count of the current list.
#[derive(Default)]
pub(in crate::thread) struct Lease(AtomicPtr<List>);

const IN_USE: *mut List = ptr::without_provenance_mut(1);

impl Lease {
    /// For the record's own thread, and not from within `call`.
    pub(super) fn for_each(&self, call: impl Fn(&Listener)) {
        // The mark comes first, so an edit that this list lacks is sure to wipe it.
        let list = self.swap(IN_USE).or_else(|| CURRENT.get(&registry::lock()).clone());
        let Some(list) = list else { return };
        list.iter().for_each(|listener| call(&**listener));
        let list = Arc::into_raw(list);
        // Release: pairs with an editor's `swap`, after which the list may be freed.
        if self.0.compare_exchange(IN_USE, list.cast_mut(), Release, Relaxed).is_err() {
            // SAFETY: the count is still ours. It may be the last, and so run users' code.
            contain(|| drop(unsafe { Arc::from_raw(list) }));
        }
    }

    fn swap(&self, mark: *mut List) -> Option<Arc<List>> {
        let list = self.0.swap(mark, Acquire);
        // SAFETY: anything but a mark is a count, which the swap has made ours.
        (!list.is_null() && list != IN_USE).then(|| unsafe { Arc::from_raw(list) })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use crate::thread::events::subscribe;
    use crate::thread::registry;

    /// A dump holds that lock while it lists the threads.
    #[test]
    fn an_event_does_not_wait_for_the_registry() {
        let (heard, hearings) = mpsc::channel();
        let (go, turns) = mpsc::channel();
        let speaker = crate::Builder::new()
            .build(move || turns.iter().for_each(|()| crate::current().unpark()));
        let subject = speaker.thread().clone();
        let _subscription = subscribe(move |thread, _| _ = heard.send(*thread == subject));
        let await_speaker = || while !hearings.recv_timeout(Duration::from_secs(90)).unwrap() {};
        speaker.thread().start().unwrap();
        await_speaker();
        let _locked = registry::lock();
        go.send(()).unwrap();
        await_speaker();
    }
}
