import java.util.concurrent.atomic.AtomicLongArray;

/** A number on cache lines of its own, read with acquire and written with release ordering. */
final class PaddedLong {
    private static final int PADDING = 16;

    private final AtomicLongArray cells = new AtomicLongArray(2 * PADDING + 1);

    long get() {
        return cells.getAcquire(PADDING);
    }

    void set(long value) {
        cells.setRelease(PADDING, value);
    }
}
