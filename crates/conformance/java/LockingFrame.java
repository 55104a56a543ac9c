import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.util.function.Consumer;

/**
 * Enters and exits monitors in any order, which bytecode can do but {@code synchronized} cannot.
 * HotSpot ties a lock to the frame that took it, so one frame takes all of a thread's locks:
 *
 * <pre>
 * for (Object monitor; (monitor = script.nextMonitor()) != null; ) {
 *     if (script.entering()) monitorenter(monitor);
 *     else try { monitorexit(monitor); }
 *     catch (IllegalMonitorStateException e) { script.notOwner(); }
 * }
 * </pre>
 */
final class LockingFrame {
    interface Script {
        /** Runs until a monitor is to be entered or exited. Null ends the frame. */
        Object nextMonitor();

        boolean entering();

        void notOwner();
    }

    private static final Consumer<Script> LOOP = load();

    static void run(Script script) {
        LOOP.accept(script);
    }

    @SuppressWarnings("unchecked")
    private static Consumer<Script> load() {
        try {
            Class<?> loop = MethodHandles.lookup().defineClass(new LockingFrame().assemble());
            return (Consumer<Script>) loop.getConstructor().newInstance();
        } catch (IOException | ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    // From chapters 4 and 6 of the JVM specification.
    private static final int UTF8 = 1, CLASS = 7, METHOD = 10, INTERFACE_METHOD = 11;
    private static final int NAME_AND_TYPE = 12, PUBLIC = 1;
    private static final int ALOAD_0 = 0x2a, ALOAD_1 = 0x2b, ALOAD_2 = 0x2c, ASTORE_2 = 0x4d;
    private static final int POP = 0x57, IFEQ = 0x99, GOTO = 0xa7, RETURN = 0xb1, IFNULL = 0xc6;
    private static final int INVOKESPECIAL = 0xb7, INVOKEINTERFACE = 0xb9;
    private static final int MONITORENTER = 0xc2, MONITOREXIT = 0xc3;
    /** The last version of the format that needs no stack maps. */
    private static final int VERSION = 49;

    private final ByteArrayOutputStream poolBytes = new ByteArrayOutputStream();
    private final DataOutputStream pool = new DataOutputStream(poolBytes);
    private int constants;

    private byte[] assemble() throws IOException {
        int self = type("LockingLoop");
        int object = type("java/lang/Object");
        int consumer = type("java/util/function/Consumer");
        int script = type("LockingFrame$Script");
        int illegalState = type("java/lang/IllegalMonitorStateException");
        int superInit = member(METHOD, object, "<init>", "()V");
        int nextMonitor = member(INTERFACE_METHOD, script, "nextMonitor", "()Ljava/lang/Object;");
        int entering = member(INTERFACE_METHOD, script, "entering", "()Z");
        int notOwner = member(INTERFACE_METHOD, script, "notOwner", "()V");

        // A jump is relative to its own offset. There are fewer than 256 constants.
        int[] init = {ALOAD_0, INVOKESPECIAL, 0, superInit, RETURN};
        int[] accept = {
            /*  0 */ ALOAD_1, INVOKEINTERFACE, 0, nextMonitor, 1, 0, ASTORE_2, ALOAD_2,
            /*  8 */ IFNULL, 0, 40 - 8,
            /* 11 */ ALOAD_1, INVOKEINTERFACE, 0, entering, 1, 0,
            /* 17 */ IFEQ, 0, 25 - 17,
            /* 20 */ ALOAD_2, MONITORENTER,
            /* 22 */ GOTO, -1, -22,
            /* 25 */ ALOAD_2, MONITOREXIT,
            /* 27 */ GOTO, -1, -27,
            /* 30 */ POP, ALOAD_1, INVOKEINTERFACE, 0, notOwner, 1, 0,
            /* 37 */ GOTO, -1, -37,
            /* 40 */ RETURN,
        };
        var bodyBytes = new ByteArrayOutputStream();
        var body = new DataOutputStream(bodyBytes);
        shorts(body, PUBLIC, self, object, /* interfaces */ 1, consumer, /* fields */ 0);
        shorts(body, /* methods */ 2);
        method(body, "<init>", "()V", init);
        method(body, "accept", "(Ljava/lang/Object;)V", accept, 25, 27, 30, illegalState);
        shorts(body, /* attributes */ 0);

        var file = new ByteArrayOutputStream();
        shorts(new DataOutputStream(file), 0xcafe, 0xbabe, 0, VERSION, constants + 1);
        poolBytes.writeTo(file);
        bodyBytes.writeTo(file);
        return file.toByteArray();
    }

    /** Each exception handler is four numbers: from, to, where to go, and what to catch. */
    private void method(DataOutputStream out, String name, String type, int[] code, int... handlers)
            throws IOException {
        shorts(out, PUBLIC, text(name), text(type), /* attributes */ 1, text("Code"));
        out.writeInt(12 + code.length + 2 * handlers.length);
        shorts(out, /* stack */ 1, /* locals */ 3);
        out.writeInt(code.length);
        for (int value : code) {
            out.writeByte(value);
        }
        shorts(out, handlers.length / 4);
        shorts(out, handlers);
        shorts(out, /* attributes */ 0);
    }

    private int text(String text) throws IOException {
        pool.writeByte(UTF8);
        pool.writeUTF(text);
        return ++constants;
    }

    private int type(String name) throws IOException {
        return constant(CLASS, text(name));
    }

    private int member(int tag, int owner, String name, String type) throws IOException {
        return constant(tag, owner, constant(NAME_AND_TYPE, text(name), text(type)));
    }

    private int constant(int tag, int... parts) throws IOException {
        pool.writeByte(tag);
        shorts(pool, parts);
        return ++constants;
    }

    private static void shorts(DataOutputStream out, int... values) throws IOException {
        for (int value : values) {
            out.writeShort(value);
        }
    }
}
