//! The name that perf gives an event when the recording has none for it.

use linux_perf_data::linux_perf_event_reader::{AttrFlags, constants::*};

use super::Attr;

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];

const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];

const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

pub fn default_name(attr: &Attr) -> String {
    // On a hybrid CPU the upper half of a generic event's config names the kind of core.
    let index = attr.config as u32 as usize;
    let base = match attr.kind {
        PERF_TYPE_HARDWARE => HARDWARE.get(index).unwrap_or(&"unknown-hardware").to_string(),
        PERF_TYPE_SOFTWARE => SOFTWARE.get(index).unwrap_or(&"unknown-software").to_string(),
        PERF_TYPE_HW_CACHE => cache_name(index).unwrap_or("invalid-cache".into()),
        PERF_TYPE_RAW => format!("raw {:#x}", attr.config),
        PERF_TYPE_BREAKPOINT => breakpoint_name(attr),
        PERF_TYPE_TRACEPOINT => return "unknown tracepoint".into(),
        other => return format!("unknown attr type: {other}"),
    };
    match modifiers(attr).as_str() {
        "" => base,
        modifiers => format!("{base}:{modifiers}"),
    }
}

fn cache_name(config: usize) -> Option<String> {
    let [cache, operation, result] = [0, 8, 16].map(|shift| config >> shift & 0xff);
    Some(format!("{}-{}", CACHES.get(cache)?, CACHE_OPERATIONS.get(operation)?.get(result)?))
}

fn breakpoint_name(attr: &Attr) -> String {
    let wanted = |&(bit, _): &(usize, char)| attr.breakpoint_type >> bit & 1 != 0;
    let access: String = "rwx".char_indices().filter(wanted).map(|(_, letter)| letter).collect();
    format!("mem:{:#x}:{access}", attr.config1)
}

/// Returns the modifiers that would ask for this attr. Like perf, it leaves out `H` and `G` where
/// they are the default.
fn modifiers(attr: &Attr) -> String {
    let counted = |levels: &[(AttrFlags, char)]| -> String {
        let counts = |level: &&(AttrFlags, char)| !attr.flags.contains(level.0);
        levels.iter().filter(counts).map(|level| level.1).collect()
    };
    let mut letters = counted(&[
        (AttrFlags::EXCLUDE_KERNEL, 'k'),
        (AttrFlags::EXCLUDE_USER, 'u'),
        (AttrFlags::EXCLUDE_HV, 'h'),
    ]);
    if letters == "kuh" {
        letters.clear();
    }
    letters += &"p".repeat(attr.precise_ip.into());
    let machines = counted(&[(AttrFlags::EXCLUDE_HOST, 'H'), (AttrFlags::EXCLUDE_GUEST, 'G')]);
    let default = if letters.is_empty() { "H" } else { "HG" };
    if machines != default {
        letters += &machines;
    }
    letters
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Endian;
    use crate::perf::cursor::Cursor;

    fn name(kind: u32, config: u64, flags: u64) -> String {
        let words = [kind.into(), config, 0, 0, 0, flags, 0, 0].map(u64::to_le_bytes);
        default_name(&Attr::parse(Cursor::new(words.as_flattened(), Endian::Little)).unwrap())
    }

    #[test]
    fn names_events_as_perf_does() {
        let host = AttrFlags::EXCLUDE_GUEST.bits();
        let user = (AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV).bits();
        assert_eq!(name(0, 0, host), "cycles");
        assert_eq!(name(0, 0, 0), "cycles:HG");
        assert_eq!(name(0, 4 << 32 | 1, host | user), "instructions:uH");
        assert_eq!(name(1, 0, 3 << 15), "cpu-clock:ppp");
        assert_eq!(name(1, 99, host), "unknown-software");
        assert_eq!(name(3, 0x1_0102, host), "LLC-store-misses");
        assert_eq!(name(4, 0xc4, user), "raw 0xc4:u");
        assert_eq!(name(17, 0, 0), "unknown attr type: 17");
    }
}
