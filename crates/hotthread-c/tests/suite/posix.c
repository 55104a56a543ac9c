// pthread_exit, cancellation, key destructors and fork.

#include "support.h"

#ifndef _WIN32

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static ht_runtime *runtime;
static ht_thread *adopted;
static ht_mutator *mutator;

static void *join_pthread(void *(*run)(void *)) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_join(thread, &result) == 0);
    return result;
}

// Runs `run` in the child of a fork, and gives its wait status and what it wrote to standard error.
static int in_child(void (*run)(void), char *errors, size_t size) {
    int ends[2], status;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(dup2(ends[1], 2) == 2 && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
        run();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && close(ends[1]) == 0);
    ssize_t length = read(ends[0], errors, size - 1);
    CHECK(length >= 0 && close(ends[0]) == 0);
    errors[length] = '\0';
    return status;
}

static void *exit_while_attached(void *unused) {
    OK(ht_thread_current(&adopted));
    OK(ht_runtime_attach(runtime, NULL, &mutator));
    pthread_exit(unused);
}

static void a_pthread_that_exits_has_ended_and_detached(void) {
    ht_stopped *stopped;
    join_pthread(exit_while_attached);
    finish(adopted);
    OK(ht_runtime_stop(runtime, 0, &stopped));
    OK(ht_stopped_resume(stopped));
    OK(ht_mutator_release(mutator));
}

static pthread_key_t key;
static int destructor_rounds;

// Runs in each round, so both before the library has ended the thread and after.
static void use_in_destructor(void *value) {
    static ht_monitor monitor;
    OK(ht_monitor_enter(&monitor));
    CHECK(holds(&monitor));
    OK(ht_monitor_exit(&monitor));
    EXPECT(HT_ILLEGAL_MONITOR_STATE, ht_monitor_exit(&monitor));
    CHECK(ht_last_message() != NULL);
    if (++destructor_rounds < 3) {
        CHECK(pthread_setspecific(key, value) == 0);
    } else {
        OK(ht_mutator_release(mutator));
    }
}

static void *leave_a_destructor(void *unused) {
    OK(ht_runtime_attach(runtime, NULL, &mutator));
    EXPECT(HT_NULL_POINTER, ht_monitor_enter(NULL));
    CHECK(pthread_setspecific(key, &key) == 0);
    return unused;
}

static void calls_work_in_key_destructors(void) {
    CHECK(pthread_key_create(&key, use_in_destructor) == 0);
    join_pthread(leave_a_destructor);
    CHECK(destructor_rounds == 3 && pthread_key_delete(key) == 0);
}

static bool has_got_through;

static void *call_while_cancelled(void *unused) {
    ht_monitor monitor = HT_MONITOR_INIT;
    char *dump;
    CHECK(pthread_cancel(pthread_self()) == 0);
    OK(ht_monitor_enter(&monitor));
    OK(ht_monitor_wait(&monitor, 1));
    OK(ht_monitor_exit(&monitor));
    OK(ht_sleep(1));
    OK(ht_park(false, 1000));
    OK(ht_thread_current(&adopted));
    OK(ht_thread_set_name(adopted, "doomed"));
    OK(ht_dump(HT_DUMP_STACKS, &dump));
    ht_string_release(dump);
    finish(spawn(do_nothing, NULL));
    has_got_through = true;
    pthread_testcancel();
    return unused;
}

static void no_call_is_a_cancellation_point(void) {
    CHECK(join_pthread(call_while_cancelled) == PTHREAD_CANCELED && has_got_through);
    finish(adopted);
}

static void cancel_self(void *has_survived) {
    CHECK(pthread_cancel(pthread_self()) == 0);
    pthread_testcancel();
    *(bool *)has_survived = true;
}

static void our_own_threads_are_not_cancelled(void) {
    bool has_survived = false;
    finish(spawn(cancel_self, &has_survived));
    CHECK(has_survived);
}

#ifdef __GLIBC__
static void exit_in_a_callback(void) { finish(spawn(pthread_exit, NULL)); }

static void pthread_exit_in_a_callback_ends_the_process_with_the_reason(void) {
    char errors[512];
    int status = in_child(exit_in_a_callback, errors, sizeof errors);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && strstr(errors, "pthread_exit"));
}
#endif

static void use_after_fork(void) {
    EXPECT(HT_TERMINATED, state_of(adopted));
    finish(spawn(do_nothing, NULL));
}

static void the_child_of_a_fork_can_go_on(void) {
    char errors[512];
    adopted = spawn(sleep_until_interrupted, NULL);
    AWAIT(state_of(adopted) == HT_TIMED_WAITING);
    CHECK(in_child(use_after_fork, errors, sizeof errors) == 0);
    OK(ht_thread_interrupt(adopted));
    finish(adopted);
}

#ifdef __linux__
static void enable_attach(void) {
    char path[64];
    struct stat socket;
    OK(ht_enable_attach());
    snprintf(path, sizeof path, "/tmp/.java_pid%d", (int)getpid());
    CHECK(stat(path, &socket) == 0 && S_ISSOCK(socket.st_mode) && unlink(path) == 0);
}

static void attach_opens_the_socket(void) {
    char errors[512];
    CHECK(in_child(enable_attach, errors, sizeof errors) == 0);
}
#endif

void test_posix(void) {
    OK(ht_runtime_new(&runtime));
    RUN(a_pthread_that_exits_has_ended_and_detached);
    RUN(calls_work_in_key_destructors);
    RUN(no_call_is_a_cancellation_point);
    RUN(our_own_threads_are_not_cancelled);
#ifdef __GLIBC__
    RUN(pthread_exit_in_a_callback_ends_the_process_with_the_reason);
#endif
    RUN(the_child_of_a_fork_can_go_on);
#ifdef __linux__
    RUN(attach_opens_the_socket);
#endif
    ht_runtime_release(runtime);
}

#endif
