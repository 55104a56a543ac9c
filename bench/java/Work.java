/** The twin of bench/src/harness/work.rs, whose calibration it uses. */
final class Work {
    static int steps(Trial trial, int nanos) {
        return (int) Math.round(nanos * (trial.get("steps_per_millisecond") / 1e6));
    }

    static long on(long seed, int steps) {
        long x = seed;
        for (int i = 0; i < steps; i++) {
            x = (x ^ (x >>> 29)) * 0x9E37_79B9_7F4A_7C15L;
        }
        return x;
    }
}
