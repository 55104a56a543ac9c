/** The twin of bench/src/groups/contended.rs. */
final class Contended {
    private static final class Shared {
        long entries;
        long value = 1;
    }

    private static Crew crew(Trial trial) {
        return new Crew(trial.get("threads"), 1, Crew.Report.CONTENTION);
    }

    static Sample fight(Trial trial) throws InterruptedException {
        Shared shared = new Shared();
        Crew.Finished finished = crew(trial).run(trial, worker -> {
            while (worker.shouldContinue()) {
                long wait = worker.beginWait();
                synchronized (shared) {
                    worker.endWait(wait);
                    shared.entries++;
                }
                worker.count(1);
            }
            return 0;
        });
        Trial.check(shared.entries == finished.total(), "lost an update");
        return finished.sample();
    }

    static Sample work(Trial trial) throws InterruptedException {
        int inside = Work.steps(trial, trial.get("inside"));
        int outside = Work.steps(trial, trial.get("outside"));
        Shared shared = new Shared();
        Crew.Finished finished = crew(trial).run(trial, worker -> {
            long own = 0;
            while (worker.shouldContinue()) {
                long wait = worker.beginWait();
                synchronized (shared) {
                    worker.endWait(wait);
                    own = Work.on(shared.value ^ own, inside);
                    shared.value = own;
                    shared.entries++;
                }
                own = Work.on(own, outside);
                worker.count(1);
            }
            return own;
        });
        Trial.check(shared.entries == finished.total(), "lost an update");
        return finished.sample();
    }
}
