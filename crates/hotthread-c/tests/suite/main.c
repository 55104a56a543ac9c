#include "support.h"

enum { HANG_LIMIT_MILLIS = 120000 };

static _Atomic(const char *) running;
static int tests;

void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s failed: %s\n(last message: %s)\n", file, line, running, what,
            ht_last_message());
    _Exit(1);
}

void begin(const char *test) {
    CHECK(!take_interrupt());
    running = test;
    tests++;
}

ht_thread *spawn_with(ht_thread_options options, ht_callback run, void *context) {
    ht_thread *thread;
    OK(ht_thread_new(&options, run, context, &thread));
    OK(ht_thread_start(thread));
    return thread;
}

ht_thread *spawn(ht_callback run, void *context) {
    return spawn_with((ht_thread_options){0}, run, context);
}

void finish(ht_thread *thread) {
    OK(ht_thread_join(thread, 0));
    EXPECT(HT_TERMINATED, state_of(thread));
    ht_thread_release(thread);
}

ht_state state_of(const ht_thread *thread) {
    ht_state state;
    OK(ht_thread_state(thread, &state));
    return state;
}

uint64_t id_of(const ht_thread *thread) {
    uint64_t id;
    OK(ht_thread_id(thread, &id));
    return id;
}

bool holds(ht_monitor *monitor) {
    bool result;
    OK(ht_monitor_holds_lock(monitor, &result));
    return result;
}

void interrupt_self(void) {
    ht_thread *me;
    OK(ht_thread_current(&me));
    OK(ht_thread_interrupt(me));
    ht_thread_release(me);
}

bool take_interrupt(void) {
    bool result;
    OK(ht_interrupted(&result));
    return result;
}

bool consume_equal(char *string, const char *text) {
    bool is_equal = strcmp(string, text) == 0;
    ht_string_release(string);
    return is_equal;
}

void do_nothing(void *unused) { (void)unused; }

void sleep_until_interrupted(void *unused) {
    (void)unused;
    EXPECT(HT_INTERRUPTED, ht_sleep(INT64_MAX));
}

static void watch(void *unused) {
    (void)unused;
    if (ht_sleep(HANG_LIMIT_MILLIS) == HT_INTERRUPTED) return;
    char *dump;
    OK(ht_dump(HT_DUMP_STACKS, &dump));
    fail(__FILE__, __LINE__, dump);
}

int main(void) {
    ht_thread *watchdog = spawn_with((ht_thread_options){.daemon = HT_DAEMON_YES}, watch, NULL);
    test_arguments();
    test_threads();
    test_monitors();
    test_groups();
    test_safepoints();
#ifndef _WIN32
    test_posix();
#endif
    // Last, as it leaves two threads deadlocked.
    test_dumps();
    OK(ht_thread_interrupt(watchdog));
    finish(watchdog);
    printf("%d tests passed\n", tests);
    return 0;
}
