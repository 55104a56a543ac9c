import java.util.stream.LongStream;

/** What one trial measured. Times are in nanoseconds, and a figure that wasn't taken is null. */
record Sample(double time, Double processor, Double leastServed, Double tailWait) {
    static Sample of(double time) {
        return new Sample(time, null, null, null);
    }

    /** The least value that {@code fraction} of all values do not exceed, or null for none. */
    static Double quantile(LongStream values, double fraction) {
        long[] sorted = values.sorted().toArray();
        int rank = (int) Math.ceil(sorted.length * fraction) - 1;
        return rank < 0 ? null : Double.valueOf(sorted[rank]);
    }

    @Override
    public String toString() {
        return "time=" + time
            + figure("processor", processor)
            + figure("least_served", leastServed)
            + figure("tail_wait", tailWait);
    }

    private static String figure(String name, Double value) {
        return value == null ? "" : " " + name + "=" + value;
    }
}
