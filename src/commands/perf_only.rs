//! What perf has and jittui has not. A refusal names the perf command to run.

use std::path::Path;

use clap::error::{ContextKind, ErrorKind};

const COMMANDS: &str = "bench buildid-cache buildid-list c2c config daemon data evlist ftrace inject iostat \
    kallsyms kmem kvm kwork list lock mem probe sched stat test timechart trace";

/// Of `perf report`, `annotate`, `script`, `diff` and `top`.
const FLAGS: &str = "-D --dump-raw-trace --objdump --addr2line --itrace -b --branch-stack --branch-history \
    --total-cycles --mem-mode --data-type --code-with-type --stats --tasks --mmaps -p --parent -x \
    --exclude-other --ignore-callees -w --column-widths -m --modules --ignore-vmlinux --demangle-kernel \
    --pretty --raw-trace --samples --show-cpu-utilization --show-ref-call-graph --socket-filter --stitch-lbr \
    --switch-on --switch-off --time-quantum --group-sort-idx --skip-empty --disable-order --parallelism --gtk";

const SORT_KEYS: &str = "parent socket weight local_weight transaction trace symbol_size dso_size cgroup \
    cgroup_id time parallelism type typeoff symoff addr dso_from dso_to symbol_from symbol_to mispredict cycles \
    symbol_daddr dso_daddr mem tlb snoop locked overhead_sys overhead_us";

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|own| own == word)
}

/// The refusal of `jittui WORD`, if WORD is a command of perf and no file.
pub fn command(word: &str) -> Option<String> {
    (has(COMMANDS, word)
        && !Path::new(word).is_file()
        && !super::input::is_recording(Path::new(word)))
    .then(|| format!("jittui has no `{word}`; run `perf {word}`"))
}

/// The refusal to give in place of `error`, if that is about a flag or a sort key of perf's `command`.
pub fn flag(error: &clap::Error, command: &str) -> Option<String> {
    let context = |kind| error.get(kind).map(ToString::to_string);
    let argument = context(ContextKind::InvalidArg)?;
    let flag = argument.split([' ', '=']).next()?;
    let words = match (error.kind(), context(ContextKind::InvalidValue)) {
        (ErrorKind::UnknownArgument, _) if has(FLAGS, flag) => flag.to_owned(),
        (ErrorKind::InvalidValue, Some(key))
            if has("--sort --fields", flag) && has(SORT_KEYS, &key) =>
        {
            format!("{flag} {key}")
        }
        _ => return None,
    };
    let command = if has("annotate script diff top", command) { command } else { "report" };
    Some(format!("jittui has no {words}; run `perf {command} {words}`"))
}
