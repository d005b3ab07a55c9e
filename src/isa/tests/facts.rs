//! What instructions do. A line of `facts/` has bytes, their source, and the last one's facts.

use super::*;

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
    for (kind, lines) in [
        (X86_64, include_str!("facts/x86_64.txt")),
        (AARCH64, include_str!("facts/aarch64.txt")),
        (ARM, include_str!("facts/arm.txt")),
        (THUMB, include_str!("facts/thumb.txt")),
        (PPC64, include_str!("facts/ppc64.txt")),
    ] {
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

#[test]
fn one_instruction_can_be_read_alone() {
    let mut reader = InstructionReader::new(X86_64.0).unwrap();
    let mut read = |hex| reader.read(Address(0x1000), &bytes(hex));
    assert_eq!(read("7410 90").unwrap().target, Some(Address(0x1012)));
    let pool = Reference::Memory { address: Address(0x1018), size: 8 };
    assert_eq!(read("f20f1005 10000000").unwrap().reference, Some(pool));
    assert_eq!((read("f20f10"), read("0000")), (None, None));
}
