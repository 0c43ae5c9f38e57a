/* Stands in for libnvidia-ml.so.1, with one card at 0000:01:00.0. Variables NVML_* say what state it is in. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned uint;
typedef unsigned long long big;

static big setting(const char *name, big otherwise) { return getenv(name) ? strtoull(getenv(name), 0, 0) : otherwise; }

#define TELLS(function, type, value) int function(void *card, type *out) { return *out = value, 0; }

int nvmlInitWithFlags(uint flags) { return setting("NVML_CRASH", 0) ? *(volatile int *)8 : 0; }
int nvmlDeviceGetCount_v2(uint *count) { return *count = 1, 0; }
int nvmlDeviceGetHandleByIndex_v2(uint index, void **card) { return *card = (void *)8, 0; }
int nvmlDeviceGetPciInfo_v3(void *card, uint *info) { return info[5] = 1, 0; }
int nvmlDeviceGetMemoryInfo(void *card, big *info) { return info[0] = 80ULL << 30, info[1] = setting("NVML_FREE", 79ULL << 30), 0; }
int nvmlDeviceGetMigMode(void *card, uint *now, uint *next) { return *now = *next = setting("NVML_MIG", 0), 0; }
int nvmlDeviceGetMaxClockInfo(void *card, uint clock, uint *mhz) { return *mhz = 1000, 0; }
int nvmlDeviceGetTotalEccErrors(void *card, uint kind, uint since, big *count) { return *count = setting("NVML_ECC", 0), 0; }
int nvmlSystemGetProcessName(uint pid, char *name, uint room) { return strcpy(name, "/opt/bin/trainer --key=SECRET"), 0; }
TELLS(nvmlDeviceGetComputeMode, uint, setting("NVML_MODE", 0))
TELLS(nvmlDeviceGetMemoryBusWidth, uint, setting("NVML_BUS", 8))
TELLS(nvmlDeviceGetNumGpuCores, uint, setting("NVML_CORES", 1))
TELLS(nvmlDeviceGetCurrentClocksThrottleReasons, big, setting("NVML_REASONS", 1))

int nvmlDeviceGetComputeRunningProcesses_v3(void *card, uint *count, big *processes)
{
    *count = setting("NVML_PID", 0) != 0;
    if (*count && !processes) return 7; /* NVML_ERROR_INSUFFICIENT_SIZE */
    if (*count) processes[0] = setting("NVML_PID", 0), processes[1] = 79ULL << 30;
    return 0;
}
