/* Entries and texts in the record. */
#include "recorder.h"

enum { MOST_TRIES = 256 }; /* so that a full table does not slow the program */

Record *record;

word tick(void) { return ADD(record->time, 1); }

Entry *find_entry(void *table, word places, word entry_size, word key, int *is_new)
{
    key = mix(key, 0) | 1;
    for (word tries = 0; tries < MOST_TRIES; tries++) {
        Entry *entry = (Entry *)((char *)table + ((key >> 32) + tries) % places * entry_size);
        *is_new = !entry->key && CLAIM(entry->key, 0, key);
        if (*is_new || __atomic_load_n(&entry->key, __ATOMIC_RELAXED) == key) {
            ADD(entry->count, 1);
            return entry;
        }
    }
    ADD(record->lost, 1);
    return 0;
}

void publish(Entry *entry) { __atomic_store_n(&entry->is_ready, 1, __ATOMIC_RELEASE); }

Span keep_text(const char *text)
{
    word size = length(text);
    word end = record->text_used + size <= sizeof record->text ? ADD(record->text_used, size) : -1UL;
    if (end > sizeof record->text) {
        ADD(record->lost, 1);
        return (Span){0, 0};
    }
    char *place = record->text + end - size;
    memcpy(place, text, size);
    return (Span){(uint)(place - (char *)record), (uint)size};
}

/* The last quarter is for names, and for the sources and logs of builds that fail. */
int has_room_for_source(word size) { return record->text_used + size <= sizeof record->text / 4 * 3; }
