// Loads the collector that its argument names, and reports to it a method, a method inlined into
// that, an update, and a second region.
#include <dlfcn.h>
#include <string.h>

struct line { unsigned end, line; };
struct region { char *name; void *address; unsigned size, line_count; struct line *lines; };
struct load { unsigned id; struct region region; unsigned class_id; char *class_file, *source_file; };
struct inlined { unsigned id, parent; struct region region; char *class_file, *source_file; };

int main(int count, char **arguments) {
    int (*notify)(int, void *) = dlsym(dlopen(arguments[1], RTLD_LAZY), "NotifyEvent");
    unsigned char code[16] = {0xff, 0xcf, 0x75, 0xfc, 0xc3, [8] = 0xc3};
    int done = notify(13, &(struct load){1000, {"outer", code, 5, 1, &(struct line){5, 10}}, 0, 0, "outer.dsl"});
    done += notify(16, &(struct inlined){1001, 1000, {"inner", code + 2, 2, 1, &(struct line){2, 20}}, 0, "inner.dsl"});

    // An update need set no more than these.
    struct load update;
    memset(&update, 0x5a, sizeof update);
    code[1] = 0xc7;
    update.id = 1000, update.region.address = code + 1, update.region.size = 1;
    done += notify(15, &update);
    done += notify(13, &(struct load){1000, {0, code + 8, 1}});
    return done != 4;
}
