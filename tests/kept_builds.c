/* Part of faulty_icd.c. Keeps the backend's binaries in the folder `kept_builds`, for all tests of a run.
 * Intel's runtime has no cache, and a third of a test's time went into building the same few sources.
 * A program that was found there has a twin, made from the binary, which stands in for it at the backend. */

enum { PROGRAM_CONTEXT = 0x1161, PROGRAM_SOURCE = 0x1164, BINARY_SIZES, BINARIES, BUILD_LOG = 0x1183 };
enum { MOST_TWINS = 1024, MOST_TEXT = 1 << 16, MOST_BINARY = 1 << 22 };

static struct { void *program, *twin; } twins[MOST_TWINS];
static int twin_count;

static void *built(void *program)
{
    for (int i = 0; i < twin_count && i < MOST_TWINS; i++)
        if (twins[i].program == program) return twins[i].twin;
    return program;
}

/* A new program may get the address of a released one. */
static void *without_twin(void *program)
{
    for (int i = 0; i < twin_count && i < MOST_TWINS; i++)
        if (twins[i].program == program) twins[i].program = NULL;
    return program;
}

static uint64_t hashed(uint64_t hash, const char *words)
{
    do hash = (hash ^ (unsigned char)*words) * 0x100000001B3; while (*words++);
    return hash;
}

static int load_twin(void *program, const char *path, const char *options)
{
    FILE *file = twin_count < MOST_TWINS / 2 ? fopen(path, "r") : NULL;
    if (!file) return 0;
    void *binary = malloc(MOST_BINARY), *context;
    size_t size = fread(binary, 1, MOST_BINARY, file);
    fclose(file);
    REAL(int, PROGRAM_INFO)(program, PROGRAM_CONTEXT, sizeof context, &context, NULL);
    void *twin = REAL(void *, FROM_BINARY)(context, 1, &real_device, &size, &binary, NULL, NULL);
    free(binary);
    if (!twin || REAL(int, BUILD)(twin, 1, &real_device, options, NULL, NULL)) abort();
    int place = __sync_fetch_and_add(&twin_count, 1);
    twins[place].twin = twin, twins[place].program = program;
    return 1;
}

static void keep(void *program, const char *path)
{
    char log[MOST_TEXT], unfinished[4300];
    size_t size;
    if (REAL(int, BUILD_INFO)(program, real_device, BUILD_LOG, sizeof log, log, NULL) || strstr(log, "warning")) return;
    if (REAL(int, PROGRAM_INFO)(program, BINARY_SIZES, sizeof size, &size, NULL) || size >= MOST_BINARY) return;
    void *binary = malloc(size);
    snprintf(unfinished, sizeof unfinished, "%s.%d", path, gettid());
    FILE *file = REAL(int, PROGRAM_INFO)(program, BINARIES, sizeof binary, &binary, NULL) ? NULL : fopen(unfinished, "w");
    if (file && (fwrite(binary, 1, size, file) == size) & !fclose(file)) rename(unfinished, path);
    free(binary);
}

static int build_or_load(void *program, const char *options)
{
    char source[MOST_TEXT] = "", path[4200];
    int may_keep = has("kept_builds") && !REAL(int, PROGRAM_INFO)(program, PROGRAM_SOURCE, sizeof source, source, NULL);
    may_keep = may_keep && *source && !strstr(source, "include");
    uint64_t key = hashed(hashed(0xCBF29CE484222325, source), options ?: "");
    snprintf(path, sizeof path, "%s/%lx", text("kept_builds", ""), (unsigned long)key);
    if (load_twin(without_twin(program), may_keep ? path : "", options)) return 0;
    int status = REAL(int, BUILD)(program, 1, &real_device, options, NULL, NULL);
    if (!status && may_keep) keep(program, path);
    return status;
}

static int program_info(void *program, uint code, size_t room, void *value, size_t *size_ret)
{
    return REAL(int, PROGRAM_INFO)(code > PROGRAM_SOURCE ? built(program) : program, code, room, value, size_ret);
}
