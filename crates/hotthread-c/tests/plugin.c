// A plug-in that starts threads while it is being loaded. glibc holds them up until that is over.

#include <hotthread.h>
#include <stdlib.h>

static void nothing(void *context) {
    (void)context;
}

__attribute__((constructor)) static void start_workers(void) {
    for (int i = 0; i < 3; i++) {
        ht_thread *thread;
        if (ht_thread_new(NULL, nothing, NULL, &thread) != HT_OK || ht_thread_start(thread) != HT_OK) {
            abort();
        }
        ht_thread_release(thread);
    }
}
