import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;

/**
 * Answers each line of standard input with one line.
 *
 * <pre>
 * version                         the JVM's name and version
 * begin 3                         ready
 * t1 wait m0 never|NEW WAITING    NEW 5 user g0|WAITING 5 user g0
 * </pre>
 *
 * A step is followed by a cue for each thread: its state, and "=" if its call is to end. The one
 * argument is the number of seconds to wait for those cues.
 */
final class Player {
    public static void main(String[] args) {
        int status = 0;
        try {
            serve(Duration.ofSeconds(Long.parseLong(args[0])));
        } catch (Throwable failure) {
            failure.printStackTrace();
            status = 1;
        }
        // The threads of an unfinished scenario would keep the JVM alive.
        System.exit(status);
    }

    private static void serve(Duration patience) throws IOException {
        var requests = new BufferedReader(new InputStreamReader(System.in));
        Stage stage = null;
        for (String request; (request = requests.readLine()) != null; ) {
            String[] fields = request.split("\\|");
            String[] words = fields[0].split(" ");
            System.out.println(switch (words[0]) {
                case "version" -> System.getProperty("java.vm.name") + " " + Runtime.version();
                case "begin" -> {
                    stage = new Stage(Integer.parseInt(words[1]));
                    yield "ready";
                }
                default -> stage.play(words, fields[1].split(" "), patience);
            });
        }
    }
}
