import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A thread that makes the calls it is handed. They are described in call.rs. */
final class Actor extends Thread implements LockingFrame.Script {
    /**
     * An idle actor reads from a socket, because every other way to block would change its state,
     * clear its interrupt flag or take its park permit.
     */
    private record Doorbell(Socket button, Socket bell) {
        static Doorbell install() {
            try (var server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
                var button = new Socket(server.getInetAddress(), server.getLocalPort());
                button.setTcpNoDelay(true);
                return new Doorbell(button, server.accept());
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }

    /** Thrown on purpose, out of the thread's body. */
    private static final class Panic extends RuntimeException {}

    /** By actor number, and kept from one scenario to the next. */
    private static final List<Doorbell> DOORBELLS = new ArrayList<>();

    private final Stage stage;
    private final int number;
    private final Doorbell doorbell;
    private volatile String[] step;
    /** The end of the last call, until the stage takes it. */
    volatile String outcome;

    /** The monitor that the locking frame is to enter or exit, and what to report after that. */
    private Object pending;
    private boolean entering;
    private String pendingOutcome;

    Actor(Stage stage, ThreadGroup group, int number) {
        super(group, "t" + number);
        this.stage = stage;
        this.number = number;
        if (DOORBELLS.size() == number) {
            DOORBELLS.add(Doorbell.install());
        }
        doorbell = DOORBELLS.get(number);
        setUncaughtExceptionHandler((thread, thrown) -> {
            if (!(thrown instanceof Panic)) {
                thrown.printStackTrace();
            }
            report(thrown instanceof Panic ? "uncaught" : "crashed");
        });
    }

    void hand(String[] next) throws IOException {
        step = next;
        doorbell.button.getOutputStream().write(0);
    }

    @Override
    public void run() {
        LockingFrame.run(this);
    }

    @Override
    public Object nextMonitor() {
        if (pending != null) {
            pending = null;
            report(pendingOutcome);
        }
        while (true) {
            String[] words = awaitStep();
            if (words[1].equals("finish")) {
                return null;
            }
            String result = attempt(words);
            if (pending != null) {
                pendingOutcome = result;
                return pending;
            }
            report(result);
        }
    }

    @Override
    public boolean entering() {
        return entering;
    }

    @Override
    public void notOwner() {
        pendingOutcome = "not-owner";
    }

    private String[] awaitStep() {
        try {
            doorbell.bell.getInputStream().read();
            return step;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private void report(String result) {
        stage.endedCalls.incrementAndGet();
        outcome = result;
        LockSupport.unpark(stage.conductor);
    }

    private String attempt(String[] words) {
        String first = words.length > 2 ? words[2] : "";
        String second = words.length > 3 ? words[3] : "";
        try {
            Object result;
            if (first.matches("t\\d+")) {
                result = call(words[1], Stage.named(stage.actors, first), second);
            } else if (first.matches("m\\d+")) {
                result = call(words[1], Stage.named(stage.monitors, first), second);
            } else if (first.matches("g\\d+")) {
                result = call(words[1], Stage.named(stage.groups, first), second);
            } else {
                result = call(words[1], first, second);
            }
            return result.toString();
        } catch (InterruptedException e) {
            return "interrupted";
        } catch (IllegalMonitorStateException e) {
            return "not-owner";
        } catch (IllegalThreadStateException e) {
            return "already-started";
        } catch (IllegalArgumentException e) {
            return "out-of-range";
        }
    }

    private Object call(String name, String first, String second) throws InterruptedException {
        switch (name) {
            case "spawn" -> stage.addActor(null).start();
            case "create" -> stage.addActor(null);
            case "create-with" -> {
                Thread thread = stage.addActor(null);
                thread.setPriority(Integer.parseInt(first));
                thread.setDaemon(second.equals("daemon"));
            }
            case "panic" -> throw new Panic();
            case "sleep" -> {
                long start = System.nanoTime();
                Thread.sleep(millis(first));
                return timedOutcome(start, first);
            }
            case "yield" -> Thread.yield();
            case "interrupted" -> { return Thread.interrupted(); }
            case "park" -> {
                if (first.equals("never")) {
                    LockSupport.park();
                } else {
                    LockSupport.parkNanos(nanos(first));
                }
            }
            case "new-group" -> stage.groups.add(new ThreadGroup("g" + stage.groups.size()));
            default -> throw new AssertionError(name);
        }
        return "ok";
    }

    private Object call(String name, Thread thread, String operand) throws InterruptedException {
        switch (name) {
            case "start" -> thread.start();
            case "join" -> {
                if (operand.equals("never")) {
                    thread.join();
                } else {
                    thread.join(millis(operand));
                }
                return thread.isAlive() ? "timed-out" : "ok";
            }
            case "is-alive" -> { return thread.isAlive(); }
            case "name" -> { return thread.getName(); }
            case "rename" -> thread.setName(Thread.currentThread().getName() + "+");
            case "set-priority" -> thread.setPriority(Integer.parseInt(operand));
            case "interrupt" -> thread.interrupt();
            case "unpark" -> LockSupport.unpark(thread);
            default -> throw new AssertionError(name);
        }
        return "ok";
    }

    private Object call(String name, Stage.Monitor monitor, String timeout)
            throws InterruptedException {
        switch (name) {
            case "enter", "exit" -> {
                pending = monitor;
                entering = name.equals("enter");
            }
            // HotSpot biases a monitor at its first entry.
            case "pass", "bias" -> {
                synchronized (monitor) {
                    return "ok";
                }
            }
            case "holds-lock" -> { return Thread.holdsLock(monitor); }
            case "wait" -> { return await(monitor, timeout); }
            case "wait-and-exit" -> {
                pending = monitor;
                entering = false;
                return await(monitor, timeout);
            }
            case "outwait" -> {
                int before = stage.endedCalls.get();
                String result;
                do {
                    result = await(monitor, "brief");
                } while (stage.endedCalls.get() == before);
                return result;
            }
            case "notify" -> monitor.notify();
            case "notify-all" -> monitor.notifyAll();
            default -> throw new AssertionError(name);
        }
        return "ok";
    }

    private Object call(String name, ThreadGroup group, String operand) {
        switch (name) {
            case "create-in" -> stage.addActor(group);
            case "subgroup" -> stage.groups.add(new ThreadGroup(group, "g" + stage.groups.size()));
            case "parent" -> { return group.getParent().getName(); }
            case "parent-of" -> { return group.parentOf(Stage.named(stage.groups, operand)); }
            case "max-priority" -> { return group.getMaxPriority(); }
            case "set-max-priority" -> {
                group.setMaxPriority(Integer.parseInt(operand));
                return list(stage.groups.stream().map(g -> g.getName() + ":" + g.getMaxPriority()));
            }
            case "active-count" -> { return group.activeCount(); }
            case "active-group-count" -> { return group.activeGroupCount(); }
            case "threads" -> {
                var found = new Actor[stage.actors.size() + 1];
                int count = group.enumerate(found);
                return list(Arrays.stream(found, 0, count).map(actor -> "t" + actor.number));
            }
            case "groups" -> {
                var found = new ThreadGroup[stage.groups.size() + 1];
                int count = group.enumerate(found);
                return list(Arrays.stream(found, 0, count).map(ThreadGroup::getName));
            }
            case "interrupt-group" -> group.interrupt();
            default -> throw new AssertionError(name);
        }
        return "ok";
    }

    private static String await(Object monitor, String timeout) throws InterruptedException {
        if (timeout.equals("never")) {
            monitor.wait();
            return "ok";
        }
        long start = System.nanoTime();
        monitor.wait(millis(timeout));
        return timedOutcome(start, timeout);
    }

    /** Java doesn't say whether a wait timed out, but the clock does. */
    private static String timedOutcome(long start, String timeout) {
        return System.nanoTime() - start >= nanos(timeout) ? "timed-out" : "ok";
    }

    private static long millis(String timeout) {
        return switch (timeout) {
            case "zero" -> 0;
            case "brief" -> 1;
            case "long" -> TimeUnit.DAYS.toMillis(1);
            case "max" -> Long.MAX_VALUE;
            default -> throw new AssertionError(timeout);
        };
    }

    private static long nanos(String timeout) {
        return TimeUnit.MILLISECONDS.toNanos(millis(timeout));
    }

    private static String list(Stream<String> names) {
        return names.sorted().collect(Collectors.joining(",", "[", "]"));
    }
}
