/** Two threads that take turns: the twin of bench/src/harness/baton.rs. */
final class Baton {
    private static final long SEPARATION_LIMIT_NANOS = 100_000_000;
    private static final long SLOWEST_LINE_TRIP_NANOS = 2000;
    private static final int TRIPS = 20;
    private static final long LEAST_TURNS = 5;
    private static final boolean HAS_TWO_PROCESSORS =
        Runtime.getRuntime().availableProcessors() > 1;
    private static final int SPINS_BEFORE_YIELD = HAS_TWO_PROCESSORS ? 1 << 16 : 1;
    private static final long DROPPED = Long.MAX_VALUE;

    /** How many turns were taken, and the time spent inside them. */
    record Turns(long count, long insideNanos) {}

    private final PaddedLong current = new PaddedLong();

    static Turns takeTurns(long nanos, Runnable turn) throws InterruptedException {
        Baton leadIn = new Baton();
        Baton baton = new Baton();
        Turns[] own = new Turns[2];
        Thread even = new Thread(() -> {
            leadIn.awaitSeparation();
            own[0] = baton.run(0, nanos, turn);
        });
        Thread odd = new Thread(() -> {
            leadIn.echo();
            own[1] = baton.run(1, nanos, turn);
        });
        even.start();
        odd.start();
        even.join();
        odd.join();
        return new Turns(own[0].count + own[1].count, own[0].insideNanos + own[1].insideNanos);
    }

    private Turns run(long first, long nanos, Runnable turn) {
        long count = 0;
        long inside = 0;
        long began = System.nanoTime();
        for (long number = first; receive(number); number += 2) {
            long start = System.nanoTime();
            if (start - began > nanos && number >= LEAST_TURNS) {
                break;
            }
            turn.run();
            inside += System.nanoTime() - start;
            count++;
            current.set(number + 1);
        }
        current.set(DROPPED);
        return new Turns(count, inside);
    }

    private void echo() {
        for (long number = 1; receive(number); number += 2) {
            current.set(number + 1);
        }
    }

    /** Waits until the two threads run side by side, if they can. */
    private void awaitSeparation() {
        boolean isPending = HAS_TWO_PROCESSORS;
        long began = System.nanoTime();
        for (long number = 0; isPending; ) {
            long start = System.nanoTime();
            for (int trip = 0; trip < TRIPS; trip++) {
                current.set(number + 1);
                number += 2;
                receive(number);
            }
            isPending = System.nanoTime() - start >= TRIPS * SLOWEST_LINE_TRIP_NANOS
                && start - began < SEPARATION_LIMIT_NANOS;
        }
        current.set(DROPPED);
    }

    private boolean receive(long turn) {
        while (true) {
            for (int spin = 0; spin < SPINS_BEFORE_YIELD; spin++) {
                long seen = current.get();
                if (seen >= turn) {
                    return seen != DROPPED;
                }
                Thread.onSpinWait();
            }
            Thread.yield();
        }
    }
}
