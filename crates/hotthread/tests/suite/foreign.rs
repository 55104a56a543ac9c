//! Threads that someone else started, and the last moments of any thread.

use std::cell::RefCell;
use std::sync::mpsc;
use std::time::Duration;

use hotthread::ThreadState::*;
use hotthread::{Interrupted, Thread, current, interrupted, sleep};

use crate::support::*;

type Job = Box<dyn FnOnce() + Send>;

/// Has a thread that `start` provides go through each kind of blocking call, and gives that thread.
fn exercise(start: impl FnOnce(Job)) -> Thread {
    let (monitor, done) = (monitor(None), Gate::closed());
    let (introduce, introduced) = mpsc::channel();
    let guard = monitor.lock();
    start(Box::new(move || {
        introduce.send(current()).unwrap();
        let mut guard = monitor.lock();
        guard.wait().unwrap();
        assert_eq!(sleep(Duration::MAX), Err(Interrupted));
        // This takes the interrupt's permit.
        hotthread::park();
        hotthread::park();
        *guard = Some((interrupted(), finish(hotthread::spawn(|| current().is_daemon()))));
        done.open();
    }));
    let thread = introduced.recv_timeout(HANG).unwrap();
    assert_eq!(thread.group(), current().group());
    await_state(&thread, Blocked);
    drop(guard);
    await_state(&thread, Waiting);
    monitor.lock().notify();
    await_state(&thread, TimedWaiting);
    thread.interrupt();
    await_state(&thread, Waiting);
    thread.unpark();
    done.pass();
    assert_eq!(*monitor.lock(), Some((false, false)));
    thread
}

#[track_caller]
fn assert_ends(thread: &Thread) {
    assert!(!thread.join_timeout(HANG).unwrap().timed_out());
    assert_eq!((thread.state(), thread.group()), (Terminated, None));
    assert!(!hotthread::ThreadGroup::root().threads().contains(thread));
}

#[test]
fn everything_works_on_a_thread_of_stds() {
    let builder = std::thread::Builder::new().name("from std".into());
    let thread = exercise(|job| drop(builder.spawn(job)));
    assert_eq!(thread.name(), "from std");
    assert_ends(&thread);
}

#[test]
fn everything_works_on_tokios_threads() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let worker = exercise(|job| drop(runtime.spawn(async { job() })));
    let blocking = exercise(|job| drop(runtime.spawn_blocking(job)));
    assert!(worker.is_alive() && worker != blocking);
    drop(runtime);
    [worker, blocking].iter().for_each(assert_ends);
}

#[test]
fn everything_works_on_rayons_threads() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let [first, second] = [(); 2].map(|()| exercise(|job| pool.spawn(job)));
    assert_eq!(first, second);
    drop(pool);
    assert_ends(&first);
}

/// Runs a job when it is dropped.
struct AtDrop(Option<Job>);

impl Drop for AtDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Has a thread-local destructor of the calling thread run `job`.
fn in_destructor(job: impl FnOnce() + Send + 'static) {
    thread_local!(static JOBS: RefCell<Vec<AtDrop>> = const { RefCell::new(Vec::new()) });
    JOBS.with_borrow_mut(|jobs| jobs.push(AtDrop(Some(Box::new(job)))));
}

#[test]
#[cfg(unix)] // Windows runs destructors under the loader's lock, so no thread can start meanwhile.
fn everything_works_in_a_thread_local_destructor() {
    let mut spawned = None;
    let thread = exercise(|job| spawned = Some(hotthread::spawn(|| in_destructor(job))));
    assert_eq!(&thread, spawned.unwrap().thread());
    assert_ends(&thread);

    // The library is first used before the destructor is registered, after that, or only by it.
    let orders: [fn(Job); _] = [
        |job| (current(), in_destructor(job)).1,
        |job| (in_destructor(job), current()).0,
        in_destructor,
    ];
    for order in orders {
        assert_ends(&exercise(|job| drop(std::thread::spawn(move || order(job)))));
    }
}

#[test]
fn a_join_waits_for_thread_local_destructors_but_can_time_out() {
    let (began, go, ended) = (Gate::closed(), Gate::closed(), Gate::closed());
    let handle = hotthread::spawn(|| in_destructor(|| _ = (began.open(), go.pass(), ended.open())));
    began.pass();
    let handle = handle.join_timeout(BRIEF).unwrap_err().into_handle().unwrap();
    assert!(handle.thread().is_alive() && !handle.is_finished());
    go.open();
    finish(handle);
    assert!(ended.is_open());
}

#[test]
fn a_guard_can_be_kept_in_a_thread_local() {
    thread_local! {
        static GUARD: RefCell<Option<hotthread::MonitorGuard<'static, ()>>> = RefCell::default();
    }
    let monitor = monitor(());
    finish(hotthread::spawn(|| GUARD.set(Some(monitor.lock()))));
    elsewhere(|| GUARD.set(Some(monitor.lock())));
    assert!(monitor.try_lock().is_some());
}

#[cfg(unix)]
mod pthreads {
    use std::ffi::c_void;
    use std::ptr;

    use super::*;

    fn into_argument(job: Job) -> *mut c_void {
        Box::into_raw(Box::new(job)).cast()
    }

    extern "C" fn run(job: *mut c_void) {
        // SAFETY: it came from `into_argument`, and is used once.
        let job = unsafe { Box::from_raw(job.cast::<Job>()) };
        job();
    }

    fn start(job: Job) {
        extern "C" fn main(job: *mut c_void) -> *mut c_void {
            run(job);
            ptr::null_mut()
        }
        let mut thread = std::mem::MaybeUninit::uninit();
        // SAFETY: the thread is written by the first call, and `main` takes its argument over.
        unsafe {
            assert_eq!(
                libc::pthread_create(thread.as_mut_ptr(), ptr::null(), main, into_argument(job)),
                0
            );
            assert_eq!(libc::pthread_detach(thread.assume_init()), 0);
        }
    }

    /// Has the next round of the calling thread's key destructors run `job`.
    fn in_key_destructor(job: Job) {
        static KEY: std::sync::LazyLock<libc::pthread_key_t> = std::sync::LazyLock::new(|| {
            let mut key = 0;
            // SAFETY: `key` is writable, and `run` takes each value over.
            assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(run)) }, 0);
            key
        });
        // SAFETY: the key is never deleted.
        assert_eq!(unsafe { libc::pthread_setspecific(*KEY, into_argument(job)) }, 0);
    }

    #[test]
    fn everything_works_on_a_raw_pthread() {
        let thread = exercise(start);
        assert!(thread.name().starts_with("Thread-"));
        assert_ends(&thread);
    }

    #[test]
    fn everything_works_in_a_key_destructor() {
        assert_ends(&exercise(|job| start(Box::new(|| in_key_destructor(job)))));
        assert_ends(&exercise(|job| drop(hotthread::spawn(|| in_key_destructor(job)))));
    }

    #[test]
    fn a_destructor_that_runs_after_the_librarys_own_can_still_use_it() {
        /// Puts `job` off, one round of destructors at a time, until `thread` has ended.
        fn after_the_end(thread: Thread, job: Job) {
            if thread.is_alive() {
                in_key_destructor(Box::new(|| after_the_end(thread, job)));
            } else {
                job();
            }
        }
        assert_ends(&exercise(|job| drop(hotthread::spawn(|| after_the_end(current(), job)))));
    }
}
