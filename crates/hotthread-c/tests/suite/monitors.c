// `synchronized`, wait and notify.

#include "support.h"

enum { THREADS = 4, ENTRIES = 50000 };

static ht_monitor monitor;
static long counter;

static void fail_to_use(void *unused) {
    (void)unused;
    bool has_entered;
    OK(ht_monitor_try_enter(&monitor, &has_entered));
    CHECK(!has_entered && !holds(&monitor));
    EXPECT(HT_ILLEGAL_MONITOR_STATE, ht_monitor_exit(&monitor));
    EXPECT(HT_ILLEGAL_MONITOR_STATE, ht_monitor_notify(&monitor));
    EXPECT(HT_ILLEGAL_MONITOR_STATE, ht_monitor_notify_all(&monitor));
    CHECK(strcmp(ht_last_message(), "current thread is not owner") == 0);
}

static void entries_nest_and_exclude_others(void) {
    bool has_entered;
    OK(ht_monitor_enter(&monitor));
    OK(ht_monitor_try_enter(&monitor, &has_entered));
    OK(ht_monitor_exit(&monitor));
    CHECK(has_entered && holds(&monitor));
    finish(spawn(fail_to_use, NULL));
    OK(ht_monitor_exit(&monitor));
    EXPECT(HT_ILLEGAL_MONITOR_STATE, ht_monitor_exit(&monitor));
}

static void count(void *unused) {
    (void)unused;
    for (int i = 0; i < ENTRIES; i++) {
        OK(ht_monitor_enter(&monitor));
        counter++;
        OK(ht_monitor_exit(&monitor));
    }
}

static void no_update_is_lost(void) {
    // Alone at first, to earn a bias that the others must revoke.
    count(NULL);
    ht_thread *threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = spawn(count, NULL);
    count(NULL);
    for (int i = 0; i < THREADS; i++) finish(threads[i]);
    CHECK(counter == (THREADS + 2) * ENTRIES);
}

static void wait_checks_the_time_then_the_owner_and_then_the_flag(void) {
    interrupt_self();
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_monitor_wait(&monitor, -1));
    EXPECT(HT_ILLEGAL_MONITOR_STATE, ht_monitor_wait(&monitor, 0));
    OK(ht_monitor_enter(&monitor));
    EXPECT(HT_INTERRUPTED, ht_monitor_wait(&monitor, 0));
    OK(ht_monitor_wait(&monitor, 1));
    OK(ht_monitor_exit(&monitor));
}

static void wait_nested(void *status) {
    OK(ht_monitor_enter(&monitor));
    OK(ht_monitor_enter(&monitor));
    *(ht_status *)status = ht_monitor_wait(&monitor, 0);
    OK(ht_monitor_exit(&monitor));
    OK(ht_monitor_exit(&monitor));
    CHECK(!holds(&monitor) && !take_interrupt());
}

static void each_waiter_ends_for_its_own_reason(void) {
    ht_thread *waiters[4];
    ht_status statuses[4];
    for (int i = 0; i < 4; i++) {
        waiters[i] = spawn(wait_nested, &statuses[i]);
        AWAIT(state_of(waiters[i]) == HT_WAITING);
    }
    OK(ht_thread_interrupt(waiters[2]));
    finish(waiters[2]);

    OK(ht_monitor_enter(&monitor));
    OK(ht_monitor_notify(&monitor));
    CHECK(state_of(waiters[0]) == HT_BLOCKED && state_of(waiters[1]) == HT_WAITING);
    OK(ht_monitor_notify_all(&monitor));
    OK(ht_monitor_exit(&monitor));
    for (int i = 0; i < 4; i++) {
        if (i != 2) finish(waiters[i]);
        EXPECT(i == 2 ? HT_INTERRUPTED : HT_OK, statuses[i]);
    }
}

static void enter_despite_an_interrupt(void *unused) {
    (void)unused;
    OK(ht_monitor_enter(&monitor));
    CHECK(holds(&monitor) && take_interrupt());
    OK(ht_monitor_exit(&monitor));
}

static void entry_is_uninterruptible(void) {
    OK(ht_monitor_enter(&monitor));
    ht_thread *thread = spawn(enter_despite_an_interrupt, NULL);
    AWAIT(state_of(thread) == HT_BLOCKED);
    OK(ht_thread_interrupt(thread));
    OK(ht_thread_join(thread, 2));
    EXPECT(HT_BLOCKED, state_of(thread));
    OK(ht_monitor_exit(&monitor));
    finish(thread);
}

void test_monitors(void) {
    _Static_assert(sizeof(ht_monitor) == 4, "a monitor is half of an object header");
    RUN(entries_nest_and_exclude_others);
    RUN(no_update_is_lost);
    RUN(wait_checks_the_time_then_the_owner_and_then_the_flag);
    RUN(each_waiter_ends_for_its_own_reason);
    RUN(entry_is_uninterruptible);
}
