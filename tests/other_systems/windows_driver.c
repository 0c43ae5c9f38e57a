/* A misbehaving Windows driver. Each copy reads the words in "<its path>.conf":
 *   PLACE=ACTION   PLACE: load, platforms or devices. ACTION: crash, hang, abort, fastfail or spawn
 *   empty          it offers no platform
 *   intel          it offers the platform of Intel's CPU runtime, and so works. Otherwise it only lists a device
 *   gpu            its device is an NVIDIA GPU
 *   clash          it aborts beside another copy with this word
 *   icd2           its table has the tag of cl_khr_icd 2
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#ifdef WITH_DEPENDENCY
int from_dependency(void);
__declspec(dllexport) int uses_it(void) { return from_dependency(); }
#endif

enum { PLATFORM_INFO = 1, DEVICE_IDS, DEVICE_INFO };
typedef int Info(void *, unsigned, size_t, void *, size_t *);
static char settings[512], name[MAX_PATH];
static void *table[200];
static struct Object { void **table; void *loaders_table; } platform = {table}, device = {table};
static Info *intels_device_info;

static int has(const char *word) { return strstr(settings, word) != NULL; }

static void misbehave(const char *place)
{
    char *action = strstr(settings, place);
    if (!action) return;
    action += strlen(place);
    if (!strncmp(action, "crash", 5)) *(volatile int *)8 = 1;
    if (!strncmp(action, "abort", 5)) abort();
    if (!strncmp(action, "fastfail", 8)) __asm__ volatile("int $0x29" : : "c"(7));
    if (!strncmp(action, "spawn", 5)) WinExec("C:\\test\\client.exe sleep", SW_HIDE), Sleep(INFINITE);
    if (!strncmp(action, "hang", 4)) Sleep(INFINITE);
}

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused)
{
    char path[MAX_PATH + 8];
    if (reason != DLL_PROCESS_ATTACH) return TRUE;
    GetModuleFileNameA(self, name, MAX_PATH);
    snprintf(path, sizeof path, "%s.conf", name);
    FILE *file = fopen(path, "r");
    if (file) fread(settings, 1, sizeof settings - 1, file), fclose(file);
    misbehave("load=");
    return TRUE;
}

static int give(const void *data, size_t size, void *value, size_t *size_ret)
{
    if (value) memcpy(value, data, size);
    if (size_ret) *size_ret = size;
    return 0;
}
#define GIVE_TEXT(text) return give(text, strlen(text) + 1, value, size_ret)

static int platform_info(void *self, unsigned code, size_t room, void *value, size_t *size_ret)
{
    GIVE_TEXT(code == 0x901 ? "OpenCL 1.2 " : code == 0x904 ? "cl_khr_icd" : code == 0x920 ? "TEST" : strrchr(name, '\\') + 1);
}

static int device_info(void *self, unsigned code, size_t room, void *value, size_t *size_ret)
{
    if (code == 0x1000) return give(&(long long){has("gpu") ? 4 : 2}, 8, value, size_ret);
    if (code == 0x102C && has("gpu")) GIVE_TEXT("NVIDIA Corporation");
    if (code == 0x1030 && has("gpu")) GIVE_TEXT("cl_khr_pci_bus_info");
    if (code == 0x410F) return give((unsigned[]){0, 1, 0, 0}, 16, value, size_ret);
    if (code == 0x1035) return give(&(unsigned){0}, 4, value, size_ret);
    if (intels_device_info) return intels_device_info(self, code, room, value, size_ret);
    if (code == 0x102B || code == 0x102F) GIVE_TEXT("OpenCL 1.2 stand-in");
    return -30;
}

static int device_ids(void *self, long long type, unsigned room, void **found, unsigned *count)
{
    misbehave("devices=");
    if (found) *found = &device;
    if (count) *count = 1;
    return 0;
}

static struct Object *intels_platform(void)
{
    struct Object *found;
    DWORD protection;
    HMODULE intel = LoadLibraryExA("C:\\venv\\Library\\bin\\intelocl64.dll", NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    void *(*lookup)(const char *) = (void *)GetProcAddress(intel, "clGetExtensionFunctionAddress");
    ((int (*)(unsigned, void *, void *))lookup("clIcdGetPlatformIDsKHR"))(1, &found, NULL);
    if (has("gpu") && !intels_device_info) {
        VirtualProtect(found->table, sizeof table, PAGE_READWRITE, &protection);
        intels_device_info = found->table[DEVICE_INFO], found->table[DEVICE_INFO] = device_info;
    }
    return found;
}

static int platform_ids(unsigned room, void **found, unsigned *count)
{
    char other[MAX_PATH];
    misbehave("platforms=");
    if (has("clash") && GetEnvironmentVariableA("CLASHING", other, MAX_PATH) && strcmp(other, name)) abort();
    if (has("clash")) SetEnvironmentVariableA("CLASHING", name);
    table[0] = has("icd2") ? (void *)0x4F50454E434C3331 : NULL;
    table[PLATFORM_INFO] = platform_info, table[DEVICE_IDS] = device_ids, table[DEVICE_INFO] = device_info;
    if (found) *found = has("intel") ? intels_platform() : &platform;
    if (count) *count = !has("empty");
    return has("empty") ? -1001 : 0;
}

static int set_dispatch(void *self, void *data) { return platform.loaders_table = device.loaders_table = data, 0; }
static void *function_of(void *self, const char *function)
{
    if (!strcmp(function, "clGetPlatformInfo")) return platform_info;
    return !strcmp(function, "clGetDeviceIDs") ? device_ids : !strcmp(function, "clGetDeviceInfo") ? (void *)device_info : NULL;
}

__declspec(dllexport) void *clGetExtensionFunctionAddress(const char *function)
{
    if (has("icd2") && !strcmp(function, "clIcdSetPlatformDispatchDataKHR")) return set_dispatch;
    if (has("icd2") && !strcmp(function, "clIcdGetFunctionAddressForPlatformKHR")) return function_of;
    return strcmp(function, "clIcdGetPlatformIDsKHR") ? NULL : platform_ids;
}
