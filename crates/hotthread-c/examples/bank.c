// Tellers move money between accounts, and an auditor stops the world to count it.
//
//   cc bank.c $(pkg-config --cflags --libs hotthread)

#include <hotthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ACCOUNTS = 8, TELLERS = 3, OPENING_BALANCE = 100, AUDITS = 20 };

// Zeroed memory is a free monitor.
static struct account {
    ht_monitor monitor;
    long balance;
} accounts[ACCOUNTS];

// What the runtime keeps for each thread. A collector would find its roots here.
struct teller {
    ht_thread *thread;
    ht_registration *registration;
    unsigned seed;
    long in_hand;
    long transfers;
};

static void check(ht_status status) {
    if (status != HT_OK) {
        fprintf(stderr, "%s: %s\n", ht_status_exception(status), ht_last_message());
        exit(1);
    }
}

static struct account *any_account(struct teller *teller) {
    teller->seed = teller->seed * 1103515245 + 12345;
    return &accounts[(teller->seed >> 16) % ACCOUNTS];
}

// Waits a little for money to come in. HT_INTERRUPTED means that the bank is closing.
static ht_status withdraw(struct teller *teller, struct account *account) {
    check(ht_monitor_enter(&account->monitor));
    ht_status status = account->balance > 0 ? HT_OK : ht_monitor_wait(&account->monitor, 1);
    teller->in_hand = (account->balance + 1) / 2;
    account->balance -= teller->in_hand;
    check(ht_monitor_exit(&account->monitor));
    return status;
}

static void deposit(struct teller *teller, struct account *account) {
    check(ht_monitor_enter(&account->monitor));
    account->balance += teller->in_hand;
    teller->in_hand = 0;
    check(ht_monitor_notify_all(&account->monitor));
    check(ht_monitor_exit(&account->monitor));
}

static void work(void *context) {
    struct teller *teller = context;
    ht_mutator *mutator;
    check(ht_registration_attach(teller->registration, &mutator));
    for (bool is_closing = false; !is_closing; teller->transfers++) {
        is_closing = withdraw(teller, any_account(teller)) == HT_INTERRUPTED;
        check(ht_poll(mutator));
        deposit(teller, any_account(teller));
        if (!is_closing) check(ht_interrupted(&is_closing));
    }
    check(ht_mutator_release(mutator));
}

static void count_in_hand(void *total, const ht_thread *thread, void *teller) {
    (void)thread;
    *(long *)total += ((struct teller *)teller)->in_hand;
}

// It takes no lock: every teller is at a poll or in a blocking call, and stays there.
static long audit(const ht_runtime *runtime) {
    ht_stopped *stopped;
    long total = 0;
    check(ht_runtime_stop(runtime, 0, &stopped));
    check(ht_stopped_visit(stopped, count_in_hand, &total));
    for (int i = 0; i < ACCOUNTS; i++) total += accounts[i].balance;
    check(ht_stopped_resume(stopped));
    return total;
}

int main(void) {
    for (int i = 0; i < ACCOUNTS; i++) accounts[i].balance = OPENING_BALANCE;

    ht_runtime *runtime;
    ht_group *staff;
    struct teller tellers[TELLERS] = {0};
    check(ht_runtime_new(&runtime));
    check(ht_group_new(NULL, "staff", &staff));
    for (int i = 0; i < TELLERS; i++) {
        struct teller *teller = &tellers[i];
        ht_thread_options options = {.name = "teller", .group = staff};
        teller->seed = (unsigned)i;
        check(ht_runtime_register(runtime, teller, &teller->registration));
        check(ht_thread_new(&options, work, teller, &teller->thread));
        check(ht_thread_start(teller->thread));
    }

    for (int i = 0; i < AUDITS; i++) {
        check(ht_sleep(1));
        long total = audit(runtime);
        if (total != ACCOUNTS * OPENING_BALANCE) {
            fprintf(stderr, "the bank has %ld\n", total);
            return 1;
        }
    }

    long transfers = 0;
    check(ht_group_interrupt(staff));
    for (int i = 0; i < TELLERS; i++) {
        check(ht_thread_join(tellers[i].thread, 0));
        ht_thread_release(tellers[i].thread);
        transfers += tellers[i].transfers;
    }
    ht_group_release(staff);
    ht_runtime_release(runtime);
    printf("%d audits agreed during %ld transfers\n", AUDITS, transfers);
    return 0;
}
