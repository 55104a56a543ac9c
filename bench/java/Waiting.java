import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** The twin of bench/src/groups/waiting.rs. */
final class Waiting {
    private static class Progress {
        long count;
        boolean isOver;
    }

    static Sample pingPong(Trial trial) throws InterruptedException {
        Progress hits = new Progress();
        Crew.Finished finished = new Crew(2, 2, Crew.Report.CONTENTION).run(trial, worker -> {
            while (true) {
                long wait = worker.beginWait();
                synchronized (hits) {
                    while (hits.count % 2 != worker.index && !hits.isOver) {
                        hits.wait();
                    }
                    worker.endWait(wait);
                    if (hits.isOver) {
                        return 0;
                    }
                    hits.count++;
                    hits.isOver = !worker.shouldContinue();
                    hits.notify();
                }
                worker.count(1);
            }
        });
        Trial.check(hits.count == finished.total(), "lost a hit");
        return finished.sample();
    }

    /** A ring of plain numbers, since the collections would box each item. */
    private static final class Buffer {
        final long[] items;
        int head;
        int length;
        int producers;

        Buffer(int capacity, int producers) {
            this.items = new long[capacity];
            this.producers = producers;
        }

        int slot(int offset) {
            int slot = head + offset;
            return slot < items.length ? slot : slot - items.length;
        }

        long produce(Crew.Worker worker) throws InterruptedException {
            long sum = 0;
            for (long item = 1; worker.shouldContinue(); item++) {
                long wait = worker.beginWait();
                synchronized (this) {
                    while (length == items.length) {
                        wait();
                    }
                    worker.endWait(wait);
                    items[slot(length++)] = item;
                    notifyAll();
                }
                sum += item;
                worker.count(1);
            }
            synchronized (this) {
                producers--;
                notifyAll();
            }
            return sum;
        }

        long consume(Crew.Worker worker) throws InterruptedException {
            long sum = 0;
            while (true) {
                long wait = worker.beginWait();
                synchronized (this) {
                    while (length == 0 && producers > 0) {
                        wait();
                    }
                    worker.endWait(wait);
                    if (length == 0) {
                        return sum;
                    }
                    sum += items[head];
                    head = slot(1);
                    length--;
                    notifyAll();
                }
                worker.count(1);
            }
        }
    }

    static Sample buffer(Trial trial) throws InterruptedException {
        int producers = trial.get("threads");
        Buffer buffer = new Buffer(trial.get("capacity"), producers);
        Crew.Finished finished = new Crew(2 * producers, 2, Crew.Report.CONTENTION).run(
            trial,
            worker -> worker.index % 2 == 0 ? buffer.produce(worker) : -buffer.consume(worker));
        Trial.check(LongStream.of(finished.outputs()).sum() == 0, "lost or repeated an item");
        return finished.sample();
    }

    private static final class Barrier extends Progress {
        int arrived;

        synchronized boolean arrive(int threads, boolean isFinal) throws InterruptedException {
            long round = count;
            if (++arrived == threads) {
                arrived = 0;
                count++;
                isOver = isFinal;
                notifyAll();
            }
            while (count == round) {
                wait();
            }
            return isOver;
        }
    }

    static Sample barrier(Trial trial) throws InterruptedException {
        int threads = trial.get("threads");
        Barrier barrier = new Barrier();
        Crew crew = new Crew(threads, threads, Crew.Report.CONTENTION);
        Crew.Finished finished = crew.run(trial, worker -> {
            for (boolean isOver = false; !isOver; worker.count(1)) {
                long wait = worker.beginWait();
                isOver = barrier.arrive(threads, !worker.shouldContinue());
                worker.endWait(wait);
            }
            return 0;
        });
        Trial.check(barrier.count * threads == finished.total(), "let a thread miss a round");
        return finished.sample();
    }

    static Sample wakeCost(Trial trial) throws InterruptedException {
        long interval = trial.get("micros") * 1000L;
        Progress ticks = new Progress();
        Crew.Finished finished = new Crew(2, 1, Crew.Report.PROCESSOR).run(
            trial,
            worker -> worker.index == 0 ? wake(ticks, interval, worker) : beWoken(ticks, worker));
        Trial.check(finished.outputs()[0] == finished.outputs()[1], "lost a tick");
        return Sample.of(finished.sample().processor());
    }

    private static long wake(Progress ticks, long interval, Crew.Worker worker) {
        while (true) {
            // Thread.sleep would round the interval up to whole milliseconds.
            LockSupport.parkNanos(interval);
            synchronized (ticks) {
                ticks.count++;
                ticks.isOver = !worker.shouldContinue();
                ticks.notify();
                if (ticks.isOver) {
                    return ticks.count;
                }
            }
        }
    }

    private static long beWoken(Progress ticks, Crew.Worker worker) throws InterruptedException {
        synchronized (ticks) {
            while (!ticks.isOver) {
                for (long seen = ticks.count; ticks.count == seen; ) {
                    ticks.wait();
                }
                worker.count(1);
            }
            return ticks.count;
        }
    }
}
