// What a runtime uses.

#include "support.h"

#include <setjmp.h>

static ht_runtime *runtime;

struct worker {
    ht_thread *thread;
    ht_registration *registration;
    ht_mutator *mutator;
    void (*work)(struct worker *);
    // How far the worker has got, and how far it may go.
    atomic_int reached, allowed;
    atomic_long polls;
    int visits;
    bool was_attached;
    uint8_t poll_byte;
    ht_monitor *root;
    atomic_bool flag;
    atomic_uint state;
};

static void run_worker(void *context) {
    struct worker *worker = context;
    OK(ht_registration_attach(worker->registration, &worker->mutator));
    worker->work(worker);
    OK(ht_mutator_release(worker->mutator));
}

static void start(struct worker *worker, void (*work)(struct worker *)) {
    worker->work = work;
    OK(ht_runtime_register(runtime, worker, &worker->registration));
    worker->thread = spawn_with((ht_thread_options){.name = "worker"}, run_worker, worker);
}

// Waits with no poll and no blocking call.
static void reach(struct worker *worker, int step) {
    worker->reached = step;
    AWAIT(worker->allowed >= step);
}

static ht_stopped *stop(void) {
    ht_stopped *stopped;
    OK(ht_runtime_stop(runtime, 0, &stopped));
    return stopped;
}

static void visit(void *total, const ht_thread *thread, void *data) {
    struct worker *worker = data;
    worker->visits++;
    worker->was_attached = thread != NULL;
    CHECK(!thread || id_of(thread) == id_of(worker->thread));
    ++*(int *)total;
}

static void poll_inline(struct worker *worker) {
    while (!worker->allowed) {
        worker->polls++;
        OK(ht_poll(worker->mutator));
    }
}

static void poll_a_mirror(struct worker *worker) {
    OK(ht_mutator_mirror_poll_byte(worker->mutator, &worker->poll_byte));
    while (!worker->allowed) {
        worker->polls++;
        if (ht_poll_byte_is_set(&worker->poll_byte)) OK(ht_mutator_poll(worker->mutator));
    }
}

static void resume(void *stopped) { OK(ht_stopped_resume(stopped)); }

static void a_stop_holds_pollers_until_any_thread_resumes_it(void) {
    struct worker direct = {0}, mirrored = {0};
    start(&direct, poll_inline);
    start(&mirrored, poll_a_mirror);
    AWAIT(direct.polls > 0 && mirrored.polls > 0);

    ht_stopped *stopped = stop();
    long direct_polls = direct.polls, mirrored_polls = mirrored.polls;
    int visits = 0;
    OK(ht_stopped_visit(stopped, visit, &visits));
    OK(ht_sleep(5));
    CHECK(visits == 2 && direct.was_attached && mirrored.was_attached);
    CHECK(direct.polls == direct_polls && mirrored.polls == mirrored_polls);
    finish(spawn(resume, stopped));
    AWAIT(direct.polls > direct_polls && mirrored.polls > mirrored_polls);

    OK(ht_runtime_handshake(runtime, direct.thread, 0, visit, &visits));
    OK(ht_runtime_handshake_each(runtime, 0, visit, &visits));
    CHECK(direct.visits == 3 && mirrored.visits == 2);
    direct.allowed = mirrored.allowed = 1;
    finish(mirrored.thread);
    OK(ht_thread_join(direct.thread, 0));
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_runtime_handshake(runtime, direct.thread, 0, visit, &visits));
    finish(direct.thread);
}

static void a_stop_sees_a_registered_thread_until_it_is_released(void) {
    struct worker child = {.was_attached = true};
    int visits = 0;
    OK(ht_runtime_register(runtime, &child, &child.registration));
    ht_stopped *stopped = stop();
    OK(ht_stopped_visit(stopped, visit, &visits));
    ht_registration_release(child.registration);
    OK(ht_stopped_visit(stopped, visit, &visits));
    OK(ht_stopped_resume(stopped));
    CHECK(visits == 1 && !child.was_attached);
}

static void sleep_pinned(void *context) {
    struct worker *worker = context;
    worker->reached = 3;
    sleep_until_interrupted(NULL);
}

static void go_in_and_out(struct worker *worker) {
    OK(ht_mutator_enter_native(worker->mutator));
    OK(ht_mutator_enter_native(worker->mutator));
    OK(ht_mutator_leave_native(worker->mutator));
    reach(worker, 1);
    OK(ht_mutator_leave_native(worker->mutator));
    reach(worker, 2);
    OK(ht_mutator_no_safepoint(worker->mutator, sleep_pinned, worker));
}

static void native_code_is_safe_and_a_timeout_names_who_is_not(void) {
    struct worker worker = {0};
    start(&worker, go_in_and_out);
    AWAIT(worker.reached == 1);
    ht_stopped *stopped = stop();
    worker.allowed = 1;
    OK(ht_sleep(5));
    CHECK(worker.reached == 1);
    OK(ht_stopped_resume(stopped));

    AWAIT(worker.reached == 2);
    int visits = 0;
    EXPECT(HT_TIMED_OUT, ht_runtime_stop(runtime, 1, &stopped));
    CHECK(strstr(ht_last_message(), "\"worker\""));
    EXPECT(HT_TIMED_OUT, ht_runtime_handshake(runtime, worker.thread, 1, visit, &visits));
    EXPECT(HT_TIMED_OUT, ht_runtime_handshake_each(runtime, 1, visit, &visits));
    CHECK(visits == 0);
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_mutator_release(worker.mutator));
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_mutator_mirror_poll_byte(worker.mutator, NULL));

    worker.allowed = 2;
    AWAIT(worker.reached == 3 && state_of(worker.thread) == HT_TIMED_WAITING);
    EXPECT(HT_TIMED_OUT, ht_runtime_stop(runtime, 1, &stopped));
    OK(ht_thread_interrupt(worker.thread));
    finish(worker.thread);
}

static void a_thread_attaches_once_and_detaches_with_its_last_handle(void) {
    int data;
    void *found;
    ht_mutator *first, *second;
    ht_registration *spare;
    OK(ht_runtime_attach(runtime, &data, &first));
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_runtime_attach(runtime, NULL, &second));
    OK(ht_runtime_register(runtime, NULL, &spare));
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_registration_attach(spare, &second));
    ht_registration_release(spare);

    OK(ht_mutator_current(NULL, &second));
    OK(ht_mutator_release(first));
    OK(ht_mutator_current(runtime, &first));
    OK(ht_mutator_data(first, &found));
    CHECK(found == &data);
    OK(ht_mutator_release(first));
    OK(ht_mutator_release(second));
    OK(ht_mutator_current(runtime, &first));
    CHECK(!first);
}

static void the_native_depth_is_restored_after_a_longjmp(void) {
    static ht_mutator *mutator;
    static size_t saved, depth;
    jmp_buf handler;
    OK(ht_runtime_attach(runtime, NULL, &mutator));
    OK(ht_mutator_native_depth(mutator, &saved));
    if (setjmp(handler) == 0) {
        OK(ht_mutator_enter_native(mutator));
        OK(ht_mutator_enter_native(mutator));
        longjmp(handler, 1);
    }
    OK(ht_mutator_native_depth(mutator, &depth));
    CHECK(saved == 0 && depth == 2);
    EXPECT(HT_ILLEGAL_ARGUMENT, ht_mutator_set_native_depth(mutator, saved - 1));
    OK(ht_mutator_set_native_depth(mutator, saved));
    EXPECT(HT_ILLEGAL_THREAD_STATE, ht_mutator_leave_native(mutator));
    OK(ht_mutator_release(mutator));
}

static void wait_on_root(struct worker *worker) {
    OK(ht_monitor_enter(worker->root));
    OK(ht_monitor_wait(worker->root, 0));
    OK(ht_monitor_exit(worker->root));
}

static void hold_root(struct worker *worker) {
    OK(ht_monitor_enter(worker->root));
    sleep_until_interrupted(NULL);
    OK(ht_monitor_notify(worker->root));
    OK(ht_monitor_exit(worker->root));
}

static void enter_root(struct worker *worker) {
    OK(ht_monitor_enter(worker->root));
    OK(ht_monitor_exit(worker->root));
}

static ht_monitor *forward(void *spaces, ht_monitor *old) {
    return old == spaces ? old + 1 : NULL;
}

static void update_root(void *to, const ht_thread *thread, void *worker) {
    (void)thread;
    ((struct worker *)worker)->root = to;
}

static void a_monitor_moves_while_it_is_held_contended_and_waited_on(void) {
    ht_monitor spaces[2] = {HT_MONITOR_INIT, HT_MONITOR_INIT};
    struct worker waiter = {.root = spaces}, holder = {.root = spaces}, entrant = {.root = spaces};
    start(&waiter, wait_on_root);
    AWAIT(state_of(waiter.thread) == HT_WAITING);
    start(&holder, hold_root);
    AWAIT(state_of(holder.thread) == HT_TIMED_WAITING);
    start(&entrant, enter_root);
    AWAIT(state_of(entrant.thread) == HT_BLOCKED);

    ht_stopped *stopped = stop();
    spaces[1] = spaces[0];
    OK(ht_stopped_visit(stopped, update_root, &spaces[1]));
    OK(ht_stopped_relocate(stopped, forward, spaces));
    spaces[0].word = 0xdeadbeef;
    OK(ht_stopped_resume(stopped));

    OK(ht_thread_interrupt(holder.thread));
    finish(holder.thread);
    finish(waiter.thread);
    finish(entrant.thread);
    CHECK(spaces[0].word == 0xdeadbeef);
}

static ht_monitor *declare_dead(void *dead, ht_monitor *old) {
    return old == dead ? HT_MONITOR_DIED : NULL;
}

static void the_owner_forgets_a_monitor_that_died_while_locked(void) {
    ht_monitor dead = HT_MONITOR_INIT;
    ht_mutator *mutator;
    ht_stopped *stopped;
    OK(ht_runtime_attach(runtime, NULL, &mutator));
    OK(ht_monitor_enter(&dead));
    OK(ht_runtime_stop(runtime, 0, &stopped));
    OK(ht_stopped_relocate(stopped, declare_dead, &dead));
    OK(ht_stopped_resume(stopped));
    CHECK(ht_monitor_exit(&dead) == HT_ILLEGAL_MONITOR_STATE);
    OK(ht_mutator_release(mutator));
}

static bool read_flag(void *context, bool clear) {
    struct worker *worker = context;
    return clear ? atomic_exchange(&worker->flag, false) : atomic_load(&worker->flag);
}

static void note_state(void *worker, uint32_t state) { ((struct worker *)worker)->state = state; }

static void block_with_hooks(struct worker *worker) {
    OK(ht_mutator_use_interrupt_flag(worker->mutator, read_flag, worker));
    OK(ht_mutator_on_state_change(worker->mutator, note_state, worker));
    CHECK(worker->state == 0x5);
    sleep_until_interrupted(NULL);
    CHECK(!worker->flag);
    wait_on_root(worker);
}

static void a_runtime_keeps_the_flag_and_is_told_the_state(void) {
    ht_monitor monitor = HT_MONITOR_INIT;
    struct worker worker = {.root = &monitor};
    start(&worker, block_with_hooks);
    AWAIT(worker.state == 0xe1);
    worker.flag = true;
    OK(ht_thread_wake_for_interrupt(worker.thread));
    AWAIT(worker.state == 0x191);
    OK(ht_monitor_enter(&monitor));
    OK(ht_monitor_notify(&monitor));
    CHECK(worker.state == 0x401);
    OK(ht_monitor_exit(&monitor));
    finish(worker.thread);
}

void test_safepoints(void) {
    OK(ht_runtime_new(&runtime));
    RUN(a_stop_holds_pollers_until_any_thread_resumes_it);
    RUN(a_stop_sees_a_registered_thread_until_it_is_released);
    RUN(native_code_is_safe_and_a_timeout_names_who_is_not);
    RUN(a_thread_attaches_once_and_detaches_with_its_last_handle);
    RUN(the_native_depth_is_restored_after_a_longjmp);
    RUN(a_monitor_moves_while_it_is_held_contended_and_waited_on);
    RUN(the_owner_forgets_a_monitor_that_died_while_locked);
    RUN(a_runtime_keeps_the_flag_and_is_told_the_state);
    ht_runtime_release(runtime);
}
