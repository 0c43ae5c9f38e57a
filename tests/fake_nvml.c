/* Stands in for libnvidia-ml.so.1, with one card at 0000:01:00.0. Variables NVML_* say what state it is in.
 * A value such as "0,3" is 0 when it is first read, and 3 from then on.
 *
 * With NVML_CARDS=2 there is a second card at 0000:02:00.0, whose variables are NVML_SECOND_*.
 * NVML_PCI_DOMAIN, NVML_PCI_BUS, NVML_PCI_SLOT and NVML_UUID say which card it is.
 * Every argument counts, so that a wrong question gets another answer: NVML_ECC is since the driver was
 * loaded, and NVML_LIFETIME_ECC is added for the card's whole life. A card does not support what is
 * read with OPTIONAL until that variable is set. NVML_*_ERROR is the status that one function returns. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned uint;
typedef unsigned long long big;
enum { INVALID = 2, NOT_SUPPORTED, NOT_FOUND = 6, TOO_SMALL, TIMEOUT = 10, NO_SUCH_FUNCTION = 13, LOST = 15 };
enum { SM_CLOCK = 1, MEMORY_CLOCK };

typedef struct { const char *prefix, *uuid; big wanted_events; } Card;
static Card cards[] = {{"NVML_", "GPU-1"}, {"NVML_SECOND_", "GPU-2"}};

static char *variable(Card *card, const char *name)
{
    static char whole[64];
    snprintf(whole, sizeof whole, "%s%s", card->prefix, name);
    return whole;
}

static big setting(Card *card, const char *name, big otherwise)
{
    char *text = getenv(variable(card, name)), *rest;
    if (!text) return otherwise;
    big value = strtoull(text, &rest, 0);
    if (*rest == ',') setenv(variable(card, name), rest + 1, 1);
    return value;
}
#define SETTING(name, otherwise) setting(card, name, otherwise)
#define OPTIONAL(out, name) (getenv(variable(card, name)) ? (out = SETTING(name, 0), 0) : NOT_SUPPORTED)
#define TELLS(function, type, value) int function(Card *card, type *out) { return *out = value, 0; }

int nvmlInitWithFlags(uint flags)
{
    while (setting(cards, "HANG", 0)) pause();
    return setting(cards, "CRASH", 0) ? *(volatile int *)8 : setting(cards, "INIT_ERROR", 0);
}
int nvmlDeviceGetCount_v2(uint *count) { return *count = setting(cards, "CARDS", 1) + setting(cards, "OTHERS_LOST", 0), 0; }
int nvmlDeviceGetHandleByIndex_v2(uint index, Card **card)
{
    if (index >= setting(cards, "CARDS", 1)) return setting(cards, "OTHERS_ERROR", LOST);
    return *card = cards + index, setting(*card, "HANDLE_ERROR", 0);
}
int nvmlDeviceGetUUID(Card *card, char *uuid, uint room) { return strcpy(uuid, getenv(variable(card, "UUID")) ?: card->uuid), 0; }
int nvmlDeviceGetPciInfo_v3(Card *card, uint *info)
{
    return info[4] = SETTING("PCI_DOMAIN", 0), info[5] = SETTING("PCI_BUS", 1 + card - cards), info[6] = SETTING("PCI_SLOT", 0), 0;
}
int nvmlDeviceGetMigMode(Card *card, uint *now, uint *next) { return *now = SETTING("MIG", 0), *next = SETTING("NEXT_MIG", *now), 0; }
int nvmlDeviceGetMaxClockInfo(Card *card, uint clock, uint *mhz)
{
    return *mhz = clock == SM_CLOCK ? SETTING("MAX_MHZ", 1000) : clock == MEMORY_CLOCK ? SETTING("MAX_MEMORY_MHZ", 1000) : 1, 0;
}
int nvmlDeviceGetClockInfo(Card *card, uint clock, uint *mhz) { return clock == SM_CLOCK ? OPTIONAL(*mhz, "MHZ") : (*mhz = 1, 0); }
int nvmlSystemGetProcessName(uint pid, char *name, uint room)
{
    if (pid != setting(cards, "PID", 0) && pid != setting(cards + 1, "PID", 0)) return NOT_FOUND;
    return strcpy(name, getenv("NVML_NAME") ?: "/opt/bin/trainer --key=SECRET"), 0;
}
TELLS(nvmlDeviceGetComputeMode, uint, SETTING("MODE", 0))
TELLS(nvmlDeviceGetMemoryBusWidth, uint, SETTING("BUS", 8))
TELLS(nvmlDeviceGetNumGpuCores, uint, SETTING("CORES", 1))
TELLS(nvmlDeviceGetEnforcedPowerLimit, uint, 300000)
TELLS(nvmlDeviceGetPcieReplayCounter, uint, SETTING("REPLAYS", 1))
int nvmlDeviceGetPowerManagementDefaultLimit(Card *card, uint *out) { return OPTIONAL(*out, "DEFAULT_MILLIWATTS"); }
int nvmlDeviceGetPerformanceState(Card *card, uint *out) { return *out = SETTING("LEVEL", 0), SETTING("LEVEL_ERROR", 0); }
int nvmlDeviceGetPowerUsage(Card *card, uint *out) { return *out = 1000 * SETTING("WATTS", 100), SETTING("POWER_ERROR", 0); }
int nvmlDeviceGetUnrepairableMemoryFlag_v1(Card *card, uint *out) { return OPTIONAL(out[1], "UNREPAIRABLE"); }
int nvmlDeviceGetDisplayActive(Card *card, uint *out) { return OPTIONAL(*out, "DISPLAY"); }
int nvmlDeviceGetRetiredPagesPendingStatus(Card *card, uint *out) { return OPTIONAL(*out, "PAGES_PENDING"); }

int nvmlDeviceGetMemoryInfo(Card *card, big *info)
{
    info[0] = 80ULL << 30, info[1] = SETTING("FREE", 79ULL << 30), info[2] = info[0] - info[1];
    return SETTING("LOST", 0) ? LOST : SETTING("MEMORY_ERROR", 0);
}

int nvmlDeviceGetTotalEccErrors(Card *card, uint is_uncorrected, uint is_for_life, big *count)
{
    *count = SETTING(is_uncorrected ? "ECC" : "CORRECTED", 0);
    if (is_for_life) *count += SETTING(is_uncorrected ? "LIFETIME_ECC" : "LIFETIME_CORRECTED", 0);
    return SETTING("NO_ECC", 0) ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetRemappedRows(Card *card, uint *corrected, uint *uncorrected, uint *pending, uint *failed)
{
    *corrected = SETTING("ROWS", 0), *uncorrected = SETTING("UNCORRECTED_ROWS", 0);
    return *pending = SETTING("PENDING", 0), *failed = SETTING("REMAP_FAILED", 0), SETTING("ROWS_ERROR", 0);
}

/* Type 1 is 32 bits wide, with rubbish in the rest of its union. Type 3 is 64 bits wide. */
typedef struct { uint id, scope; big time, latency; uint type, status; union { uint narrow; big wide; }; } Field;
int nvmlDeviceGetFieldValues(Card *card, int count, Field *fields)
{
    for (Field *field = fields; field < fields + count; field++) {
        field->wide = ~0ULL, field->status = NOT_SUPPORTED;
        if (field->id == 29) field->type = 1, field->status = OPTIONAL(field->narrow, "PAGES");
        if (field->id == 30) field->type = 1, field->status = OPTIONAL(field->narrow, "UNCORRECTED_PAGES");
        if (field->id == 230) field->type = 1, field->status = OPTIONAL(field->narrow, "RECOVERY");
        if (field->id == 173) field->type = 1, field->status = OPTIONAL(field->narrow, "LINK_ERRORS");
        if (field->id == 180) field->type = 3, field->status = OPTIONAL(field->wide, "FATAL_LINK_ERRORS");
    }
    return 0;
}

/* A driver has either the newer functions or, with NVML_OLD, those that NVIDIA is going to remove. */
#define ONLY_IF(is_old) if (setting(cards, "OLD", 0) != is_old) return NO_SUCH_FUNCTION
int nvmlDeviceGetCurrentClocksEventReasons(Card *card, big *out) { ONLY_IF(0); return *out = SETTING("REASONS", 1), 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(Card *card, big *out) { ONLY_IF(1); return *out = SETTING("REASONS", 1), 0; }
int nvmlDeviceGetTemperatureV(Card *card, uint *out) { ONLY_IF(0); return out[2] = SETTING("CELSIUS", 40), out[1] ? INVALID : 0; }
int nvmlDeviceGetTemperature(Card *card, uint sensor, uint *out) { ONLY_IF(1); return *out = SETTING("CELSIUS", 40), sensor ? INVALID : 0; }

int nvmlEventSetCreate(void **set) { return *set = (void *)16, 0; }
int nvmlDeviceRegisterEvents(Card *card, big events, void *set) { return set == (void *)16 ? card->wanted_events = events, 0 : INVALID; }
int nvmlEventSetWait_v2(void *set, big *event, uint ms)
{
    for (Card *card = cards; card < cards + 2; card++) {
        event[0] = (uintptr_t)card, event[1] = 8, event[2] = SETTING("XID", 0);
        if (event[2] && card->wanted_events & 8) return 0;
    }
    return TIMEOUT;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card *card, uint *count, big *processes)
{
    *count = SETTING("PID", 0) != 0;
    if (*count && !processes) return TOO_SMALL;
    if (*count) processes[0] = SETTING("PID", 0), processes[1] = SETTING("WDDM", 0) ? ~0ULL : 79ULL << 30;
    return 0;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(Card *card, uint *count, big *processes)
{
    return SETTING("DRAWS", 0) ? nvmlDeviceGetComputeRunningProcesses_v3(card, count, processes) : (*count = 0);
}
