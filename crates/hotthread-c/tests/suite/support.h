// Checks and helpers for the tests. A failed check ends the program.

#ifndef SUPPORT_H
#define SUPPORT_H

#define _POSIX_C_SOURCE 200809L

#include <hotthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define EXPECT(status, call) CHECK((call) == (status))
#define OK(call) EXPECT(HT_OK, call)
// The watchdog ends a wait that lasts too long.
#define AWAIT(condition) while (!(condition)) OK(ht_yield())
#define RUN(test) (begin(#test), test())

_Noreturn void fail(const char *file, int line, const char *what);
void begin(const char *test);

ht_thread *spawn(ht_callback run, void *context);
ht_thread *spawn_with(ht_thread_options options, ht_callback run, void *context);
// Joins the thread and releases the handle.
void finish(ht_thread *thread);
ht_state state_of(const ht_thread *thread);
uint64_t id_of(const ht_thread *thread);
bool holds(ht_monitor *monitor);
void interrupt_self(void);
bool take_interrupt(void);
// Whether an owned string has this text. It releases the string.
bool consume_equal(char *string, const char *text);

void do_nothing(void *unused);
void sleep_until_interrupted(void *unused);

void test_arguments(void);
void test_dumps(void);
void test_groups(void);
void test_monitors(void);
void test_posix(void);
void test_safepoints(void);
void test_threads(void);

#endif
