import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Runs one workload for each line of input. bench/src/jvm.rs gives the protocol. */
public final class Driver {
    /** Several short runs, since the first exits from a compiled loop throw its code away. */
    private static final int WARM_UPS = 5;
    private static final long WARM_UP_NANOS = 25_000_000;

    public static void main(String[] args) throws Exception {
        // A worker whose check fails would otherwise leave its partners blocked for good.
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        System.out.println(System.getProperty("java.vm.name") + " " + Runtime.version());

        Set<Method> warm = new HashSet<>();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            String[] words = request.split(" ");
            String[] name = words[0].split("\\.");
            Method workload = Class.forName(name[0]).getDeclaredMethod(name[1], Trial.class);
            Map<String, Long> params = new HashMap<>();
            for (int i = 1; i < words.length; i++) {
                String[] param = words[i].split("=");
                params.put(param[0], Long.parseLong(param[1]));
            }
            if (warm.add(workload)) {
                for (int i = 0; i < WARM_UPS; i++) {
                    workload.invoke(null, new Trial(WARM_UP_NANOS, params));
                }
            }
            System.out.println(workload.invoke(null, new Trial(params.get("nanos"), params)));
        }
    }
}
