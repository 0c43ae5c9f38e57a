/* The recorder's own questions to a driver. They go past the hooks. */
#include "recorder.h"

enum { LONGEST_ANSWER = 16 << 20 };

word call_real(Driver *driver, CallId id, const word values[MOST_PARAMETERS])
{
    _Static_assert(MOST_PARAMETERS == 14, "a Function takes 14");
    return driver->real[id](values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7], values[8],
                            values[9], values[10], values[11], values[12], values[13]);
}

/* Gives the size of the answer, or 0. `device` is for the queries that take one. */
word ask(Driver *driver, CallId query, word handle, word device, uint code, word room, void *answer)
{
    word size = 0;
    if (!driver->real[query] || !handle) return 0;
    int takes_device = rows[query].places[PARAMETER_device] > 1;
    int status = takes_device ? (int)REAL(driver, query, handle, device, code, room, (word)answer, (word)&size)
                              : (int)REAL(driver, query, handle, code, room, (word)answer, (word)&size);
    return status ? 0 : size;
}

word ask_number(Driver *driver, CallId query, word handle, word device, uint code)
{
    word number = 0;
    ask(driver, query, handle, device, code, sizeof number, &number);
    return number;
}

/* The caller frees it. */
Block ask_text(Driver *driver, CallId query, word handle, word device, uint code)
{
    word size = ask(driver, query, handle, device, code, 0, 0);
    Block answer = size && size < LONGEST_ANSWER ? new_block(size + 1) : (Block){0, 0};
    if (answer.bytes) ask(driver, query, handle, device, code, size, answer.bytes);
    return answer;
}

/* 12 for "OpenCL 1.2 ...". 0 for a text in another form. */
int version_number(const char *text)
{
    if (!starts_with(text, "OpenCL ")) return 0;
    text += length("OpenCL ");
    word major = read_number(&text);
    if (*text++ != '.') return 0;
    return (int)(10 * major + read_number(&text));
}
