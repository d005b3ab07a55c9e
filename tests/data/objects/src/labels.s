# Symbols as people write them in assembly. Every piece is 16 bytes of nops.
        .macro piece
        .fill 16, 1, 0x90
        .endm
        .text
        .globl sized, inner_label, unsized, __alias, alias, alias_longer, outer, second_entry
        .weak weak_alias_longest
        .type sized, @function
sized:  piece
local_label: piece
inner_label: piece
        .size sized, . - sized
        piece
unsized: piece
unsized.loop: piece
        .irp name, __alias, alias, alias_longer, weak_alias_longest, local_alias_longest
        .type \name, @function
        .size \name, 16
\name:
        .endr
        piece
        .type outer, @function
        .type second_entry, @function
outer:  piece
second_entry: piece
        .size second_entry, . - second_entry
        piece
        .size outer, . - outer
        .type table, @object
table:  piece
        .size table, . - table
last:   piece
