// Null pointers and bad values.

#include "support.h"

#define REFUSED(call) EXPECT(HT_NULL_POINTER, call)
#define ILLEGAL(call) EXPECT(HT_ILLEGAL_ARGUMENT, call)

static void never_visit(void *context, const ht_thread *thread, void *data) {
    (void)context, (void)thread, (void)data;
    CHECK(false);
}

static void a_null_subject_gives_a_code(void) {
    bool flag;
    int32_t number;
    uint64_t id;
    size_t count;
    char *text;
    void *data;
    ht_state state;
    ht_thread *thread;
    ht_group *group;
    ht_mutator *mutator;
    ht_registration *registration;
    ht_stopped *stopped;
    ht_language *language;

    REFUSED(ht_thread_new(NULL, NULL, NULL, &thread));
    REFUSED(ht_thread_start(NULL));
    CHECK(strcmp(ht_last_message(), "thread is null") == 0);
    REFUSED(ht_thread_clone(NULL, &thread));
    REFUSED(ht_thread_join(NULL, -1));
    REFUSED(ht_thread_interrupt(NULL));
    REFUSED(ht_thread_wake_for_interrupt(NULL));
    REFUSED(ht_thread_is_interrupted(NULL, &flag));
    REFUSED(ht_thread_is_alive(NULL, &flag));
    REFUSED(ht_thread_is_daemon(NULL, &flag));
    REFUSED(ht_thread_state(NULL, &state));
    REFUSED(ht_thread_id(NULL, &id));
    REFUSED(ht_thread_name(NULL, &text));
    REFUSED(ht_thread_set_name(NULL, "name"));
    REFUSED(ht_thread_priority(NULL, &number));
    REFUSED(ht_thread_set_priority(NULL, 0));
    REFUSED(ht_thread_group(NULL, &group));

    REFUSED(ht_monitor_enter(NULL));
    REFUSED(ht_monitor_try_enter(NULL, &flag));
    REFUSED(ht_monitor_exit(NULL));
    REFUSED(ht_monitor_holds_lock(NULL, &flag));
    REFUSED(ht_monitor_wait(NULL, -1));
    REFUSED(ht_monitor_notify(NULL));
    REFUSED(ht_monitor_notify_all(NULL));

    REFUSED(ht_group_new(NULL, NULL, &group));
    REFUSED(ht_group_name(NULL, &text));
    REFUSED(ht_group_parent(NULL, &group));
    REFUSED(ht_group_parent_of(NULL, NULL, &flag));
    REFUSED(ht_group_max_priority(NULL, &number));
    REFUSED(ht_group_set_max_priority(NULL, 5));
    REFUSED(ht_group_active_count(NULL, &count));
    REFUSED(ht_group_active_group_count(NULL, &count));
    REFUSED(ht_group_threads(NULL, &thread, 1, &count));
    REFUSED(ht_group_groups(NULL, &group, 1, &count));
    REFUSED(ht_group_interrupt(NULL));
    REFUSED(ht_group_join(NULL, 0));

    REFUSED(ht_runtime_attach(NULL, NULL, &mutator));
    REFUSED(ht_runtime_register(NULL, NULL, &registration));
    REFUSED(ht_registration_attach(NULL, &mutator));
    REFUSED(ht_runtime_stop(NULL, 0, &stopped));
    REFUSED(ht_runtime_handshake(NULL, NULL, 0, never_visit, NULL));
    REFUSED(ht_runtime_handshake_each(NULL, 0, never_visit, NULL));
    REFUSED(ht_stopped_visit(NULL, never_visit, NULL));
    REFUSED(ht_stopped_relocate(NULL, NULL, NULL));
    REFUSED(ht_stopped_resume(NULL));
    REFUSED(ht_poll(NULL));
    REFUSED(ht_mutator_data(NULL, &data));
    REFUSED(ht_mutator_mirror_poll_byte(NULL, NULL));
    REFUSED(ht_mutator_enter_native(NULL));
    REFUSED(ht_mutator_leave_native(NULL));
    REFUSED(ht_mutator_native_depth(NULL, &count));
    REFUSED(ht_mutator_set_native_depth(NULL, 0));
    REFUSED(ht_mutator_no_safepoint(NULL, do_nothing, NULL));
    REFUSED(ht_mutator_use_interrupt_flag(NULL, NULL, NULL));
    REFUSED(ht_mutator_on_state_change(NULL, NULL, NULL));

    REFUSED(ht_find_deadlocked_threads(NULL, 1, &count));
    REFUSED(ht_language_add(NULL, NULL, &language));
    REFUSED(ht_frames_push(NULL, "function", NULL, 0));
    REFUSED(ht_set_options(NULL));
}

static void a_null_callback_gives_a_code(void) {
    ht_runtime *runtime;
    ht_mutator *mutator;
    ht_stopped *stopped;
    OK(ht_runtime_new(&runtime));
    OK(ht_runtime_attach(runtime, NULL, &mutator));
    REFUSED(ht_mutator_no_safepoint(mutator, NULL, NULL));
    REFUSED(ht_mutator_use_interrupt_flag(mutator, NULL, NULL));
    REFUSED(ht_mutator_on_state_change(mutator, NULL, NULL));
    REFUSED(ht_runtime_handshake(runtime, NULL, 0, never_visit, NULL));
    REFUSED(ht_runtime_handshake_each(runtime, 0, NULL, NULL));
    ILLEGAL(ht_runtime_handshake_each(runtime, -1, never_visit, NULL));
    ILLEGAL(ht_runtime_stop(runtime, -1, &stopped));
    REFUSED(ht_runtime_stop(runtime, 0, NULL));
    OK(ht_runtime_stop(runtime, 0, &stopped));
    REFUSED(ht_stopped_visit(stopped, NULL, NULL));
    REFUSED(ht_stopped_relocate(stopped, NULL, NULL));
    OK(ht_stopped_resume(stopped));
    OK(ht_mutator_release(mutator));
    ht_runtime_release(runtime);
}

static void a_null_result_changes_nothing(void) {
    ht_monitor monitor = HT_MONITOR_INIT;
    REFUSED(ht_monitor_try_enter(&monitor, NULL));
    CHECK(!holds(&monitor));
    interrupt_self();
    REFUSED(ht_interrupted(NULL));
    CHECK(take_interrupt());
    REFUSED(ht_thread_new(NULL, do_nothing, NULL, NULL));
    REFUSED(ht_thread_current(NULL));
    REFUSED(ht_group_root(NULL));
    REFUSED(ht_runtime_new(NULL));
    REFUSED(ht_mutator_current(NULL, NULL));
    REFUSED(ht_dump(0, NULL));
}

static void null_is_ignored_where_c_or_java_ignores_it(void) {
    OK(ht_unpark(NULL));
    OK(ht_mutator_release(NULL));
    ht_thread_release(NULL);
    ht_group_release(NULL);
    ht_runtime_release(NULL);
    ht_registration_release(NULL);
    ht_language_release(NULL);
    ht_string_release(NULL);
}

static void bad_values_give_a_code_and_no_result(void) {
    ht_thread *thread = NULL;
    char *text = NULL;
    ILLEGAL(ht_thread_new(&(ht_thread_options){.priority = 261}, do_nothing, NULL, &thread));
    CHECK(strstr(ht_last_message(), "not 261"));
    ILLEGAL(ht_thread_new(&(ht_thread_options){.daemon = 3}, do_nothing, NULL, &thread));
    ILLEGAL(ht_dump(8, &text));
    CHECK(!thread && !text);

    uint32_t words[2] = {0};
    ILLEGAL(ht_monitor_enter((ht_monitor *)((uintptr_t)words + 1)));
    ILLEGAL(ht_monitor_exit((ht_monitor *)((uintptr_t)words + 2)));

    ILLEGAL(ht_set_options("colour=blue"));
    CHECK(strstr(ht_last_message(), "colour"));
    OK(ht_set_options(" Attach=OFF \n"));
    EXPECT(HT_NOT_PERMITTED, ht_enable_attach());
    OK(ht_set_options(""));
}

static void each_failure_names_an_exception(void) {
    for (int status = HT_INTERRUPTED; status <= HT_INTERNAL_ERROR; status++) {
        CHECK(strncmp(ht_status_exception(status), "java/", 5) == 0);
    }
    CHECK(strcmp(ht_status_exception(HT_INTERRUPTED), "java/lang/InterruptedException") == 0);
    CHECK(!ht_status_exception(HT_OK) && !ht_status_exception(-1) && !ht_status_exception(99));
}

void test_arguments(void) {
    RUN(a_null_subject_gives_a_code);
    RUN(a_null_callback_gives_a_code);
    RUN(a_null_result_changes_nothing);
    RUN(null_is_ignored_where_c_or_java_ignores_it);
    RUN(bad_values_give_a_code_and_no_result);
    RUN(each_failure_names_an_exception);
}
