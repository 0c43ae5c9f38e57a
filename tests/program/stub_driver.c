/* A driver that keeps the arguments of one call, and answers as it is told. every_call.py drives it. */
#include <string.h>

typedef unsigned long word;
enum { SLOTS = 160, PLATFORM_INFO = 1, INVALID_VALUE = -30 };

long awaited_slot = -1, answer, status_place, status;
word arguments[14];

static word called(int slot, const word *given)
{
    if (slot == awaited_slot) {
        awaited_slot = -1;
        memcpy(arguments, given, sizeof arguments);
        if (status_place) *(int *)given[status_place - 1] = (int)status;
        return answer;
    }
    static const char version[] = "OpenCL 3.0 stub";
    if (slot != PLATFORM_INFO) return (word)INVALID_VALUE;
    if (given[3]) strcpy((char *)given[3], version);
    *(word *)given[4] = sizeof version;
    return 0;
}

#define FUNCTION(slot) \
    static word function_##slot(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, \
                                word l, word m, word n) \
    { \
        return called(slot, (word[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n}); \
    }
#define ADDRESS(slot) function_##slot,
#define TEN(DO, tens) DO(tens##0) DO(tens##1) DO(tens##2) DO(tens##3) DO(tens##4) DO(tens##5) DO(tens##6) DO(tens##7) DO(tens##8) DO(tens##9)
#define ALL(DO) \
    TEN(DO, ) TEN(DO, 1) TEN(DO, 2) TEN(DO, 3) TEN(DO, 4) TEN(DO, 5) TEN(DO, 6) TEN(DO, 7) TEN(DO, 8) TEN(DO, 9) \
    TEN(DO, 10) TEN(DO, 11) TEN(DO, 12) TEN(DO, 13) TEN(DO, 14) TEN(DO, 15)
ALL(FUNCTION)
void *table[SLOTS] = {ALL(ADDRESS)};
static void **platform = table;

static int list_platforms(unsigned room, void **platforms, unsigned *count)
{
    platforms[0] = &platform;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) { return list_platforms; }
