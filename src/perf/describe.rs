//! The header as labels and values for people, as `perf report --header-only` has them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use linux_perf_data::Feature;
use linux_perf_data::linux_perf_event_reader::AttrFlags;

use super::Metadata;
use super::cursor::Cursor;
use super::events::{Event, Events};
use super::features::Features;
use crate::model::{EventId, Time};

/// The names of the bits of an attr's fields, from the lowest up. `-` marks a bit without a name.
const SAMPLE_FIELDS: &str = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW \
    BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR \
    AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT";
const READ_FIELDS: &str = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
const BRANCH_KINDS: &str = "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX \
    COND CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
const FLAGS: &str = "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv \
    exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_ip - mmap_data \
    sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 \
    comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output \
    cgroup text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain defer_output";

#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn add(&mut self, label: impl Into<String>, value: Option<impl ToString>) {
        let value = value.map(|value| value.to_string()).filter(|value| !value.is_empty());
        self.0.extend(value.map(|value| (label.into(), value)));
    }
}

pub fn describe(metadata: &Metadata) -> Vec<(String, String)> {
    let features = &metadata.features;
    let events = &metadata.events;
    let mut fields = Fields::default();
    fields.add("captured on", local_time(metadata.modified, "%a %b %e %H:%M:%S %Y"));
    fields.add("data offset", metadata.data.as_ref().map(|data| data.start));
    fields.add("data size", metadata.data.as_ref().map(|data| data.end - data.start));
    fields.add("feat offset", metadata.data.as_ref().map(|data| data.end));
    describe_machine(features, &mut fields);
    let arguments = features.get(Feature::CMDLINE).map(|mut bytes| bytes.list(Cursor::string));
    fields.add("cmdline", arguments.map(|arguments| arguments.join(" ")));
    for event in events.all.values() {
        fields.add("event", Some(describe_event(event)));
    }
    fields.add("pmu mappings", features.get(Feature::PMU_MAPPINGS).map(units));
    if let Some(mut section) = features.get(Feature::GROUP_DESC) {
        for group in section.list(|group| describe_group(group, events)) {
            fields.add("group", Some(group));
        }
    }
    describe_times(features, &mut fields);
    fields.add("compressed", features.get(Feature::COMPRESSED).and_then(compression));
    for (unit, capabilities) in features.capabilities() {
        let pairs = capabilities.iter().map(|(name, value)| format!("{name}={value}"));
        fields.add(format!("{unit} pmu capabilities"), Some(join(pairs, ", ")));
    }
    fields.0
}

fn describe_machine(features: &Features, fields: &mut Fields) {
    fields.add("hostname", features.text(Feature::HOSTNAME));
    fields.add("os release", features.os_release());
    fields.add("perf version", features.text(Feature::VERSION));
    fields.add("arch", features.arch());
    let cpus = |offset| features.get(Feature::NRCPUS)?.at(offset)?.u32();
    fields.add("nrcpus online", cpus(4));
    fields.add("nrcpus avail", cpus(0));
    fields.add("cpudesc", features.text(Feature::CPUDESC));
    fields.add("cpuid", features.cpuid());
    let memory = features.get(Feature::TOTAL_MEM).and_then(|mut bytes| bytes.u64());
    fields.add("total memory", memory.map(|size| format!("{size} kB")));
}

fn describe_times(features: &Features, fields: &mut Fields) {
    let seconds =
        |time: u64| format!("{}.{:06}", time / 1_000_000_000, time % 1_000_000_000 / 1000);
    let span = features.get(Feature::SAMPLE_TIME).and_then(|mut span| span.u64().zip(span.u64()));
    if let Some((first, last)) = span.filter(|&span| span != (0, 0)) {
        fields.add("time of first sample", Some(seconds(first)));
        fields.add("time of last sample", Some(seconds(last)));
        let milliseconds = Time(last).seconds_since(Time(first)) * 1e3;
        fields.add("sample duration", Some(format!("{milliseconds:.3} ms")));
    }
    let resolution = features.get(Feature::CLOCKID).and_then(|mut bytes| bytes.u64());
    let frequency = resolution.and_then(|nanoseconds| 1000u64.checked_div(nanoseconds));
    fields.add("clockid frequency", frequency.map(|frequency| format!("{frequency} MHz")));
    let clock = features.get(Feature::CLOCK_DATA).and_then(|bytes| bytes.at(4)?.u32());
    if let Some((id, (wall, own))) = clock.zip(features.reference_time()) {
        let names = "realtime monotonic - - monotonic_raw - - boottime - - - tai";
        let name =
            names.split(' ').nth(id as usize).filter(|&name| name != "-").unwrap_or("unknown");
        fields.add("clockid", Some(format!("{name} ({id})")));
        let date = local_time((wall / 1_000_000_000).cast_signed(), "%F %T");
        let line = |date| format!("{date} = {} (TOD) = {own} ({name})", seconds(wall));
        fields.add("reference time", date.map(line));
    }
}

fn describe_event(event: &Event) -> String {
    let attr = &event.attr;
    let mut parts = Fields::default();
    let number = |value: u64| (value != 0).then_some(value);
    let hex = |value| number(value).map(|value| format!("{value:#x}"));
    parts.add("name", Some(&event.name));
    parts.add("id", (!event.ids.is_empty()).then(|| format!("{{ {} }}", join(&event.ids, ", "))));
    parts.add("type", number(attr.kind.into()));
    parts.add("size", number(attr.size.into()));
    parts.add("config", hex(attr.config));
    parts.add("{ sample_period, sample_freq }", number(attr.rate));
    parts.add("sample_type", Some(bit_names(attr.sample_type.bits(), SAMPLE_FIELDS)));
    parts.add("read_format", Some(bit_names(attr.read_format, READ_FIELDS)));
    for (bit, name) in FLAGS.split(' ').enumerate().filter(|&(_, name)| name != "-") {
        let is_precision = name == "precise_ip";
        let value =
            if is_precision { attr.precise_ip.into() } else { attr.flags.bits() >> bit & 1 };
        parts.add(name, number(value));
    }
    parts.add("{ bp_addr, config1 }", hex(attr.config1));
    parts.add("branch_sample_type", Some(bit_names(attr.branch_sample_type.bits(), BRANCH_KINDS)));
    parts.add("sample_regs_user", hex(attr.user_registers));
    parts.add("sample_stack_user", number(attr.user_stack_size.into()));
    parts.add("clockid", attr.flags.contains(AttrFlags::USE_CLOCKID).then_some(attr.clock));
    parts.add("sample_max_stack", number(attr.max_stack.into()));
    join(parts.0.iter().map(|(name, value)| format!("{name} = {value}")), ", ")
}

fn describe_group(bytes: &mut Cursor, events: &Events) -> Option<String> {
    let name = bytes.string()?;
    let leader = bytes.u32()?;
    let count = bytes.u32()?;
    let members =
        events.all.iter().skip_while(|&(id, _)| id != EventId(leader)).take(count as usize);
    let name = if name == "{anon_group}" { "" } else { &name };
    Some(format!("{name}{{{}}}", join(members.map(|(_, event)| &event.name), ",")))
}

fn units(mut section: Cursor) -> String {
    let units = section.list(|unit| unit.u32().zip(unit.string()));
    join(units.iter().map(|(kind, name)| format!("{name} = {kind}")), ", ")
}

fn compression(mut section: Cursor) -> Option<String> {
    let [_version, _kind, level, ratio] = [(); 4].map(|()| section.u32());
    Some(format!("Zstd, level = {}, ratio = {}", level?, ratio?))
}

fn bit_names(bits: u64, names: &str) -> String {
    let set = names.split(' ').enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
    join(set.map(|(_, name)| name), "|")
}

fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn local_time(seconds: i64, format: &str) -> Option<String> {
    let time = Timestamp::from_second(seconds).ok()?.to_zoned_datetime(TimeZone::system());
    Some(time.strftime(format).to_string())
}
