//! Listeners.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hotthread::events::{self, Event, Obstacle, Subscription};
use hotthread::{Builder, Monitor, RawMonitor, ReentrantMonitor, Thread, ThreadState};

use crate::support::{await_state, isolated};

/// The events of one thread, by the names of their variants.
struct Log {
    names: Arc<Mutex<Vec<String>>>,
    _subscription: Subscription,
}

impl Log {
    fn of(subject: &Thread) -> Self {
        let (subject, names) = (subject.clone(), Arc::<Mutex<Vec<_>>>::default());
        let theirs = Arc::clone(&names);
        let subscription = events::subscribe(move |thread, event| {
            if *thread == subject {
                theirs.lock().unwrap().push(describe(event));
            }
        });
        Self { names, _subscription: subscription }
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.names.lock().unwrap()).join(" ")
    }
}

fn describe(event: &Event<'_>) -> String {
    match event {
        Event::SleepEnd { interrupted } => format!("SleepEnd({interrupted})"),
        Event::Waited { timed_out, .. } => format!("Waited({timed_out})"),
        Event::ContendedEntered { gave_up, .. } => format!("ContendedEntered({gave_up})"),
        Event::Block { on: Obstacle::Join(_), .. } => "Join".into(),
        other => format!("{other:?}").split(' ').next().unwrap().into(),
    }
}

#[test]
fn a_thread_reports_its_life_and_its_calls_in_order() {
    let worker = Builder::new().build(|| {
        hotthread::sleep(Duration::from_micros(1)).unwrap();
        hotthread::yield_now();
        hotthread::current().unpark();
        hotthread::park();
        hotthread::current().interrupt();
        // A sleep that fails at once never began.
        hotthread::sleep(Duration::MAX).unwrap_err();
        hotthread::current().join_timeout(Duration::from_micros(1)).unwrap();
        hotthread::sleep(Duration::MAX).unwrap_err();
    });
    let log = Log::of(worker.thread());
    worker.thread().start().unwrap();
    crate::support::eventually("the last sleep", || {
        log.names.lock().unwrap().iter().filter(|name| *name == "SleepBegin").count() == 2
    });
    worker.thread().interrupt();
    worker.join().unwrap();
    assert_eq!(
        log.take(),
        "ThreadStart SleepBegin SleepEnd(false) Yield Unpark ParkBegin ParkEnd Interrupt \
         Join Unblock SleepBegin SleepEnd(true) ThreadEnd"
    );
}

#[test]
fn only_contention_and_waiters_make_monitor_events() {
    static MONITOR: RawMonitor = RawMonitor::new();
    let mine = Log::of(&hotthread::current());
    MONITOR.enter();
    MONITOR.notify().unwrap();
    assert_eq!(mine.take(), "");

    let other = Builder::new().build(|| {
        assert!(!MONITOR.enter_timeout(Duration::from_millis(1)));
        hotthread::park();
        MONITOR.enter();
        MONITOR.wait().unwrap();
        assert!(MONITOR.wait_timeout(Duration::from_micros(1)).unwrap().timed_out());
        hotthread::current().interrupt();
        MONITOR.wait().unwrap_err();
        MONITOR.exit().unwrap();
    });
    let theirs = Log::of(other.thread());
    other.thread().start().unwrap();
    await_state(other.thread(), ThreadState::Waiting);
    other.thread().unpark();
    await_state(other.thread(), ThreadState::Blocked);
    MONITOR.exit().unwrap();
    await_state(other.thread(), ThreadState::Waiting);
    MONITOR.enter();
    mine.take();
    MONITOR.notify().unwrap();
    assert_eq!(mine.take(), "Notify");
    MONITOR.exit().unwrap();
    other.join().unwrap();
    assert_eq!(
        theirs.take(),
        "ThreadStart ContendedEnter ContendedEntered(true) ParkBegin ParkEnd \
         ContendedEnter ContendedEntered(false) Wait Waited(false) Wait Waited(true) \
         Interrupt Wait Waited(false) ThreadEnd"
    );
}

#[test]
fn an_event_names_the_lock_and_the_timeout() {
    let (me, seen) = (hotthread::current(), Arc::new(Mutex::new(None)));
    let theirs = Arc::clone(&seen);
    let _subscription = events::subscribe(move |thread, event| {
        if let (true, Event::Wait { lock, timeout }) = (*thread == me, event) {
            *theirs.lock().unwrap() = Some((lock.type_name(), *timeout));
        }
    });
    Monitor::new(0_i128).lock().wait_timeout(Duration::from_millis(2)).unwrap();
    let (name, timeout) = seen.lock().unwrap().unwrap();
    assert!(name.ends_with("Monitor<i128>"), "{name}");
    assert!(timeout.unwrap() <= Duration::from_millis(2));
}

#[test]
fn a_refused_start_is_reported_and_a_dropped_listener_hears_nothing() {
    let log = Log::of(&hotthread::current());
    Builder::new().stack_size(usize::MAX).spawn(|| ()).unwrap_err();
    assert_eq!(log.take(), "StartFailed");
    let names = Arc::clone(&log.names);
    drop(log);
    hotthread::yield_now();
    assert!(names.lock().unwrap().is_empty());
}

#[test]
fn listeners_that_block_and_panic_leave_the_locks_sound() {
    isolated("", || {
        static HEARD: Monitor<u32> = Monitor::new(0);
        static TURN: Monitor<u32> = Monitor::new(0);
        std::panic::set_hook(Box::new(|_| ()));
        let _subscription = events::subscribe(|_, _| {
            let mut heard = HEARD.lock();
            *heard += 1;
            let _ = heard.wait_timeout(Duration::from_micros(1));
            panic!("a listener's fault");
        });
        hotthread::scope(|scope| {
            for side in 0..3 {
                scope.spawn(move || {
                    for _ in 0..50 {
                        let mut turn = TURN.lock();
                        turn.wait_while(|turn| *turn % 3 != side).unwrap();
                        assert!(TURN.holds_lock());
                        *turn += 1;
                        turn.notify_all();
                    }
                });
            }
        });
        assert_eq!(*TURN.lock(), 150);
        assert!(*HEARD.lock() >= 6);
    });
}

#[test]
fn a_listener_takes_no_interrupt_and_meets_no_cancellation() {
    let (me, answers) = (hotthread::current(), Arc::new(Mutex::new(Vec::new())));
    let theirs = Arc::clone(&answers);
    let _subscription = events::subscribe(move |thread, event| {
        if *thread == me && matches!(event, Event::Yield) {
            theirs.lock().unwrap().push(hotthread::sleep(Duration::from_micros(1)));
        }
    });
    hotthread::current().interrupt();
    hotthread::yield_now();
    assert!(hotthread::interrupted());
    hotthread::Cancellation::with_timeout(Duration::ZERO).run(hotthread::yield_now);
    assert_eq!(*answers.lock().unwrap(), [Ok(()); 2]);
}

#[test]
fn a_listener_is_freed_though_a_thread_that_called_it_sleeps_on() {
    isolated("", || {
        let token = Arc::new(());
        let theirs = Arc::clone(&token);
        let subscription = events::subscribe(move |_, _| _ = Arc::strong_count(&theirs));
        crate::support::spawn_until(ThreadState::Waiting, hotthread::park);
        drop(subscription);
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn a_listener_may_drop_its_own_subscription() {
    isolated("", || {
        let (place, calls) = (Arc::new(Mutex::new(None)), Arc::new(Mutex::new(0)));
        let theirs = (Arc::clone(&place), Arc::clone(&calls));
        *place.lock().unwrap() = Some(events::subscribe(move |_, _| {
            *theirs.1.lock().unwrap() += 1;
            *theirs.0.lock().unwrap() = None;
        }));
        // It keeps the events coming.
        let _other = events::subscribe(|_, _| ());
        (0..2).for_each(|_| hotthread::yield_now());
        assert_eq!((*calls.lock().unwrap(), Arc::strong_count(&calls)), (1, 1));
    });
}

#[test]
fn a_listener_cannot_carry_a_borrow_into_a_wait() {
    static MONITOR: ReentrantMonitor<u32> = ReentrantMonitor::new(0);
    let waiter = Builder::new().build(|| MONITOR.lock().wait());
    let subject = waiter.thread().clone();
    let _subscription = events::subscribe(move |thread, event| {
        if *thread == subject && matches!(event, Event::Wait { .. }) {
            std::mem::forget(MONITOR.lock().borrow());
        }
    });
    waiter.thread().start().unwrap();
    assert!(waiter.join().unwrap_err().to_string().contains("while its value is borrowed"));
}
