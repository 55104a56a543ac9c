import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import javax.management.JMException;
import javax.management.ObjectName;

/** The twin of bench/src/groups/safepoints.rs. */
final class Safepoints {
    private static final int BATCH = 10_000;
    private static final long PAUSE_NANOS = 500_000;
    private static final Pattern REACHED =
        Pattern.compile("Safepoint \"FindDeadlocks\".*Reaching safepoint: (\\d+) ns");

    private static volatile boolean isOver;

    static {
        System.loadLibrary("empty");
    }

    private static native void nothing();

    static Sample call(Trial trial) throws InterruptedException {
        return Crew.solo(Crew.Report.TIME).run(trial, worker -> {
            while (worker.shouldContinue()) {
                callBatch();
                worker.count(BATCH);
            }
            return 0;
        }).sample();
    }

    private static void callBatch() {
        for (int i = 0; i < BATCH; i++) {
            nothing();
        }
    }

    /** The time is the median of those that HotSpot itself logs for reaching a safepoint. */
    static Sample stop(Trial trial) throws IOException, InterruptedException, JMException {
        isOver = false;
        Thread[] crowd = new Thread[trial.get("threads")];
        for (int i = 0; i < crowd.length; i++) {
            crowd[i] = new Thread(null, i == 0 ? Safepoints::spin : Safepoints::sleep, "Thread-" + i, 256 << 10);
            crowd[i].start();
        }
        for (int i = 1; i < crowd.length; i++) {
            while (crowd[i].getState() != Thread.State.TIMED_WAITING) {
                Thread.sleep(1);
            }
        }
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        Path file = Files.createTempFile("hotthread-bench-", ".log");
        log("output=file=" + file, "output_options=filecount=0", "what=safepoint");
        long start = System.nanoTime();
        do {
            LockSupport.parkNanos(PAUSE_NANOS);
            threads.findMonitorDeadlockedThreads();
        } while (System.nanoTime() - start < trial.nanos());
        isOver = true;
        for (Thread thread : crowd) {
            thread.interrupt();
            thread.join();
        }
        // One more operation, as the last may have returned before its line was written.
        System.gc();
        log("output=file=" + file, "what=all=off");
        var times = REACHED.matcher(Files.readString(file)).results().mapToLong(line -> Long.parseLong(line.group(1)));
        Files.delete(file);
        Double median = Sample.quantile(times, 0.5);
        Trial.check(median != null, "logged no safepoint");
        return Sample.of(median);
    }

    private static void spin() {
        while (!isOver) { }
    }

    private static void sleep() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException end) {
            Trial.check(isOver, "woke a sleeper");
        }
    }

    /** Sets {@code -Xlog} while the JVM runs, so that no other row pays for it. */
    private static void log(String... arguments) throws JMException {
        ManagementFactory.getPlatformMBeanServer().invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmLog",
            new Object[] {arguments}, new String[] {String[].class.getName()});
    }
}
