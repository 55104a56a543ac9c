//! Unsound uses of the library. Each marked line must get the error that its mark quotes.

use std::cell::Cell;
use std::rc::Rc;

use hotthread::*;

fn send<T: Send>() {}
fn sync<T: Sync>() {}

pub fn what_may_cross_threads_does() {
    send::<(Thread, ThreadGroup, Builder, RawMonitor, JoinHandle<Cell<u8>>)>();
    sync::<(Thread, ThreadGroup, RawMonitor, Scope<'_, '_>, JoinError<JoinHandle<Cell<u8>>>)>();
    sync::<(Monitor<Cell<u8>>, ReentrantMonitor<Cell<u8>>)>();
}

pub fn a_guard_is_not_send() {
    send::<MonitorGuard<'_, u8>>(); //~ E0277 between threads safely
}

pub fn a_guard_is_not_sync() {
    sync::<MonitorGuard<'_, u8>>(); //~ E0277 between threads safely
}

pub fn a_reentrant_guard_is_not_send() {
    send::<ReentrantMonitorGuard<'_, u8>>(); //~ E0277 between threads safely
}

pub fn a_reentrant_guard_is_not_sync() {
    sync::<ReentrantMonitorGuard<'_, u8>>(); //~ E0277 between threads safely
}

pub fn a_monitor_shares_only_what_can_be_sent() {
    send::<Monitor<Rc<u8>>>(); //~ E0277 `Rc<u8>` cannot be sent
    sync::<Monitor<Rc<u16>>>(); //~ E0277 `Rc<u16>` cannot be sent
    send::<ReentrantMonitor<Rc<u32>>>(); //~ E0277 `Rc<u32>` cannot be sent
    sync::<ReentrantMonitor<Rc<u64>>>(); //~ E0277 `Rc<u64>` cannot be sent
}

pub fn spawned_work_must_be_send(shared: Rc<u8>) {
    spawn(move || drop(shared)); //~ E0277 `Rc<u8>` cannot be sent
}

pub fn built_work_must_be_send(shared: Rc<u8>) {
    let _ = Builder::new().build(move || drop(shared)); //~ E0277 `Rc<u8>` cannot be sent
}

pub fn scoped_work_must_be_send(shared: Rc<u8>) {
    scope(|scope| drop(scope.spawn(move || drop(shared)))); //~ E0277 `Rc<u8>` cannot be sent
}

pub fn a_result_must_be_send() {
    spawn(|| Rc::new(0_u64)); //~ E0277 `Rc<u64>` cannot be sent
}

pub fn a_handler_must_be_sync(count: Cell<u8>) {
    ThreadGroup::root().on_panic(move |_, _| count.set(1)); //~ E0277 cannot be shared
}

pub fn a_shared_panic_shows_only_a_payload_that_is_sync(panic: &Panic) {
    let _ = panic.downcast_ref::<Cell<u8>>(); //~ E0277 cannot be shared
}

pub fn a_guard_does_not_outlive_its_monitor() -> MonitorGuard<'static, u8> {
    let monitor = Monitor::new(0);
    monitor.lock() //~ E0515 local variable `monitor`
}

pub fn a_monitor_does_not_move_under_its_guard(monitor: Monitor<u8>) {
    let _guard = monitor.lock();
    drop(monitor); //~ E0505 because it is borrowed
}

pub fn a_reference_does_not_outlive_its_guard(monitor: &Monitor<u8>) -> &u8 {
    &monitor.lock() //~ E0515 temporary value
}

pub fn a_reference_does_not_last_through_a_wait(mut guard: MonitorGuard<'_, u8>) -> u8 {
    let value = &*guard;
    guard.wait().unwrap(); //~ E0502 also borrowed as immutable
    *value
}

pub fn a_reference_does_not_escape_a_predicate(mut guard: MonitorGuard<'_, u8>) {
    let mut kept = None;
    guard.wait_while(|value| kept.replace(value).is_none()).unwrap(); //~ E0521 escapes
}

pub fn a_borrow_does_not_outlive_its_guard(guard: ReentrantMonitorGuard<'_, u8>) {
    let _borrow = guard.borrow();
    drop(guard); //~ E0505 because it is borrowed
}

pub fn a_guard_is_invariant<'g, 's>(
    guard: MonitorGuard<'g, &'static u8>,
) -> MonitorGuard<'g, &'s u8> {
    guard //~ lifetime may not live long enough
}

pub fn a_reentrant_guard_is_invariant<'g, 's>(
    guard: ReentrantMonitorGuard<'g, &'static u8>,
) -> ReentrantMonitorGuard<'g, &'s u8> {
    guard //~ lifetime may not live long enough
}

pub fn only_a_scoped_thread_borrows(first: u8, second: u8) {
    spawn(|| first); //~ E0373 may outlive
    let _ = Builder::new().build(|| second); //~ E0373 may outlive
}

pub fn a_scoped_thread_does_not_borrow_from_the_body() {
    scope(|scope| {
        let local = 0;
        scope.spawn(|| local); //~ E0373 may outlive
    });
}

pub fn a_scoped_handle_does_not_leave_its_scope() {
    scope(|scope| scope.spawn(|| ())); //~ lifetime may not live long enough
}

pub fn a_scope_does_not_leave_itself() {
    let mut kept = None;
    scope(|scope| kept = Some(scope)); //~ E0521 escapes
}

pub fn an_inner_scope_is_not_lent_to_an_outer_thread() {
    scope(|outer| {
        scope(|inner| drop(outer.spawn(move || drop(inner.spawn(|| ()))))); //~ E0521 escapes
    });
}

pub fn a_borrow_lasts_until_the_scope_ends(mut value: u8) {
    scope(|scope| {
        scope.spawn(|| value += 1);
        value += 1; //~ E0506 because it is borrowed
    });
}

pub fn an_unchecked_spawn_is_unsafe() {
    let _ = Builder::new().spawn_unchecked(|| ()); //~ E0133 unsafe
}

pub fn what_a_collector_needs_crosses_threads() {
    send::<(vm::Runtime, vm::Stopped, vm::Member, vm::Registration, vm::HandshakeError)>();
    sync::<(vm::Runtime, vm::Stopped, vm::Member, vm::StopTimedOut)>();
}

pub fn a_mutator_is_not_send() {
    send::<vm::Mutator>(); //~ E0277 between threads safely
}

pub fn a_mutator_is_not_sync() {
    sync::<vm::Mutator>(); //~ E0277 between threads safely
}

pub fn a_threads_data_is_shared(member: vm::Member) {
    let _ = member.set_data(Cell::new(0_i8)); //~ E0277 `Cell<i8>` cannot be shared
}

pub fn a_handshake_may_run_on_the_other_thread(runtime: vm::Runtime, shared: Rc<i8>) {
    let _ = runtime.handshake(&current(), move |_| drop(shared)); //~ E0277 `Rc<i8>` cannot be sent
}

pub fn a_handshake_lends_its_member(runtime: vm::Runtime) {
    let _ = runtime.handshake(&current(), |member| member); //~ lifetime may not live long enough
}

pub fn what_the_library_cannot_check_is_unsafe(stopped: vm::Stopped, mutator: vm::Mutator) {
    stopped.relocate(|_| None); //~ E0133 unsafe
    mutator.mirror_poll_byte(std::ptr::null()); //~ E0133 unsafe
    mutator.on_state_change(|_| ()); //~ E0133 unsafe
    RawMonitor::enter_raw(std::ptr::null()); //~ E0133 unsafe
}

/// It can be shared, but must stay on its thread.
type Pinned = std::sync::MutexGuard<'static, u8>;

pub fn a_shared_mutex_guard_does_not_lend_its_lock_to_another_thread() {
    sync::<sync::MappedMutexGuard<'_, Pinned>>();
    sync::<sync::MutexGuard<'_, Pinned>>(); //~ E0277 cannot be sent
}

pub fn nor_does_a_read_guard() {
    sync::<sync::RwLockReadGuard<'_, Pinned>>(); //~ E0277 cannot be sent
}
