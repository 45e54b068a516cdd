/* An input that gives 2,000 numbered lines on each call, and says when it is paused and resumed. */
#include <stdio.h>
#include <stdlib.h>

struct definition { int kind, proxy, flags; const char *name, *description; };

int FLBPluginRegister(struct definition *d) {
    *d = (struct definition){1, 11, 0, "source", ""};
    return 0;
}

int FLBPluginInit(void *plugin) { return 1; }

int FLBPluginInputCallback(char **data, size_t *size) {
    static int next;
    *data = malloc(2000 * 32);
    for (int i = 0; i < 2000; i++)
        *size += sprintf(*data + *size, "\x92\x01\x81\xa3log\xabseq=%06d;", next++);
    return 1;
}

void FLBPluginInputPause(void) { fputs("source: paused\n", stderr); }

void FLBPluginInputResume(void) { fputs("source: resumed\n", stderr); }
