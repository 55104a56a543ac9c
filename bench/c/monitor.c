// One sample of an uncontended lock from C: `monitor hotthread|pthread NANOSECONDS` prints the
// nanoseconds that it takes to lock, add 1 and unlock.

#define _POSIX_C_SOURCE 200809L

#include <hotthread.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Operations between two looks at the clock.
enum { BATCH = 10000 };

static struct {
    _Alignas(128) ht_monitor monitor;
    pthread_mutex_t mutex;
    uint64_t counter;
} shared;

static void batch_of_hotthread(void) {
    for (int i = 0; i < BATCH; i++) {
        if (ht_monitor_enter(&shared.monitor) != HT_OK) abort();
        shared.counter++;
        if (ht_monitor_exit(&shared.monitor) != HT_OK) abort();
    }
}

static void batch_of_pthread(void) {
    for (int i = 0; i < BATCH; i++) {
        if (pthread_mutex_lock(&shared.mutex) != 0) abort();
        shared.counter++;
        if (pthread_mutex_unlock(&shared.mutex) != 0) abort();
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double measure(void (*batch)(void), double nanos) {
    uint64_t operations = shared.counter = 0;
    double start = now(), elapsed;
    do {
        batch();
        operations += BATCH;
    } while ((elapsed = now() - start) < nanos);
    if (shared.counter != operations) abort();
    return elapsed / (double)operations;
}

static void *idle(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    void (*batch)(void) = strcmp(argv[1], "pthread") == 0 ? batch_of_pthread : batch_of_hotthread;

    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    if (pthread_mutex_init(&shared.mutex, &recursive) != 0) abort();

    // A program that locks has threads. Until it has, glibc's mutex uses no atomic instruction.
    pthread_t second;
    if (ht_yield() != HT_OK || pthread_create(&second, NULL, idle, NULL) != 0) abort();

    measure(batch, 5e6);
    printf("%f\n", measure(batch, atof(argv[2])));
    return 0;
}
