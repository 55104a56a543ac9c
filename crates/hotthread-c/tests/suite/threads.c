// Thread and LockSupport.

#include "support.h"

#include <time.h>

static bool is_alive(const ht_thread *thread) {
    bool result;
    OK(ht_thread_is_alive(thread, &result));
    return result;
}

static bool is_interrupted(const ht_thread *thread) {
    bool result;
    OK(ht_thread_is_interrupted(thread, &result));
    return result;
}

static void note_id(void *id) {
    ht_thread *me;
    OK(ht_thread_current(&me));
    *(uint64_t *)id = id_of(me);
    ht_thread_release(me);
}

static void a_thread_starts_once(void) {
    uint64_t id = 0;
    ht_thread *thread, *copy;
    ht_group *group;
    OK(ht_thread_new(NULL, note_id, &id, &thread));
    OK(ht_thread_clone(thread, &copy));
    CHECK(state_of(thread) == HT_NEW && !is_alive(thread));
    OK(ht_thread_start(thread));
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_thread_start(thread));
    finish(thread);
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_thread_start(copy));
    OK(ht_thread_group(copy, &group));
    CHECK(id == id_of(copy) && !is_alive(copy) && !group);
    ht_thread_release(copy);
}

#ifdef __linux__
static void a_refused_thread_stays_new(void) {
    ht_thread *thread;
    ht_thread_options options = {.stack_size = SIZE_MAX - 0xffff};
    OK(ht_thread_new(&options, do_nothing, NULL, &thread));
    EXPECT(HT_OUT_OF_MEMORY, ht_thread_start(thread));
    EXPECT(HT_NEW, state_of(thread));
    EXPECT(HT_OUT_OF_MEMORY, ht_thread_start(thread));
    ht_thread_release(thread);
}
#endif

static void options_and_setters_take_effect(void) {
    ht_thread_options options = {.name = "caf\xc3\xa9", .priority = 4, .daemon = HT_DAEMON_YES};
    ht_thread *thread = spawn_with(options, sleep_until_interrupted, NULL);
    char *name;
    bool is_daemon;
    int32_t priority;
    OK(ht_thread_name(thread, &name));
    OK(ht_thread_is_daemon(thread, &is_daemon));
    OK(ht_thread_priority(thread, &priority));
    CHECK(consume_equal(name, "caf\xc3\xa9") && is_daemon && priority == 4);

    EXPECT(HT_NULL_POINTER, ht_thread_set_name(thread, NULL));
    OK(ht_thread_set_name(thread, "bad\xff"));
    OK(ht_thread_set_priority(thread, 2));
    OK(ht_thread_name(thread, &name));
    OK(ht_thread_priority(thread, &priority));
    CHECK(consume_equal(name, "bad\xef\xbf\xbd") && priority == 2);

    OK(ht_thread_interrupt(thread));
    OK(ht_thread_join(thread, 0));
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_thread_set_priority(thread, 0));
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_thread_set_priority(thread, 11));
    OK(ht_thread_set_priority(thread, 1));
    ht_thread_release(thread);
}

static void sleep_checks_the_time_and_then_the_flag(void) {
    interrupt_self();
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_sleep(-1));
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_sleep_nanos(INT64_MIN));
    CHECK(strcmp(ht_last_message(), "timeout value is negative") == 0);
    OK(ht_yield());
    EXPECT(HT_INTERRUPTED, ht_sleep(0));
    CHECK(strcmp(ht_last_message(), "sleep interrupted") == 0);
    OK(ht_sleep(0));
    OK(ht_sleep(1));
    // As milliseconds this would outlast the watchdog.
    OK(ht_sleep_nanos(1000000));
}

static void join_checks_the_time_then_life_and_then_the_flag(void) {
    ht_thread *thread;
    OK(ht_thread_new(NULL, sleep_until_interrupted, NULL, &thread));
    interrupt_self();
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_thread_join(thread, -1));
    OK(ht_thread_join(thread, 0));
    OK(ht_thread_start(thread));
    EXPECT(HT_INTERRUPTED, ht_thread_join(thread, 0));
    OK(ht_thread_join(thread, 1));
    AWAIT(state_of(thread) == HT_TIMED_WAITING);
    OK(ht_thread_interrupt(thread));
    OK(ht_thread_join(thread, INT64_MAX));
    interrupt_self();
    finish(thread);
    CHECK(take_interrupt());
}

static void join(void *thread) { OK(ht_thread_join(thread, 0)); }

static void a_join_of_zero_has_no_timeout(void) {
    ht_thread *sleeper = spawn(sleep_until_interrupted, NULL), *joiner = spawn(join, sleeper);
    AWAIT(state_of(joiner) == HT_WAITING);
    OK(ht_thread_interrupt(sleeper));
    finish(joiner);
    finish(sleeper);
}

static void a_new_thread_keeps_its_interrupt(void) {
    ht_thread *thread;
    OK(ht_thread_new(NULL, sleep_until_interrupted, NULL, &thread));
    OK(ht_thread_interrupt(thread));
    CHECK(is_interrupted(thread) && is_interrupted(thread));
    OK(ht_thread_start(thread));
    OK(ht_thread_join(thread, 0));
    CHECK(!is_interrupted(thread));
    ht_thread_release(thread);
}

static void park_in_each_way(void *counter) {
    atomic_int *step = counter;
    ht_thread *me;
    OK(ht_thread_current(&me));
    OK(ht_park(false, 1000));
    // Each of these takes the permit, or the park after it would not wait.
    const int64_t past[][2] = {{false, -1}, {true, 0}, {true, 1}};
    for (int i = 0; i < 3; i++) {
        OK(ht_unpark(me));
        OK(ht_unpark(me));
        OK(ht_park(past[i][0], past[i][1]));
        ++*step;
        OK(ht_park(false, 0));
    }
    ++*step;
    OK(ht_park(true, ((int64_t)time(NULL) + 3600) * 1000));
    ++*step;
    OK(ht_park(true, INT64_MAX));
    OK(ht_park(false, INT64_MAX));
    OK(ht_park(false, 0));
    CHECK(take_interrupt());
    ht_thread_release(me);
}

static void park_has_one_permit_and_leaves_the_flag(void) {
    atomic_int step = 0;
    ht_thread *thread = spawn(park_in_each_way, &step);
    for (int i = 1; i <= 4; i++) {
        AWAIT(step == i && state_of(thread) == (i < 4 ? HT_WAITING : HT_TIMED_WAITING));
        OK(ht_unpark(thread));
    }
    AWAIT(step == 5 && state_of(thread) != HT_RUNNABLE);
    OK(ht_thread_interrupt(thread));
    finish(thread);
}

static void the_last_join_passes_over_daemons(void) {
    ht_thread *thread = spawn(sleep_until_interrupted, NULL);
    interrupt_self();
    EXPECT(HT_INTERRUPTED, ht_join_non_daemon());
    OK(ht_thread_interrupt(thread));
    OK(ht_join_non_daemon());
    CHECK(!is_alive(thread));
    ht_thread_release(thread);
}

void test_threads(void) {
    RUN(a_thread_starts_once);
#ifdef __linux__
    RUN(a_refused_thread_stays_new);
#endif
    RUN(options_and_setters_take_effect);
    RUN(sleep_checks_the_time_and_then_the_flag);
    RUN(join_checks_the_time_then_life_and_then_the_flag);
    RUN(a_join_of_zero_has_no_timeout);
    RUN(a_new_thread_keeps_its_interrupt);
    RUN(park_has_one_permit_and_leaves_the_flag);
    RUN(the_last_join_passes_over_daemons);
}
