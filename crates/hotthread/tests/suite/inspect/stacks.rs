use std::assert_matches;
use std::hint::black_box;
use std::io::{Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use hotthread::ThreadState::{Blocked, TimedWaiting, Waiting};
use hotthread::inspect::{FrameFilter, Snapshot, Stack, StackMethod, StackOptions, ThreadInfo};
use hotthread::{Monitor, Thread};

use super::{leak, outline, ring, start, start_until};
use crate::support::{HANG, eventually, finish, isolated, spawn_until};

const METHODS: [StackMethod; 2] = [StackMethod::Signal, StackMethod::Wake];

/// However busy the machine, every thread that can answer does.
fn patiently() -> StackOptions {
    StackOptions::default().patience(HANG)
}

pub fn has_frame(thread: &ThreadInfo, function: &str) -> bool {
    let mut names = thread.stack.frames().iter().filter_map(|frame| frame.function.as_deref());
    names.any(|name| name.contains(function))
}

#[track_caller]
fn named<'a>(snapshot: &'a Snapshot, name: &str) -> &'a ThreadInfo {
    snapshot.threads.iter().find(|thread| thread.name == name).expect("the thread is listed")
}

#[inline(never)]
fn settle_accounts(lock: &Monitor<()>) {
    drop(black_box(lock.lock()));
}
const SETTLE_LINE: u32 = line!() - 2;

#[test]
fn a_blocked_thread_shows_its_function_file_and_line() {
    isolated("", || {
        let lock = leak(Monitor::new(()));
        let _held = lock.lock();
        start_until("teller", Blocked, || settle_accounts(lock));
        for method in METHODS {
            let snapshot = patiently().method(method).snapshot();
            let teller = named(&snapshot, "teller");
            assert!(has_frame(teller, "settle_accounts"), "{snapshot}");
            assert_eq!(Snapshot::from_json(&snapshot.to_json()).unwrap(), snapshot);
            let me = snapshot.thread(hotthread::current().id()).unwrap();
            assert!(has_frame(me, "isolated") || !cfg!(debug_assertions), "{snapshot}");
            // Only that profile has debug information.
            if cfg!(debug_assertions) {
                let [call, caller, _closure] = teller.stack.frames() else { panic!("{snapshot}") };
                assert!(call.function.as_deref().unwrap().contains("lock"));
                assert!(caller.to_string().ends_with(&format!("stacks.rs:{SETTLE_LINE})")));
                assert!(
                    snapshot.to_string().contains(&format!("\tat {call}\n\t- waiting to lock"))
                );
            }
            let full = patiently().method(method).frames(FrameFilter::Full).snapshot();
            assert!(has_frame(named(&full, "teller"), "thread_start"), "{full}");
        }
    });
}

#[test]
fn taking_stacks_ends_no_wait_and_hides_no_deadlock() {
    isolated("", || {
        let mailbox = leak(Monitor::new(()));
        let parked = start_until("parked", Waiting, hotthread::park);
        let joined = parked.clone();
        let threads = [
            parked,
            start_until("joiner", Waiting, move || joined.join().unwrap()),
            start_until("sleeper", TimedWaiting, || hotthread::sleep(HANG * 2).unwrap()),
            start_until("waiter", Waiting, || mailbox.lock().wait().unwrap()),
        ];
        ring(&["a", "b"]);
        for method in METHODS.repeat(20) {
            let snapshot = patiently().method(method).snapshot();
            for thread in &threads {
                assert!(!snapshot.thread(thread.id()).unwrap().stack.frames().is_empty());
            }
            assert_eq!(outline(&snapshot.deadlocks), ["a>b b>a"]);
        }
        assert!(threads.iter().all(Thread::is_alive));
    });
}

#[inline(never)]
fn descend<const BYTES: usize>(depth: usize) {
    let ballast = black_box([0u8; BYTES]);
    if depth == 0 {
        hotthread::park()
    } else {
        descend::<BYTES>(depth - 1)
    }
    black_box(&ballast);
}

#[test]
fn a_deep_stack_is_cut_and_says_so() {
    isolated("", || {
        start_until("deep", Waiting, || descend::<8>(3000));
        start_until("shallow", Waiting, || descend::<1000>(100));
        for method in METHODS {
            let snapshot = patiently().method(method).snapshot();
            let stack = &named(&snapshot, "deep").stack;
            assert_matches!(stack, Stack::Truncated(frames) if frames.len() > 1000);
            let stack = &named(&snapshot, "shallow").stack;
            assert_matches!(stack, Stack::Frames(frames) if frames.len() > 100);
        }
    });
}

static SPINS: AtomicUsize = AtomicUsize::new(0);
static STOP: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn crunch_numbers() {
    while !STOP.load(Relaxed) {
        SPINS.fetch_add(1, Relaxed);
    }
}

#[inline(never)]
fn await_request(mut client: &hotthread::io::Interruptible<std::net::TcpStream>) -> u8 {
    let mut request = [0];
    black_box(client.read_exact(&mut request)).unwrap();
    request[0]
}

#[test]
fn a_thread_that_waits_for_a_socket_shows_its_stack_and_goes_on_waiting() {
    isolated("", || {
        let (near, mut far) = crate::io::tcp_pair();
        let server = spawn_until(Waiting, || await_request(&crate::io::wrap(near)));
        for method in METHODS {
            let snapshot = patiently().method(method).snapshot();
            let info = snapshot.thread(server.thread().id()).unwrap();
            assert!(has_frame(info, "await_request"), "{snapshot}");
        }
        far.write_all(&[7]).unwrap();
        assert_eq!(finish(server), 7);
    });
}

#[test]
fn waking_leaves_a_running_thread_alone() {
    isolated("", || {
        start("cruncher", crunch_numbers);
        let snapshot = patiently().method(StackMethod::Wake).snapshot();
        assert_eq!(named(&snapshot, "cruncher").stack, Stack::NotTaken);
        #[cfg(unix)]
        assert_eq!(replace_handler(libc::SIG_DFL), libc::SIG_DFL);
    });
}

#[cfg(unix)]
fn replace_handler(handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the tests' handlers only count.
    unsafe { libc::signal(libc::SIGURG, handler) }
}

// Only this back end samples threads, on these processors.
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[cfg(not(hotthread_portable))]
mod by_signal {
    use std::sync::mpsc;
    use std::time::{Duration, Instant};

    use super::*;

    fn block_all_signals() {
        // SAFETY: the set is filled before it is used.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            assert_eq!(libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut()), 0);
        }
    }

    /// Starts a thread that never calls the library, and waits for it to run `prepare`.
    fn stranger(name: &str, prepare: fn(), body: impl FnOnce() + Send + 'static) {
        let (ready, is_ready) = mpsc::channel();
        let main = move || (prepare(), ready.send(()), body());
        std::thread::Builder::new().name(name.into()).spawn(main).unwrap();
        is_ready.recv().unwrap();
    }

    #[inline(never)]
    fn await_input(mut pipe: std::io::PipeReader) {
        black_box(pipe.read(&mut [0]).unwrap());
    }

    #[test]
    fn threads_that_never_called_the_library_have_stacks() {
        isolated("", || {
            let (reader, _writer) = std::io::pipe().unwrap();
            stranger("reader", || {}, || await_input(reader));
            stranger("cruncher", || {}, crunch_numbers);
            eventually("both are at work", || {
                SPINS.load(Relaxed) > 0
                    && has_frame(named(&patiently().snapshot(), "reader"), "await_input")
            });
            for _ in 0..50 {
                let snapshot = patiently().snapshot();
                assert!(has_frame(named(&snapshot, "reader"), "await_input"), "{snapshot}");
                assert!(has_frame(named(&snapshot, "cruncher"), "crunch_numbers"), "{snapshot}");
                let main =
                    snapshot.threads.iter().find(|t| t.os_id == Some(std::process::id().into()));
                assert!(has_frame(main.unwrap(), "test_main"), "{snapshot}");
            }
        });
    }

    #[test]
    #[cfg(not(hotthread_qemu))] // Under emulation so many dumps take minutes.
    fn dumps_survive_allocating_unwinding_and_loading_and_mark_a_silent_thread() {
        static ROUNDS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; _];
        const CHORES: [fn(); 4] = [
            || drop(black_box(vec![vec![1u8; 5000]; 50])),
            || drop(std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(())))),
            // SAFETY: a part of the C library that may be loaded and unloaded at any time.
            || unsafe {
                let library = libc::dlopen(c"libresolv.so.2".as_ptr(), libc::RTLD_NOW);
                assert!(!library.is_null());
                libc::dlclose(library);
            },
            || hotthread::spawn(|| ()).join().unwrap(),
        ];

        isolated("", || {
            stranger("deaf", block_all_signals, || std::thread::sleep(HANG * 2));
            start_until("deaf but parked", Waiting, || (block_all_signals(), hotthread::park()).1);
            for (chore, rounds) in CHORES.into_iter().zip(&ROUNDS) {
                stranger(
                    "worker",
                    || {},
                    move || {
                        while !STOP.load(Relaxed) {
                            chore();
                            rounds.fetch_add(1, Relaxed);
                        }
                    },
                );
            }
            let (mut dumps, mut workers_seen) = (0, 0);
            eventually("many dumps met much work", || {
                let options = if dumps % 16 == 0 {
                    patiently()
                } else {
                    patiently().patience(Duration::from_millis(4))
                };
                let snapshot = options.snapshot();
                assert_eq!(named(&snapshot, "deaf").stack, Stack::NoAnswer);
                if dumps % 16 == 0 {
                    assert!(has_frame(named(&snapshot, "deaf but parked"), "park"));
                    assert!(snapshot.to_string().contains("the thread did not answer"));
                }
                let workers = snapshot.threads.iter().filter(|thread| thread.name == "worker");
                workers_seen += workers.filter(|worker| !worker.stack.frames().is_empty()).count();
                dumps += 1;
                workers_seen > 100 && ROUNDS.iter().all(|rounds| rounds.load(Relaxed) > 100)
            });
            STOP.store(true, Relaxed);
        });
    }

    #[test]
    fn a_sleeping_thread_is_read_without_waking_it() {
        isolated("", || {
            let parked = start_until("parked", Waiting, || descend::<1000>(20));
            let cpu_time = |snapshot: &Snapshot| snapshot.thread(parked.id()).unwrap().cpu_time;
            // It may not be asleep yet.
            eventually("it stays asleep", || {
                let snapshot = patiently().snapshot();
                let frames = named(&snapshot, "parked").stack.frames();
                frames.len() > 20 && cpu_time(&snapshot) == cpu_time(&patiently().snapshot())
            });
        });
    }

    #[test]
    fn the_programs_own_handler_keeps_its_signals() {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        extern "C" fn count(_: libc::c_int) {
            CALLS.fetch_add(1, Relaxed);
        }

        isolated("", || {
            let count = count as extern "C" fn(_) as libc::sighandler_t;
            stranger("idler", || {}, || std::thread::sleep(HANG * 2));
            let has_stack = |options: StackOptions| {
                named(&options.snapshot(), "idler").stack != Stack::NoAnswer
            };
            replace_handler(count);
            assert!(has_stack(patiently()));
            let before = CALLS.load(Relaxed);
            // SAFETY: the signal is handled.
            unsafe { libc::raise(libc::SIGURG) };
            assert!(CALLS.load(Relaxed) > before);

            // One that is installed later is left in place, and then nobody answers.
            replace_handler(count);
            let start = Instant::now();
            assert!(!has_stack(patiently().patience(Duration::from_millis(20))));
            assert!(start.elapsed() < HANG);
            assert_eq!(replace_handler(libc::SIG_DFL), count);
            assert!(has_stack(patiently()));
        });
    }
}

#[test]
fn the_example_explains_its_deadlock() {
    let output = crate::built::example("deadlock").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    for once in ["held by \"alice pays bob\"", "held by \"bob pays alice\""] {
        assert_eq!(text.matches(once).count(), 1, "{text}");
    }
    assert_eq!(text.matches("deadlock.rs:25)").count(), 2, "{text}");
}
