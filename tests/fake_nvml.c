/* Stands in for libnvidia-ml.so.1, with one card at 0000:01:00.0. Variables NVML_* say what state it is in.
 * A value such as "0,3" is 0 when it is first read, and 3 from then on. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef unsigned uint;
typedef unsigned long long big;
enum { NOT_SUPPORTED = 3, TOO_SMALL = 7, TIMEOUT = 10, NO_SUCH_FUNCTION = 13, LOST = 15 };

static big setting(const char *name, big otherwise)
{
    char *text = getenv(name), *rest;
    if (!text) return otherwise;
    big value = strtoull(text, &rest, 0);
    if (*rest == ',') setenv(name, rest + 1, 1);
    return value;
}
#define TELLS(function, type, value) int function(void *card, type *out) { return *out = value, 0; }

int nvmlInitWithFlags(uint flags)
{
    while (setting("NVML_HANG", 0)) pause();
    return setting("NVML_CRASH", 0) ? *(volatile int *)8 : setting("NVML_INIT_ERROR", 0);
}
int nvmlDeviceGetCount_v2(uint *count) { return *count = 1 + setting("NVML_OTHERS_LOST", 0), 0; }
int nvmlDeviceGetHandleByIndex_v2(uint index, void **card) { return *card = (void *)8, index ? LOST : 0; }
int nvmlDeviceGetUUID(void *card, char *uuid, uint room) { return strcpy(uuid, "GPU-1"), 0; }
int nvmlDeviceGetPciInfo_v3(void *card, uint *info) { return info[5] = 1, 0; }
int nvmlDeviceGetMigMode(void *card, uint *now, uint *next) { return *now = *next = setting("NVML_MIG", 0), 0; }
int nvmlDeviceGetMaxClockInfo(void *card, uint clock, uint *mhz) { return *mhz = 1000, 0; }
int nvmlSystemGetProcessName(uint pid, char *name, uint room) { return strcpy(name, "/opt/bin/trainer --key=SECRET"), 0; }
TELLS(nvmlDeviceGetComputeMode, uint, setting("NVML_MODE", 0))
TELLS(nvmlDeviceGetMemoryBusWidth, uint, setting("NVML_BUS", 8))
TELLS(nvmlDeviceGetNumGpuCores, uint, setting("NVML_CORES", 1))
TELLS(nvmlDeviceGetPerformanceState, uint, setting("NVML_LEVEL", 0))
TELLS(nvmlDeviceGetPowerUsage, uint, 1000 * setting("NVML_WATTS", 100))
TELLS(nvmlDeviceGetEnforcedPowerLimit, uint, 300000)
TELLS(nvmlDeviceGetPcieReplayCounter, uint, setting("NVML_REPLAYS", 1))

int nvmlDeviceGetMemoryInfo(void *card, big *info)
{
    info[0] = 80ULL << 30, info[1] = setting("NVML_FREE", 79ULL << 30);
    return setting("NVML_LOST", 0) ? LOST : 0;
}

int nvmlDeviceGetTotalEccErrors(void *card, uint is_uncorrected, uint since, big *count)
{
    *count = setting(is_uncorrected ? "NVML_ECC" : "NVML_CORRECTED", 0);
    return setting("NVML_NO_ECC", 0) ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetRemappedRows(void *card, uint *corrected, uint *uncorrected, uint *pending, uint *failed)
{
    *corrected = setting("NVML_ROWS", 0), *uncorrected = 0;
    return *pending = setting("NVML_PENDING", 0), *failed = setting("NVML_REMAP_FAILED", 0), 0;
}

/* A driver has either the newer functions or, with NVML_OLD, those that NVIDIA is going to remove. */
#define ONLY_IF(is_old) if (setting("NVML_OLD", 0) != is_old) return NO_SUCH_FUNCTION
int nvmlDeviceGetCurrentClocksEventReasons(void *card, big *out) { ONLY_IF(0); return *out = setting("NVML_REASONS", 1), 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(void *card, big *out) { ONLY_IF(1); return *out = setting("NVML_REASONS", 1), 0; }
int nvmlDeviceGetTemperatureV(void *card, uint *out) { ONLY_IF(0); return out[2] = setting("NVML_CELSIUS", 40), 0; }
int nvmlDeviceGetTemperature(void *card, uint sensor, uint *out) { ONLY_IF(1); return *out = setting("NVML_CELSIUS", 40), 0; }

static big wanted_events;
int nvmlEventSetCreate(void **set) { return *set = (void *)16, 0; }
int nvmlDeviceRegisterEvents(void *card, big events, void *set) { return wanted_events = events, 0; }
int nvmlEventSetWait_v2(void *set, big *event, uint ms)
{
    event[0] = 8, event[1] = 8, event[2] = setting("NVML_XID", 0);
    return event[2] && wanted_events & 8 ? 0 : TIMEOUT;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *card, uint *count, big *processes)
{
    *count = setting("NVML_PID", 0) != 0;
    if (*count && !processes) return TOO_SMALL;
    if (*count) processes[0] = setting("NVML_PID", 0), processes[1] = 79ULL << 30;
    return 0;
}
