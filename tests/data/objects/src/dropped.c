/* The linker drops `unused`, whose lines then cover the addresses of all that it keeps. */
__attribute__((visibility("hidden"))) void unused(void) {
    __asm__(".fill 4000, 1, 0x90");
}
int kept(int x) {
    return x * 3;
}
