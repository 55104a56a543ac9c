// `unload LIBRARY`: the shared library can be loaded at run time, and stays when it is closed, as
// the end of a thread and a fork still call into it.

#define _POSIX_C_SOURCE 200809L

#include <hotthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _Exit(1)))

typedef ht_status monitor_call(ht_monitor *);

static ht_monitor monitor;
static const char *path;

#ifdef _WIN32

#include <windows.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    path = argv[1];
    HMODULE library = LoadLibraryA(path);
    CHECK(library);
    monitor_call *enter = (monitor_call *)(void (*)(void))GetProcAddress(library, "ht_monitor_enter");
    CHECK(enter && enter(&monitor) == HT_OK);
    CHECK(FreeLibrary(library) && GetModuleHandleA(path) == library);
    puts("the library stayed loaded");
    return 0;
}

#else

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static monitor_call *find(void *library, const char *name) {
    monitor_call *function;
    void *address = dlsym(library, name);
    CHECK(address);
    memcpy(&function, &address, sizeof function);
    return function;
}

static void *use_and_close(void *unused) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    monitor_call *enter = find(library, "ht_monitor_enter"), *leave = find(library, "ht_monitor_exit");
    // The first call reports the mistaken option, and that write must not act on this.
    CHECK(pthread_cancel(pthread_self()) == 0);
    CHECK(enter(&monitor) == HT_OK && leave(&monitor) == HT_OK);
    CHECK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &(int){0}) == 0);
    CHECK(dlclose(library) == 0);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && setenv("HOTTHREAD_OPTIONS", "mistaken_on_purpose=1", 1) == 0);
    path = argv[1];
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, use_and_close, NULL) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == NULL);

    int status;
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    // This thread is older than the library's thread-locals.
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    CHECK(library && find(library, "ht_monitor_enter")(&monitor) == HT_OK);
    puts("the library stayed loaded");
    return 0;
}

#endif
