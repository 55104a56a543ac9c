import java.util.Map;

/** One request to run a workload for {@code nanos} nanoseconds. */
record Trial(long nanos, Map<String, Long> params) {
    int get(String name) {
        return Math.toIntExact(params.get(name));
    }

    /** Fails the run unless a workload's result is right. */
    static void check(boolean isRight, String fault) {
        if (!isRight) {
            throw new AssertionError("HotSpot " + fault);
        }
    }
}
