import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** One scenario's threads, monitors and groups. */
final class Stage {
    private static final long POLL_NANOS = 50_000;

    static final class Monitor {}

    final Thread conductor = Thread.currentThread();
    final List<Actor> actors = new CopyOnWriteArrayList<>();
    final List<ThreadGroup> groups = new CopyOnWriteArrayList<>();
    final List<Monitor> monitors = new ArrayList<>();
    /** How many calls have ended. */
    final AtomicInteger endedCalls = new AtomicInteger();

    Stage(int monitorCount) {
        while (monitors.size() < monitorCount) {
            monitors.add(new Monitor());
        }
        groups.add(new ThreadGroup("g0"));
        addActor(groups.get(0)).start();
    }

    /** Creates a thread in {@code group}, or in the caller's if that is null. */
    Actor addActor(ThreadGroup group) {
        var actor = new Actor(this, group, actors.size());
        actors.add(actor);
        return actor;
    }

    /** The item that a name such as "t1" stands for. */
    static <T> T named(List<T> items, String name) {
        return items.get(Integer.parseInt(name.substring(1)));
    }

    String play(String[] step, String[] cues, Duration patience) throws IOException {
        Actor caller = named(actors, step[0]);
        caller.hand(step);
        long deadline = System.nanoTime() + patience.toNanos();
        List<Thread.State> states;
        while (true) {
            boolean ended = callsHaveEnded(cues);
            states = actors.stream().map(Stage::stateOf).toList();
            if (ended && match(states, cues) || System.nanoTime() - deadline > 0) {
                break;
            }
            LockSupport.parkNanos(POLL_NANOS);
        }
        if (step[1].startsWith("wait") && caller.outcome == null) {
            // HotSpot shows a waiter as waiting before it has woken the monitor's next owner. If
            // that thread gets in by itself, the late wake-up ends its own next wait spuriously.
            // Taking the waiter's stack trace has to wait until it is past that point.
            caller.getStackTrace();
        }
        var reply = new StringJoiner("|");
        for (int i = 0; i < states.size(); i++) {
            reply.add(describe(actors.get(i), states.get(i)));
        }
        return reply.toString();
    }

    private boolean callsHaveEnded(String[] cues) {
        for (int i = 0; i < cues.length; i++) {
            if (cues[i].endsWith("=") && (i >= actors.size() || actors.get(i).outcome == null)) {
                return false;
            }
        }
        return true;
    }

    private static boolean match(List<Thread.State> states, String[] cues) {
        for (int i = 0; i < cues.length; i++) {
            if (i >= states.size() || !cues[i].replace("=", "").equals(states.get(i).name())) {
                return false;
            }
        }
        return true;
    }

    /** A thread is terminated a moment before it stops being alive. */
    private static Thread.State stateOf(Thread thread) {
        Thread.State state = thread.getState();
        return state == Thread.State.TERMINATED && thread.isAlive() ? Thread.State.RUNNABLE : state;
    }

    private static String describe(Actor actor, Thread.State state) {
        ThreadGroup group = actor.getThreadGroup();
        String outcome = actor.outcome;
        if (outcome != null) {
            actor.outcome = null;
        }
        return state + " " + actor.getPriority()
                + (actor.isDaemon() ? " daemon" : " user")
                + (group == null ? "" : " " + group.getName())
                + (actor.isInterrupted() ? " flag" : "")
                + (outcome == null ? "" : " =" + outcome);
    }
}
