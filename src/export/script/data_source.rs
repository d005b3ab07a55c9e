//! Formats the kernel's `perf_mem_data_src` as `perf script` does.

/// The names of the bits of `bits` that are set, from the lowest on. An empty name is not shown.
fn named(bits: u64, names: &[&str]) -> Vec<String> {
    let set = (0..).zip(names).filter(|&(bit, name)| bits >> bit & 1 == 1 && !name.is_empty());
    set.map(|(_, &name)| name.into()).collect()
}

fn either(names: &[String]) -> String {
    if names.is_empty() { "N/A".into() } else { names.join(" or ") }
}

/// Bits 1 and 2 of a level say whether it was hit or missed.
fn outcome(bits: u64) -> String {
    named(bits, &["", " hit", " miss"]).concat()
}

pub fn describe(source: u64) -> String {
    const LEVELS: [&str; 14] = [
        "N/A",
        "",
        "",
        "L1",
        "LFB/MAB",
        "L2",
        "L3",
        "Local RAM",
        "Remote RAM (1 hop)",
        "Remote RAM (2 hops)",
        "Remote Cache (1 hop)",
        "Remote Cache (2 hops)",
        "I/O",
        "Uncached",
    ];
    const NUMBERED: [&str; 11] = [
        "L2 MHB",
        "Memory-side Cache",
        "L0",
        "Uncached",
        "CXL",
        "I/O",
        "Any cache",
        "LFB/MAB",
        "RAM",
        "PMEM",
        "N/A",
    ];
    const HOPS: [&str; 5] =
        ["", "core, same node ", "node, same socket ", "socket, same board ", "board "];
    let field = |shift: u32, width: u32| source >> shift & ((1 << width) - 1);
    let first = |bits, names| named(bits, names).into_iter().next().unwrap_or("N/A".into());
    let operation = first(field(0, 5), &["N/A", "LOAD", "STORE", "PFETCH", "EXEC"]);
    // If the level has a hop count, the older level bits are ignored.
    let hops = HOPS.get(field(43, 3) as usize).copied().unwrap_or_default();
    let mut levels = named(if hops.is_empty() { field(5, 14) } else { 0 }, &LEVELS);
    levels.extend(match field(33, 4) as usize {
        0 => None,
        number @ 5.. => Some(NUMBERED[number - 5].into()),
        number => Some(format!("L{number}")),
    });
    let remote = if field(37, 1) == 1 { "Remote " } else { "" };
    let level = format!("{remote}{hops}{}{}", either(&levels), outcome(field(5, 14)));
    let snoops = ["N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"];
    let snoop = either(&named(field(19, 5) | field(38, 2) << 5, &snoops));
    let tlb = either(&named(field(26, 7), &["N/A", "", "", "L1", "L2", "Walker", "Fault"]));
    let tlb = tlb + &outcome(field(26, 7));
    let lock = first(field(24, 2) | 4, &["N/A", "Yes", "No"]);
    let block = match field(40, 3) {
        bits @ (2 | 4 | 6) => named(bits, &["", " Data", " Addr"]).concat(),
        _ => " N/A".into(),
    };
    format!("|OP {operation}|LVL {level}|SNP {snoop}|TLB {tlb}|LCK {lock}|BLK {block}")
}

#[cfg(test)]
mod tests {
    /// The expected text is what perf 6.1 prints.
    #[test]
    fn sources_have_perfs_words() {
        for (source, words) in [
            (0x1e05080021, "N/A|LVL N/A or N/A|SNP N/A|TLB N/A|LCK N/A"),
            (0x1026a100142, "LOAD|LVL L1 or L1 hit|SNP None|TLB L1 or L2 hit|LCK Yes"),
            (0x10650100842, "LOAD|LVL L3 or L3 hit|SNP None|TLB L2 miss|LCK No"),
            (0x11868100242, "LOAD|LVL LFB/MAB or LFB/MAB hit|SNP None|TLB L1 or L2 hit|LCK No"),
        ] {
            assert_eq!(super::describe(source), format!("|OP {words}|BLK  N/A"));
        }
    }

    #[test]
    fn the_levels_that_came_after_perf_6_1_have_the_names_of_later_perfs() {
        for (number, name) in [(5, "L2 MHB"), (6, "Memory-side Cache"), (7, "L0"), (8, "Uncached")]
        {
            assert!(super::describe(number << 33 | 0x42).contains(&format!("|LVL {name} hit|")));
        }
    }
}
