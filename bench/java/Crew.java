import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;

/** Threads that repeat an operation until told to stop: the twin of bench/src/harness/crew.rs. */
record Crew(int threads, int countsPerOperation, Report report) {
    private static final long LEAD_IN_MILLIS = 5;
    private static final double WAIT_SPACING_NANOS = 400;
    private static final ThreadMXBean CLOCKS = ManagementFactory.getThreadMXBean();

    /** Allocated between a workload's state and the crew's, to keep them on different lines. */
    static long[] spacer;

    enum Report { TIME, PROCESSOR, CONTENTION }

    interface Body {
        long run(Worker worker) throws InterruptedException;
    }

    record Finished(Sample sample, long total, long[] outputs) {}

    static Crew solo(Report report) {
        return new Crew(1, 1, report);
    }

    /** One thread's part in a crew. That thread allocates it, away from all others. */
    static final class Worker {
        private static final long UNTIMED = Long.MIN_VALUE;

        final int index;
        private final Signals signals;
        private final PaddedLong published = new PaddedLong();
        private final LongStream.Builder waits = LongStream.builder();
        private long count;
        private long nextTimed;

        private Worker(int index, Signals signals) {
            this.index = index;
            this.signals = signals;
        }

        boolean shouldContinue() {
            return !signals.stop;
        }

        void count(long more) {
            count += more;
            published.set(count);
        }

        /** Returns what {@link #endWait} needs. */
        long beginWait() {
            return signals.waitStride != 0 && count >= nextTimed ? System.nanoTime() : UNTIMED;
        }

        void endWait(long start) {
            if (start != UNTIMED) {
                waits.add(System.nanoTime() - start);
                nextTimed = count + signals.waitStride;
            }
        }
    }

    private static final class Signals {
        volatile boolean stop;
        volatile long waitStride;
    }

    Finished run(Trial trial, Body body) throws InterruptedException {
        spacer = new long[32];
        Signals signals = new Signals();
        CountDownLatch allStarted = new CountDownLatch(1);
        CountDownLatch allRunning = new CountDownLatch(threads);
        Worker[] workers = new Worker[threads];
        Thread[] started = new Thread[threads];
        long[] outputs = new long[threads];
        for (int i = 0; i < threads; i++) {
            int index = i;
            started[i] = new Thread(() -> {
                try {
                    workers[index] = new Worker(index, signals);
                    allStarted.await();
                    allRunning.countDown();
                    outputs[index] = body.run(workers[index]);
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                }
            });
            started[i].start();
        }
        allStarted.countDown();
        allRunning.await();
        Thread.sleep(LEAD_IN_MILLIS);

        Sample window = measureWindow(trial.nanos(), workers, started);
        if (report == Report.CONTENTION) {
            signals.waitStride = (long) (WAIT_SPACING_NANOS / window.time()) | 1;
            TimeUnit.NANOSECONDS.sleep(trial.nanos() / 4);
        }
        signals.stop = true;
        for (Thread thread : started) {
            thread.join();
        }

        LongStream waits = Arrays.stream(workers).flatMapToLong(worker -> worker.waits.build());
        Double tail = Sample.quantile(waits, 0.999);
        Sample sample = new Sample(window.time(), window.processor(), window.leastServed(), tail);
        return new Finished(sample, LongStream.of(read(workers)).sum(), outputs);
    }

    private Sample measureWindow(long nanos, Worker[] workers, Thread[] started)
            throws InterruptedException {
        long processorBefore = processorTime(started);
        long start = System.nanoTime();
        long[] before = read(workers);
        TimeUnit.NANOSECONDS.sleep(nanos);
        while (Arrays.equals(read(workers), before)) {
            Thread.sleep(1);
        }
        long[] served = read(workers);
        long elapsed = System.nanoTime() - start;
        long processor = processorTime(started) - processorBefore;

        Arrays.setAll(served, i -> served[i] - before[i]);
        double total = LongStream.of(served).sum();
        double operations = total / countsPerOperation;
        double leastServed = LongStream.of(served).min().orElseThrow() / (total / threads);
        return new Sample(
            elapsed / operations,
            report == Report.TIME ? null : processor / operations,
            report == Report.CONTENTION ? leastServed : null,
            null);
    }

    private static long[] read(Worker[] workers) {
        long[] counts = new long[workers.length];
        for (int i = 0; i < counts.length; i++) {
            counts[i] = workers[i].published.get();
        }
        return counts;
    }

    /** Summed over the workers, because Java's clock for the whole process ticks every 10 ms. */
    private static long processorTime(Thread[] started) {
        long sum = 0;
        for (Thread thread : started) {
            sum += CLOCKS.getThreadCpuTime(thread.getId());
        }
        return sum;
    }
}
