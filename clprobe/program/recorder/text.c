/* Texts and hashes. */
#include "recorder.h"

/* Compilers call these two of their own accord. `volatile` keeps them from turning each into a call of itself. */
void *memset(void *target, int byte, word size)
{
    volatile char *to = target;
    for (word i = 0; i < size; i++) to[i] = (char)byte;
    return target;
}

void *memcpy(void *target, const void *source, word size)
{
    volatile char *to = target;
    const char *from = source;
    for (word i = 0; i < size; i++) to[i] = from[i];
    return target;
}

word length(const char *text)
{
    word size = 0;
    while (text && text[size]) size++;
    return size;
}

int starts_with(const char *text, const char *start)
{
    for (word i = 0; start && start[i]; i++)
        if (!text || text[i] != start[i]) return 0;
    return 1;
}

int equal(const char *one, const char *other) { return starts_with(one, other) && length(one) == length(other); }

const char *file_name(const char *path)
{
    word start = length(path);
    while (start && path[start - 1] != '/') start--;
    return path + start;
}

/* A text that is too long is cut. */
void copy_text(char *into, word room, const char *text)
{
    word size = length(text) < room ? length(text) : room - 1;
    memcpy(into, text, size);
    into[size] = 0;
}

/* These two give the new end. */
char *append_text(char *end, const char *text)
{
    copy_text(end, -1UL, text);
    return end + length(text);
}

char *append_number(char *end, word number)
{
    if (number >= 10) end = append_number(end, number / 10);
    char digit[] = {(char)('0' + number % 10), 0};
    return append_text(end, digit);
}

/* It also moves past the digits. */
word read_number(const char **text)
{
    word number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) number = 10 * number + (word)(**text - '0');
    return number;
}

word mix(word hash, word number) { return ((hash << 5 | hash >> 59) ^ number) * 0x9E3779B97F4A7C15; }

word mix_text(word hash, const char *text)
{
    for (word i = 0; text && text[i]; i++) hash = mix(hash, (unsigned char)text[i]);
    return mix(hash, 1);
}
