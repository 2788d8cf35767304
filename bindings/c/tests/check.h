// What the test programs share.
#ifndef CHECK_H
#define CHECK_H

#include <pulse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef _WIN32
#include <windows.h>
#define pause_briefly() Sleep(10)
#else
#include <unistd.h>
#define pause_briefly() usleep(10000)
#endif

#define CHECK(condition)                                                                          \
    do {                                                                                          \
        if (!(condition)) {                                                                       \
            fprintf(stderr, "%s:%d: not so: %s\nThe last error: %s\n", __FILE__, __LINE__,        \
                    #condition, pulse_last_error());                                              \
            _Exit(1);                                                                             \
        }                                                                                         \
    } while (0)

#define OK(call) CHECK((call) == PULSE_STATUS_OK)

// The call must end in this status, with these words in its message.
#define FAILS(call, status, words)                                                                \
    CHECK((call) == PULSE_STATUS_##status && strstr(pulse_last_error(), words))

// Runs the statement that follows until the condition holds, for at most a minute.
#define UNTIL(condition)                                                                          \
    for (time_t began = time(NULL); !(condition);                                                 \
         pause_briefly(), check_deadline(began, __FILE__, __LINE__, #condition))

static inline void check_deadline(time_t began, const char *file, int line, const char *wanted) {
    if (difftime(time(NULL), began) > 60) {
        fprintf(stderr, "%s:%d: never so: %s\n", file, line, wanted);
        _Exit(1);
    }
}

#endif
