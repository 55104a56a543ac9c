// Thread dumps and deadlocks.

#include "support.h"

static ht_monitor monitors[2];
static atomic_int holders;

static bool dump_has(uint32_t flags, const char *text) {
    char *dump;
    OK(ht_dump(flags, &dump));
    bool is_found = strstr(dump, text) != NULL;
    ht_string_release(dump);
    return is_found;
}

static void list_frames(void *context, const ht_thread *thread, ht_frames *frames) {
    (void)context;
    if (state_of(thread) != HT_RUNNABLE) return;
    EXPECT(HT_NULL_POINTER, ht_frames_push(frames, NULL, NULL, 0));
    OK(ht_frames_push(frames, "Bank.transfer", "Bank.java", 12));
    OK(ht_frames_push(frames, "Bank.main", NULL, 0));
}

static const char *name_lock(void *context, size_t address) {
    (void)context;
    return address == (uintptr_t)monitors ? "Account" : NULL;
}

static void count_finish(void *finishes) { ++*(int *)finishes; }

static void a_language_adds_frames_and_lock_names_until_it_is_released(void) {
    int finishes = 0;
    ht_language *language, *mute;
    ht_language_callbacks callbacks = {list_frames, name_lock, count_finish};
    OK(ht_language_add(&(ht_language_callbacks){0}, NULL, &mute));
    OK(ht_language_add(&callbacks, &finishes, &language));
    OK(ht_monitor_enter(monitors));
    CHECK(dump_has(0, "\tat Bank.transfer(Bank.java:12)\n") && dump_has(0, "\tat Bank.main"));
    CHECK(dump_has(0, "(a Account)") && finishes == 0);
    ht_language_release(language);
    ht_language_release(mute);
    CHECK(!dump_has(0, "Account") && finishes == 1);
    OK(ht_monitor_exit(monitors));
}

static void flags_choose_the_form(void) {
    CHECK(dump_has(0, "Full thread dump") && !dump_has(0, "Locked ownable synchronizers"));
    CHECK(dump_has(HT_DUMP_LONG, "Locked ownable synchronizers"));
    CHECK(dump_has(HT_DUMP_JSON, "\"threads\""));
#ifdef __linux__
    ht_thread *sleeper = spawn(sleep_until_interrupted, NULL);
    AWAIT(dump_has(HT_DUMP_STACKS, "sleep_until_interrupted"));
    CHECK(!dump_has(0, "sleep_until_interrupted"));
    OK(ht_thread_interrupt(sleeper));
    finish(sleeper);
#endif
}

static void enter_both(void *first) {
    OK(ht_monitor_enter(first));
    holders++;
    AWAIT(holders == 2);
    OK(ht_monitor_enter(first == monitors ? monitors + 1 : monitors));
    CHECK(false);
}

static void a_deadlock_is_found(void) {
    uint64_t ids[3];
    size_t count;
    OK(ht_find_deadlocked_threads(ids, 3, &count));
    CHECK(count == 0);
    ht_thread *one = spawn(enter_both, monitors), *other = spawn(enter_both, monitors + 1);
    AWAIT(ht_find_deadlocked_threads(ids, 3, &count) == HT_OK && count > 0);
    CHECK(count == 2 && ids[0] != ids[1]);
    for (int i = 0; i < 2; i++) CHECK(ids[i] == id_of(one) || ids[i] == id_of(other));
    CHECK(dump_has(0, "Found 1 deadlock."));
    ht_thread_release(one);
    ht_thread_release(other);
}

void test_dumps(void) {
    RUN(a_language_adds_frames_and_lock_names_until_it_is_released);
    RUN(flags_choose_the_form);
    RUN(a_deadlock_is_found);
}
