import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.stream.LongStream;

/** Thread dumps of a crowd of blocked threads, asked for over this JVM's own attach socket. */
final class Dumps {
    private static final byte[] REQUEST = "1\0threaddump\0\0\0\0".getBytes(StandardCharsets.UTF_8);
    private static final String SOCKET = "/tmp/.java_pid" + ProcessHandle.current().pid();

    static Sample dump(Trial trial) throws IOException, InterruptedException {
        Thread[] crowd = new Thread[trial.get("threads")];
        ByteBuffer reply = ByteBuffer.allocateDirect(1024 * (crowd.length + 100));
        LongStream.Builder times = LongStream.builder();
        Object gate = new Object();
        synchronized (gate) {
            for (int i = 0; i < crowd.length; i++) {
                crowd[i] = new Thread(null, () -> holdOneAndWantAnother(gate), "Thread-" + i, 256 << 10);
                crowd[i].start();
            }
            for (Thread thread : crowd) {
                while (thread.getState() != Thread.State.BLOCKED) {
                    Thread.sleep(1);
                }
            }
            ask(reply);
            long start = System.nanoTime();
            do {
                times.add(ask(reply));
                String text = StandardCharsets.ISO_8859_1.decode(reply.flip()).toString();
                long shown = text.lines().filter(line -> line.contains("- waiting to lock")).count();
                Trial.check(shown >= crowd.length, "left threads out of a dump");
            } while (System.nanoTime() - start < trial.nanos());
        }
        for (Thread thread : crowd) {
            thread.join();
        }
        return Sample.of(Sample.quantile(times.build(), 0.5));
    }

    private static void holdOneAndWantAnother(Object gate) {
        synchronized (new Object()) {
            synchronized (gate) { }
        }
    }

    /** Gives the time from connecting to the end of the reply. */
    private static long ask(ByteBuffer reply) throws IOException {
        reply.clear();
        long start = System.nanoTime();
        try (SocketChannel socket = SocketChannel.open(UnixDomainSocketAddress.of(SOCKET))) {
            socket.write(ByteBuffer.wrap(REQUEST));
            while (socket.read(reply) > 0) { }
            return System.nanoTime() - start;
        }
    }
}
