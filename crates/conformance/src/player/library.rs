//! hotthread, in this process. `java/Stage.java` and `java/Actor.java` are its counterparts.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, bail, ensure};
use hotthread::counters::{self, Counters};
use hotthread::{Builder, HeavyFence, Interrupted, NotOwner, Options, Priority, RawMonitor};
use hotthread::{StartError, Thread, ThreadGroup, ThreadState, WaitError, Waited};

use super::{PATIENCE, Player};
use crate::call::{Call, GroupId, Id, MONITORS, MonitorId, Role, Step, ThreadId, Timeout};
use crate::observation::{Cue, Observation, Outcome, State, Status};

const POLL: Duration = Duration::from_micros(50);
/// So many entries in a row earn a bias, however often one has been revoked.
const BIAS_STREAK: u32 = 70_000;

/// Plays scenarios on hotthread.
#[derive(Debug)]
pub struct Library {
    scene: Option<(Arc<Stage>, Receiver<Report>)>,
}

/// The end of a thread's call.
type Report = (ThreadId, Result<Outcome>);

impl Library {
    /// Turns the heavy fence on, since a bias would otherwise depend on how fast threads lock.
    pub fn start() -> Result<Self> {
        let mut options = Options::current();
        options.heavy_fence = HeavyFence::On;
        options.apply()?;
        Ok(Self { scene: None })
    }

    /// Fails unless monitors have been in every state that the options allow. Gives the counts.
    pub fn require_every_lock_state(&self) -> Result<String> {
        let Counters { biases, revocations, inflations, deflations, queued, .. } = counters::read();
        let counts = format!(
            "{biases} biases, {revocations} revocations, {inflations} inflations, \
             {deflations} deflations and {queued} queued entries"
        );
        ensure!(inflations.min(deflations).min(queued) > 0, "there were only {counts}");
        let options = Options::current();
        if cfg!(target_os = "linux") && options.biased_locking {
            ensure!(
                options.heavy_fence == HeavyFence::Off || biases.min(revocations) > 0,
                "there were only {counts}; on a system without membarrier, \
                 set HOTTHREAD_OPTIONS=heavy_fence=off"
            );
        }
        Ok(counts)
    }
}

impl Player for Library {
    const NAME: &str = "hotthread";

    fn begin(&mut self) -> Result<()> {
        let (reports, inbox) = mpsc::channel();
        let stage = Arc::new(Stage {
            actors: Mutex::default(),
            groups: Mutex::new(vec![ThreadGroup::new("g0")]),
            monitors: [const { RawMonitor::new() }; MONITORS],
            ended_calls: AtomicUsize::new(0),
            reports,
        });
        let first = Builder::new().group(stage.group(Id(0)));
        stage.add_actor(first, Launch::Now)?;
        self.scene = Some((stage, inbox));
        Ok(())
    }

    fn step(&mut self, step: Step, cues: &[Cue]) -> Result<Observation> {
        let (stage, inbox) = self.scene.as_ref().context("no scenario has begun")?;
        stage.actor(step.actor).calls.send(step.call).context("the thread has ended")?;

        let deadline = Instant::now() + PATIENCE;
        let mut outcomes = vec![None; cues.len()];
        loop {
            let ended =
                cues.iter().zip(&outcomes).all(|(cue, it)| !cue.has_outcome || it.is_some());
            let threads = stage.threads();
            let states: Vec<State> =
                threads.iter().map(|t| t.state().to_string().parse()).collect::<Result<_, _>>()?;
            let at_rest = ended && cues.iter().map(|cue| &cue.state).eq(&states);
            let is_over = at_rest || Instant::now() > deadline;
            let first = if is_over { None } else { inbox.recv_timeout(POLL).ok() };
            for (thread, outcome) in first.into_iter().chain(inbox.try_iter()) {
                outcomes[thread.0] = Some(outcome.with_context(|| format!("{thread} failed"))?);
            }
            if is_over {
                return threads.iter().zip(states).zip(outcomes).map(describe).collect();
            }
        }
    }
}

fn describe(((thread, state), outcome): ((&Thread, State), Option<Outcome>)) -> Result<Status> {
    Ok(Status {
        state,
        priority: thread.priority().get(),
        role: if thread.is_daemon() { Role::Daemon } else { Role::User },
        group: thread.group().map(|group| group.name().parse()).transpose()?,
        flag: thread.is_interrupted(),
        outcome,
    })
}

/// One scenario's threads, monitors and groups.
#[derive(Debug)]
struct Stage {
    actors: Mutex<Vec<Actor>>,
    groups: Mutex<Vec<ThreadGroup>>,
    monitors: [RawMonitor; MONITORS],
    ended_calls: AtomicUsize,
    reports: Sender<Report>,
}

/// It idles in std's channel, of which hotthread knows nothing.
#[derive(Clone, Debug)]
struct Actor {
    thread: Thread,
    calls: Sender<Call>,
}

enum Launch {
    Now,
    Later,
}

impl Stage {
    fn actor(&self, id: ThreadId) -> Actor {
        self.actors.lock().unwrap()[id.0].clone()
    }

    fn threads(&self) -> Vec<Thread> {
        self.actors.lock().unwrap().iter().map(|actor| actor.thread.clone()).collect()
    }

    fn group(&self, id: GroupId) -> ThreadGroup {
        self.groups.lock().unwrap()[id.0].clone()
    }

    fn add_actor(self: &Arc<Self>, builder: Builder, launch: Launch) -> Result<()> {
        let mut actors = self.actors.lock().unwrap();
        let me = Id(actors.len());
        let (calls, inbox) = mpsc::channel();
        let (stage, reports) = (Arc::clone(self), self.reports.clone());
        let body = move || {
            for call in inbox.iter().take_while(|&call| call != Call::Finish) {
                let outcome = stage.call(call).or_else(as_outcome);
                stage.ended_calls.fetch_add(1, Ordering::Relaxed);
                // Nobody listens once a scenario has failed.
                let _ = stage.reports.send((me, outcome));
            }
        };
        let builder = builder.name(me.to_string()).on_panic(move |_, _| {
            let _ = reports.send((me, Ok(Outcome::Uncaught)));
        });
        let handle = match launch {
            Launch::Now => builder.spawn(body)?,
            Launch::Later => builder.build(body),
        };
        actors.push(Actor { thread: handle.thread().clone(), calls });
        Ok(())
    }

    fn add_group(&self, create: impl FnOnce(String) -> ThreadGroup) {
        let mut groups = self.groups.lock().unwrap();
        let id: GroupId = Id(groups.len());
        groups.push(create(id.to_string()));
    }

    fn call(self: &Arc<Self>, call: Call) -> Result<Outcome> {
        let thread = |id| self.actor(id).thread;
        let monitor = |id: MonitorId| &self.monitors[id.0];
        let group = |id| self.group(id);
        match call {
            Call::Spawn => self.add_actor(Builder::new(), Launch::Now)?,
            Call::Create => self.add_actor(Builder::new(), Launch::Later)?,
            Call::CreateIn(g) => self.add_actor(Builder::new().group(group(g)), Launch::Later)?,
            Call::CreateWith(priority, role) => {
                let builder = Builder::new().priority(Priority::new(priority)?);
                self.add_actor(builder.daemon(role == Role::Daemon), Launch::Later)?;
            }
            Call::Start(t) => return start(&thread(t)),
            Call::Finish => bail!("a thread's body handles `finish` itself"),
            // Unlike `panic!`, this prints nothing.
            Call::Panic => std::panic::resume_unwind(Box::new("on purpose")),
            Call::Join(t, timeout) => match duration(timeout) {
                Some(limit) => return Ok(waited(thread(t).join_timeout(limit)?)),
                None => thread(t).join()?,
            },
            Call::IsAlive(t) => return Ok(thread(t).is_alive().into()),
            Call::Name(t) => return Ok(Outcome::value(thread(t).name())),
            Call::Rename(t) => thread(t).set_name(format!("{}+", hotthread::current().name())),
            Call::SetPriority(t, priority) => return set_priority(&thread(t), priority),
            Call::Sleep(timeout) => {
                let (start, limit) = (Instant::now(), duration(timeout).context("no limit")?);
                hotthread::sleep(limit)?;
                ensure!(start.elapsed() >= limit, "the sleep ended early");
                return Ok(Outcome::TimedOut);
            }
            Call::Yield => hotthread::yield_now(),
            Call::Interrupt(t) => thread(t).interrupt(),
            Call::Interrupted => return Ok(hotthread::interrupted().into()),
            Call::Park(timeout) => {
                duration(timeout).map_or_else(hotthread::park, hotthread::park_timeout);
            }
            Call::Unpark(t) => thread(t).unpark(),

            Call::Enter(m) => monitor(m).enter(),
            Call::Exit(m) => monitor(m).exit()?,
            Call::Pass(m) => pass(monitor(m))?,
            Call::Bias(m) => (0..BIAS_STREAK).try_for_each(|_| pass(monitor(m)))?,
            Call::HoldsLock(m) => return Ok(monitor(m).holds_lock().into()),
            Call::Wait(m, timeout) => return wait(monitor(m), timeout),
            Call::WaitAndExit(m, timeout) => {
                let outcome = wait(monitor(m), timeout);
                monitor(m).exit()?;
                return outcome;
            }
            Call::Outwait(m) => return self.outwait(monitor(m)),
            Call::Notify(m) => monitor(m).notify()?,
            Call::NotifyAll(m) => monitor(m).notify_all()?,

            Call::NewGroup => self.add_group(ThreadGroup::new),
            Call::Subgroup(g) => {
                let parent = group(g);
                self.add_group(|name| parent.subgroup(name));
            }
            Call::Parent(g) => {
                return Ok(Outcome::value(group(g).parent().context("no parent")?.name()));
            }
            Call::ParentOf(g, other) => return Ok(group(g).parent_of(&group(other)).into()),
            Call::MaxPriority(g) => return Ok(Outcome::value(group(g).max_priority().get())),
            Call::SetMaxPriority(g, max) => {
                group(g).set_max_priority(Priority::new(max)?);
                let maximum = |it: &ThreadGroup| format!("{}:{}", it.name(), it.max_priority());
                return Ok(Outcome::list(self.groups.lock().unwrap().iter().map(maximum)));
            }
            Call::ActiveCount(g) => return Ok(Outcome::value(group(g).active_count())),
            Call::ActiveGroupCount(g) => return Ok(Outcome::value(group(g).active_group_count())),
            Call::Threads(g) => return self.list(&group(g).threads()),
            Call::Groups(g) => {
                return Ok(Outcome::list(group(g).groups().iter().map(ThreadGroup::name)));
            }
            Call::InterruptGroup(g) => group(g).interrupt(),
        }
        Ok(Outcome::Ok)
    }

    /// The only other call that can end meanwhile is that of the thread blocked on `monitor`.
    fn outwait(&self, monitor: &RawMonitor) -> Result<Outcome> {
        let before = self.ended_calls.load(Ordering::Relaxed);
        loop {
            let outcome = wait(monitor, Timeout::Brief)?;
            if self.ended_calls.load(Ordering::Relaxed) != before {
                return Ok(outcome);
            }
        }
    }

    fn list(&self, threads: &[Thread]) -> Result<Outcome> {
        let actors = self.threads();
        let id = |thread: &Thread| actors.iter().position(|actor| actor.id() == thread.id());
        let ids: Option<Vec<ThreadId>> = threads.iter().map(|thread| id(thread).map(Id)).collect();
        Ok(Outcome::list(ids.context("a stranger is in the group")?))
    }
}

fn pass(monitor: &RawMonitor) -> Result<(), NotOwner> {
    monitor.enter();
    monitor.exit()
}

fn wait(monitor: &RawMonitor, timeout: Timeout) -> Result<Outcome> {
    Ok(match duration(timeout) {
        Some(limit) => waited(monitor.wait_timeout(limit)?),
        None => monitor.wait().map(|()| Outcome::Ok)?,
    })
}

/// A thread that is denied its priority starts with its starter's, so that the scenario can go on.
fn start(thread: &Thread) -> Result<Outcome> {
    match thread.start() {
        Err(StartError::Refused(error)) if error.kind() == ErrorKind::PermissionDenied => {
            ensure!(thread.state() == ThreadState::New, "a thread that was refused is not new");
            thread.set_priority(hotthread::current().priority())?;
            thread.start()?;
            Ok(Outcome::Denied)
        }
        result => Ok(result.map(|()| Outcome::Ok)?),
    }
}

fn set_priority(thread: &Thread, priority: u8) -> Result<Outcome> {
    let Ok(priority) = Priority::new(priority) else { return Ok(Outcome::OutOfRange) };
    let before = thread.priority();
    match thread.set_priority(priority) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            ensure!(thread.priority() == before, "a priority that was denied took effect");
            Ok(Outcome::Denied)
        }
        result => Ok(result.map(|()| Outcome::Ok)?),
    }
}

fn waited(waited: Waited) -> Outcome {
    if waited.timed_out() { Outcome::TimedOut } else { Outcome::Ok }
}

fn duration(timeout: Timeout) -> Option<Duration> {
    match timeout {
        Timeout::Zero => Some(Duration::ZERO),
        Timeout::Brief => Some(Duration::from_millis(1)),
        Timeout::Long => Some(Duration::from_hours(24)),
        Timeout::Max => Some(Duration::MAX),
        Timeout::Never => None,
    }
}

/// Turns the errors that stand for Java's exceptions into outcomes.
fn as_outcome(error: Error) -> Result<Outcome> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(WaitError::Interrupted), _) => Ok(Outcome::Interrupted),
        (Some(WaitError::NotOwner), _) => Ok(Outcome::NotOwner),
        (_, Some(StartError::AlreadyStarted)) => Ok(Outcome::AlreadyStarted),
        _ if error.is::<Interrupted>() => Ok(Outcome::Interrupted),
        _ if error.is::<NotOwner>() => Ok(Outcome::NotOwner),
        _ => Err(error),
    }
}
