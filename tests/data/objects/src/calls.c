/* Calls through the PLT: to other files, to a function whose address is taken too, and to an IFUNC. */
int one(void), two(void), three(void);
static int plain(void) { return 7; }
static void *pick(void) { return plain; }
__attribute__((visibility("hidden"), ifunc("pick"))) int picked(void);
void *address_of_two(void) { return two; }
int calls(void) { return one() + two() + three() + picked(); }
