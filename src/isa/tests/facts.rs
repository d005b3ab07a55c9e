//! The facts of instructions. Each line of a file in `facts/` has bytes, their assembly, and the
//! facts of the last instruction.

use super::*;

const FACTS: [(Kind, &str); 7] = [
    (X86_64, include_str!("facts/x86_64.txt")),
    (AARCH64, include_str!("facts/aarch64.txt")),
    (ARM, include_str!("facts/arm.txt")),
    (THUMB, include_str!("facts/thumb.txt")),
    (PPC64, include_str!("facts/ppc64.txt")),
    (RISCV, include_str!("facts/riscv64.txt")),
    (S390X, include_str!("facts/s390x.txt")),
];

fn describe(row: &Instruction) -> String {
    let facts = &row.facts;
    let flags = [
        (facts.loads, "load"),
        (facts.stores, "store"),
        (row.on_stack, "stack"),
        (facts.atomic, "atomic"),
    ];
    let mut words = Vec::new();
    words.extend((facts.operation != Operation::Other).then(|| format!("{:?}", facts.operation)));
    words.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned()));
    words.extend((facts.vector_bits > 0).then(|| facts.vector_bits.to_string()));
    words.extend(facts.constant.map(|constant| constant.to_string()));
    if words.is_empty() { "-".into() } else { words.join(" ") }
}

#[test]
fn each_instruction_has_its_facts() {
    let mut wrong = Vec::new();
    for (kind, lines) in FACTS {
        for line in lines.lines() {
            let [hex, _, expected] = line.split(" | ").collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let last =
                Case { executed: vec![Offset(0)], ..Case::new(kind, hex) }.rows().pop().unwrap();
            if describe(&last) != expected || last.flow == Flow::Data {
                wrong.push(format!("{line}, but {} has {}", last.text.as_str(), describe(&last)));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_opcode_ignores_operands() {
    // add %ecx,%eax; add $1,%rdx; sub %ecx,%eax
    let rows = Case::new(X86_64, "01c8 4883c201 29c8").rows();
    assert_eq!(rows[0].opcode(), rows[1].opcode());
    assert_ne!(rows[0].opcode(), rows[2].opcode());
}

#[test]
fn rows_that_are_alike_share_their_parts() {
    let rows = Case::new(X86_64, "50 51 50").rows();
    assert!(std::ptr::eq(&*rows[0].text, &*rows[2].text));
    assert!(std::ptr::eq(&*rows[0].facts, &*rows[2].facts));
}

/// Parsing the text gives the same facts as decoding, except for those that need values to be
/// tracked.
#[test]
fn text_gives_the_facts_that_bytes_do() {
    let mut wrong = Vec::new();
    for (kind, lines) in FACTS.into_iter().filter(|(kind, _)| kind.0 != ARM.0) {
        let single = lines.lines().filter(|line| !line.contains(';'));
        for (line, syntax) in single.flat_map(|line| [(line, Syntax::Att), (line, Syntax::Intel)]) {
            let case = Case::new(kind, line.split_once(' ').unwrap().0);
            let row = Case { executed: vec![Offset(0)], syntax, ..case }.rows().remove(0);
            let read = notation::TextParser::new(kind.0, Address(0)).read(
                row.text.as_str(),
                Offset(0),
                row.size,
            );
            // Only the encoding shows the special meaning of these, and the parser does not know
            // MMX.
            let is_beyond = ["psy ", "ori r2", "%mm"].iter().any(|part| line.contains(part));
            if (describe(&read), read.flow) != (describe(&row), row.flow) && !is_beyond {
                wrong.push(format!("{} has {}", row.text.as_str(), describe(&read)));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn text_sets_up_a_frame_pointer() {
    let mut reader = notation::TextParser::new(X86_64.0, Address(0));
    let lines = [
        "mov (%rbp),%rax",
        "mov %rsp,%rbp",
        "pop %rbp",
        "mov (%rbp),%rax",
        "mov %rsi,%rbp",
        "mov (%rbp),%rax",
    ];
    let on_stack = lines.map(|line| reader.read(line, Offset(0), 1).on_stack);
    assert_eq!(on_stack, [false, false, true, true, false, false]);
}
