import java.util.Arrays;

/** The twin of bench/src/groups/uncontended.rs. */
final class Uncontended {
    private static final int BATCH = 1000;

    private static final class Counter {
        long value;

        Counter(long value) {
            this.value = value;
        }

        void increment(int times) {
            for (int i = 0; i < times; i++) {
                synchronized (this) {
                    value++;
                }
            }
        }
    }

    static Sample relock(Trial trial) throws InterruptedException {
        Counter counter = new Counter(0);
        Crew.Finished finished = Crew.solo(Crew.Report.TIME).run(trial, worker -> {
            while (worker.shouldContinue()) {
                counter.increment(BATCH);
                worker.count(BATCH);
            }
            return 0;
        });
        Trial.check(counter.value == finished.total(), "lost an update");
        return finished.sample();
    }

    static Sample create(Trial trial) throws InterruptedException {
        Crew.Finished finished = Crew.solo(Crew.Report.TIME).run(trial, worker -> {
            long sum = 0;
            while (worker.shouldContinue()) {
                sum += createBatch();
                worker.count(BATCH);
            }
            return sum;
        });
        Trial.check(finished.outputs()[0] == finished.total(), "lost a value");
        return finished.sample();
    }

    private static long createBatch() {
        long sum = 0;
        for (int i = 0; i < BATCH; i++) {
            Counter fresh = new Counter(1);
            synchronized (fresh) {
                sum += fresh.value;
            }
        }
        return sum;
    }

    static Sample turns(Trial trial) throws InterruptedException {
        int run = trial.get("run");
        Counter[] counters = new Counter[(trial.get("entries") + run - 1) / run];
        Arrays.setAll(counters, i -> new Counter(0));
        Baton.Turns turns = Baton.takeTurns(trial.nanos(), () -> {
            for (Counter counter : counters) {
                counter.increment(run);
            }
        });
        long entriesEach = turns.count() * run;
        for (Counter counter : counters) {
            Trial.check(counter.value == entriesEach, "lost an update");
        }
        return Sample.of(turns.insideNanos() / ((double) entriesEach * counters.length));
    }
}
