import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/** The twin of bench/src/groups/threads.rs. */
final class Threads {
    private static final long OVER = Long.MAX_VALUE;

    static Sample park(Trial trial) throws InterruptedException {
        return rally(trial, LockSupport::park, LockSupport::unpark);
    }

    static Sample interrupt(Trial trial) throws InterruptedException {
        return rally(trial, Threads::sleepUntilInterrupted, Thread::interrupt);
    }

    private static void sleepUntilInterrupted() {
        try {
            TimeUnit.HOURS.sleep(1);
        } catch (InterruptedException expected) {
            return;
        }
        Trial.check(false, "ended a sleep without an interrupt");
    }

    private static Sample rally(Trial trial, Runnable block, Consumer<Thread> wake)
            throws InterruptedException {
        AtomicReferenceArray<Thread> players = new AtomicReferenceArray<>(2);
        PaddedLong hits = new PaddedLong();
        return new Crew(2, 2, Crew.Report.CONTENTION).run(trial, worker -> {
            players.set(worker.index, Thread.currentThread());
            Thread partner;
            // Blocking here could use up the first wake-up.
            while ((partner = players.get(1 - worker.index)) == null) {
                Thread.yield();
            }
            if (worker.index == 1) {
                wake.accept(partner);
            }
            for (long expected = worker.index; ; expected += 2) {
                long wait = worker.beginWait();
                long seen;
                do {
                    block.run();
                } while ((seen = hits.get()) < expected);
                worker.endWait(wait);
                if (seen == OVER) {
                    return 0;
                }
                Trial.check(seen == expected, "let a thread play out of turn");
                long next = worker.shouldContinue() ? seen + 1 : OVER;
                hits.set(next);
                wake.accept(partner);
                if (next == OVER) {
                    return 0;
                }
                worker.count(1);
            }
        }).sample();
    }

    /** Has no processor time, as that of a thread that has ended cannot be read. */
    static Sample spawn(Trial trial) throws InterruptedException {
        long[] ran = {0};
        Crew.Finished finished = Crew.solo(Crew.Report.TIME).run(trial, worker -> {
            while (worker.shouldContinue()) {
                Thread thread = new Thread(() -> ran[0]++);
                thread.start();
                thread.join();
                worker.count(1);
            }
            return 0;
        });
        Trial.check(ran[0] == finished.total(), "joined a thread that had not run");
        return finished.sample();
    }

    static Sample sleep(Trial trial) throws InterruptedException {
        long asked = trial.get("micros") * 1000L;
        LongStream.Builder lateness = LongStream.builder();
        Crew.Finished finished = Crew.solo(Crew.Report.PROCESSOR).run(trial, worker -> {
            while (worker.shouldContinue()) {
                long start = System.nanoTime();
                TimeUnit.NANOSECONDS.sleep(asked);
                long slept = System.nanoTime() - start;
                Trial.check(slept >= asked, "ended a sleep early");
                lateness.add(slept - asked);
                worker.count(1);
            }
            return 0;
        });
        double time = Sample.quantile(lateness.build(), 0.5);
        return new Sample(time, finished.sample().processor(), null, null);
    }
}
