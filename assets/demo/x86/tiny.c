/* A JIT for a tiny language, which `jittui demo` is a recording of. It interprets the program, then
 * compiles it with the variables on the stack, and then again with the variables in registers.
 *
 *   cc -O2 -g -fno-omit-frame-pointer -no-pie tiny.c -o tiny
 *   perf record -k 1 -g -e cpu-clock:u -F 1000 ./tiny primes.tiny
 */
#define _GNU_SOURCE
#include <ctype.h>
#include "jitdump.h"

/* A binary operator's kind is its character. */
enum { NUMBER, VARIABLE, LOAD, CALL, ASSIGN, STORE, IF, WHILE, RETURN };
enum { MEMORY = 60000, MAX_VARIABLES = 5 };

typedef struct Node { int kind, line, value; struct Node *left, *right, *next; } Node;
typedef struct { char name[32], variables[MAX_VARIABLES][32]; int count, line; Node *body; uint8_t *code; } Function;

static uint32_t memory[MEMORY];
static Function functions[16], *current;
static int function_count;

__attribute__((noreturn, noinline)) static void abort_out_of_bounds(void) { fputs("out of bounds\n", stderr); abort(); }

/* The parser. It trusts its input. */

static char *source, *path, token[32];
static int line = 1;

static void advance(void) {
    while (isspace(*source)) line += *source++ == '\n';
    int length = isalnum(*source) ? strspn(source, "abcdefghijklmnopqrstuvwxyz0123456789") : *source != 0;
    snprintf(token, sizeof token, "%.*s", length, source);
    source += length;
}
static int accept(const char *word) { return strcmp(token, word) ? 0 : (advance(), 1); }

static Node *node(int kind, int value) {
    Node *made = malloc(sizeof *made);
    *made = (Node){ kind, line, value };
    return made;
}

static int variable(void) {
    int at = 0;
    while (at < current->count && strcmp(current->variables[at], token)) at++;
    if (at == current->count) strcpy(current->variables[current->count++], token);
    advance();
    return at;
}

static Node *expression(int level);
static Node *bracketed(Node *outer) { advance(); advance(); outer->left = expression(0); advance(); return outer; }

static Node *operand(void) {
    if (!strcmp(token, "memory")) return bracketed(node(LOAD, 0));
    for (int at = 0; at < function_count; at++)
        if (!strcmp(token, functions[at].name)) return bracketed(node(CALL, at));
    Node *made = node(isdigit(*token) ? NUMBER : VARIABLE, atoi(token));
    if (made->kind == NUMBER) advance(); else made->value = variable();
    return made;
}

static Node *expression(int level) {
    static const char *operators[] = { "<", "+-", "*%" };
    if (level == 3) return operand();
    Node *left = expression(level + 1);
    while (*token && strchr(operators[level], *token)) {
        Node *made = node(*token, 0);
        advance();
        made->left = left;
        made->right = expression(level + 1);
        left = made;
    }
    return left;
}

static Node *block(void) {
    Node *first = 0, **last = &first;
    for (accept("{"); !accept("}"); last = &(*last)->next) {
        Node *made = *last = node(RETURN, 0);
        if (accept("return")) {
            made->left = expression(0);
        } else if (!strcmp(token, "if") || !strcmp(token, "while")) {
            made->kind = *token == 'i' ? IF : WHILE;
            advance();
            made->left = expression(0);
            made->right = block();
        } else {
            *made = *operand();
            made->kind = made->kind == LOAD ? STORE : ASSIGN;
            accept("=");
            made->right = expression(0);
        }
    }
    return first;
}

static void parse(void) {
    for (advance(); accept("fn");) {
        current = &functions[function_count++];
        current->line = line;
        strcpy(current->name, token);
        advance(); accept("("); variable(); accept(")");
        current->body = block();
    }
}

/* The interpreter. */

static uint32_t interpret(Function *function, uint32_t argument);

static uint32_t *element(uint32_t index) {
    if (index >= MEMORY) abort_out_of_bounds();
    return &memory[index];
}

static uint32_t evaluate(Node *it, uint32_t *variables) {
    if (it->kind == NUMBER) return it->value;
    if (it->kind == VARIABLE) return variables[it->value];
    uint32_t left = evaluate(it->left, variables);
    if (it->kind == LOAD) return *element(left);
    if (it->kind == CALL) return interpret(&functions[it->value], left);
    uint32_t right = evaluate(it->right, variables);
    switch (it->kind) {
    case '+': return left + right;
    case '-': return left - right;
    case '*': return left * right;
    case '%': return left % right;
    default: return left < right;
    }
}

/* Returns whether the function has returned, and then leaves its result in the first variable. */
static int execute(Node *it, uint32_t *variables) {
    for (; it; it = it->next) {
        switch (it->kind) {
        case ASSIGN: variables[it->value] = evaluate(it->right, variables); break;
        case STORE: *element(evaluate(it->left, variables)) = evaluate(it->right, variables); break;
        case RETURN: variables[0] = evaluate(it->left, variables); return 1;
        default:
            while (evaluate(it->left, variables)) {
                if (execute(it->right, variables)) return 1;
                if (it->kind == IF) break;
            }
        }
    }
    return 0;
}

static uint32_t interpret(Function *function, uint32_t argument) {
    uint32_t variables[MAX_VARIABLES] = { argument };
    execute(function->body, variables);
    return variables[0];
}

/* The compiler. An expression leaves its value in eax. */

enum { EAX, ECX, EDI = 7 };
static const int homes[MAX_VARIABLES] = { 3, 12, 13, 14, 15 };
static uint8_t *here, *guards[16];
static struct jd_line lines[64];
static int uses_registers, guard_count, line_count;

#define EMIT(bytes) (memcpy(here, bytes, sizeof bytes - 1), here += sizeof bytes - 1)
static uint8_t *emit32(uint32_t value) { memcpy(here, &value, 4); return here += 4; }
static void patch(uint8_t *end, void *target) { int32_t distance = (uint8_t *)target - end; memcpy(end - 4, &distance, 4); }
static void mark(int number) { lines[line_count++] = (struct jd_line){ here - current->code, number, path }; }

/* An instruction whose operands are `reg` and the variable's place on the stack. */
static void with_slot(int opcode, int reg, int variable) {
    *here++ = opcode; *here++ = 0x45 | (reg & 7) << 3; *here++ = -8 * (variable + 1);
}
static void with_variable(int opcode, int reg, int variable) {
    if (!uses_registers) return with_slot(opcode, reg, variable);
    if (homes[variable] > 7) *here++ = 0x41;
    *here++ = opcode; *here++ = 0xc0 | reg << 3 | (homes[variable] & 7);
}
static void move_saved_registers(int opcode) {
    for (int at = 0; uses_registers && at < current->count; at++) {
        *here++ = homes[at] > 7 ? 0x4c : 0x48;
        with_slot(opcode, homes[at], at);
    }
}
static void check_bounds(void) { EMIT("\x3d"); emit32(MEMORY); EMIT("\x0f\x83"); guards[guard_count++] = emit32(0); }

static void compile_expression(Node *it);
static void load(Node *it, int reg) {
    if (it->kind == NUMBER) { *here++ = 0xb8 + reg; emit32(it->value); } else with_variable(0x8b, reg, it->value);
}
/* Leaves the left operand in eax, and the right one in ecx. */
static void compile_operands(Node *it) {
    compile_expression(it->left);
    if (it->right->kind <= VARIABLE) return load(it->right, ECX);
    EMIT("\x50");
    compile_expression(it->right);
    EMIT("\x89\xc1\x58");
}

static void compile_expression(Node *it) {
    if (it->kind <= VARIABLE) return load(it, EAX);
    if (it->right) compile_operands(it); else compile_expression(it->left);
    switch (it->kind) {
    case LOAD: check_bounds(); EMIT("\x8b\x04\x85"); emit32((uintptr_t)memory); break;
    case CALL: EMIT("\x89\xc7\xe8"); patch(emit32(0), functions[it->value].code); break;
    case '+': EMIT("\x01\xc8"); break;
    case '-': EMIT("\x29\xc8"); break;
    case '*': EMIT("\x0f\xaf\xc1"); break;
    case '%': EMIT("\x31\xd2\xf7\xf1\x89\xd0"); break;
    default: EMIT("\x39\xc8");
    }
}

static void compile_block(Node *it) {
    for (; it; it = it->next) {
        uint8_t *start = here;
        mark(it->line);
        if (it->kind == ASSIGN) {
            compile_expression(it->right);
            with_variable(0x89, EAX, it->value);
        } else if (it->kind == STORE) {
            compile_operands(it);
            check_bounds(); EMIT("\x89\x0c\x85"); emit32((uintptr_t)memory);
        } else if (it->kind == RETURN) {
            compile_expression(it->left);
            move_saved_registers(0x8b);
            EMIT("\xc9\xc3");
        } else {
            compile_expression(it->left);
            EMIT("\x0f\x83");
            uint8_t *skip = emit32(0);
            compile_block(it->right);
            if (it->kind == WHILE) { mark(it->line); EMIT("\xe9"); patch(emit32(0), start); }
            patch(skip, here);
        }
    }
}

static void compile(Function *function) {
    current = function;
    current->code = here = (uint8_t *)((uintptr_t)here + 63 & -64);
    guard_count = line_count = 0;
    mark(current->line);
    EMIT("\x55\x48\x89\xe5\x48\x83\xec\x30");
    move_saved_registers(0x89);
    with_variable(0x89, EDI, 0);
    compile_block(current->body);
    if (guard_count) {
        mark(current->line);
        while (guard_count) patch(guards[--guard_count], here);
        EMIT("\xe8"); patch(emit32(0), abort_out_of_bounds); EMIT("\x0f\x0b");
    }
    jd_load(current->name, current->code, here - current->code, lines, line_count);
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(path = realpath(argv[1], 0), "r") : 0;
    if (!file || !fread(source = calloc(1, 1 << 16), 1, (1 << 16) - 1, file)) return fputs("usage: tiny PROGRAM\n", stderr), 2;
    parse();
    jd_open();
    here = mmap(0, 1 << 16, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    Function *last = &functions[function_count - 1];
    const int rounds[] = { 50, 500, 2000 };
    for (int tier = 0; tier < 3; tier++) {
        uses_registers = tier == 2;
        for (int at = 0; tier && at < function_count; at++) compile(&functions[at]);
        uint32_t result = 0;
        for (int round = 0; round < rounds[tier]; round++)
            result = tier ? ((uint32_t (*)(uint32_t))last->code)(MEMORY) : interpret(last, MEMORY);
        printf("tier %d: %u\n", tier, result);
    }
    jd_close();
}
