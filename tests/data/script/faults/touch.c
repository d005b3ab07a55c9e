/* gcc -O1 -static -nostdlib -Wl,-z,noseparate-code touch.c -o /opt/demo/faults/touch
 * perf record -e page-faults:u -c 1 -d -W --sample-cpu -o perf.data /opt/demo/faults/touch */
volatile char pages[4 << 12] = {1};

void _start(void) {
    for (int at = 8; at < sizeof pages; at += 1 << 12) pages[at] = 2;
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
