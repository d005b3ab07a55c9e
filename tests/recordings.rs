//! Every recording in tests/data/recordings gives the numbers of its `expected` tables.

pub mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use linux_perf_data::linux_perf_event_reader::RecordType;
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use serde_json::Value;

type Row = BTreeMap<String, String>;

struct Case(PathBuf);

impl Case {
    fn named(name: &str) -> Self {
        Self(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings").join(name))
    }

    fn all() -> Vec<Self> {
        let folders = fs::read_dir(Self::named("").0).unwrap().map(|entry| entry.unwrap().path());
        let cases: Vec<_> = folders.filter(|folder| folder.is_dir()).map(Self).collect();
        assert!(cases.len() > 20);
        cases
    }

    fn expected(&self, name: &str) -> String {
        let path = self.0.join("expected").join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"))
    }

    /// A case without binaries resolves only generated code. No table is empty.
    fn table(&self, name: &str) -> Vec<Row> {
        let text = self.expected(name);
        let mut lines = text.lines().map(|line| line.split('\t').map(String::from));
        let titles: Vec<_> = lines.next().into_iter().flatten().collect();
        let rows = lines.map(|cells| titles.iter().cloned().zip(cells).collect::<Row>());
        let has_binaries = self.0.join("symfs").is_dir();
        let is_known = |row: &Row| has_binaries || row.get("dso").is_none_or(|dso| dso == "[jit]");
        let rows = Vec::from_iter(rows.filter(is_known));
        assert!(!rows.is_empty(), "{:?} {name}", self.0);
        rows
    }

    fn text(&self, args: &[&str]) -> String {
        let symfs: &[&str] =
            if self.0.join("symfs").is_dir() { &["--symfs", "symfs"] } else { &[] };
        let output = support::jittui(&self.0).args(args).args(symfs).output().unwrap();
        assert!(
            output.status.success(),
            "{:?}: {}",
            self.0,
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[args, &["--json"]].concat())).unwrap()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn sum<'a>(rows: impl Iterator<Item = &'a Value>, field: &str) -> u64 {
    rows.map(|row| row[field].as_u64().unwrap()).sum()
}

/// Events are compared without their modifiers, which differ between versions of perf.
fn event<'a>(report: &'a Value, row: &Row) -> &'a Value {
    let base = |name: &str| name.split([':', '/']).next().map(String::from);
    let is_it = |event: &&Value| base(event["name"].as_str().unwrap()) == base(&row["event"]);
    items(&report["events"]).find(is_it).unwrap()
}

fn symbols<'a>(report: &'a Value, row: &Row) -> impl Iterator<Item = &'a Value> {
    let symbols = items(&event(report, row)["symbols"]);
    symbols.filter(|symbol| symbol["dso"] == row["dso"] && symbol["symbol"] == row["symbol"])
}

#[test]
fn events_and_symbols_have_their_samples() {
    for case in Case::all() {
        let report = case.json(&["report"]);
        for field in ["samples", "period"] {
            for row in case.table("totals.tsv") {
                let event = event(&report, &row);
                let expected = row[field].parse::<u64>().unwrap();
                assert_eq!(event[field], expected, "{:?} {row:?}", case.0);
                assert_eq!(sum(items(&event["symbols"]), field), expected, "{:?} {row:?}", case.0);
            }
            for row in case.table("symbols.tsv") {
                assert_eq!(
                    sum(symbols(&report, &row), field).to_string(),
                    row[field],
                    "{:?} {row:?}",
                    case.0
                );
            }
        }
    }
}

#[test]
fn callers_have_their_totals() {
    for name in ["native", "native-dwarf", "native-killed", "native-pipe", "native-zstd", "reuse"] {
        let case = Case::named(&format!("x86-{name}"));
        // With a limit, the chains stay as perf has them: no skipped caller is put in.
        let report = case.json(&["report", "--max-stack", "1000"]);
        // perf reached `_start` through a C library that the cases do not include.
        for row in case.table("children.tsv").iter().filter(|row| row["symbol"] != "_start") {
            let total = sum(symbols(&report, row), "total_samples");
            assert_eq!(total.to_string(), row["samples"], "{:?} {row:?}", case.0);
        }
    }
}

#[test]
fn a_caller_that_perf_skips_has_the_share_that_stack_dumps_give_it() {
    let share = |name| {
        let event = &Case::named(name).json(&["report"])["events"][0];
        let mut rows = event["symbols"].as_array().unwrap().iter();
        let row = rows.find(|row| row["symbol"] == "demo::square_corner<double, 40>").unwrap();
        100 * row["total_samples"].as_u64().unwrap() / event["samples"].as_u64().unwrap()
    };
    assert_eq!(["x86-native", "x86-native-dwarf"].map(share), [9, 9]);
}

#[test]
fn instructions_have_their_samples() {
    // x86-xbyak has a perf map and no binaries, and so no code.
    for case in Case::all().into_iter().filter(|case| !case.0.ends_with("x86-xbyak")) {
        let report = case.json(&["report"]);
        let mut expected = BTreeMap::<_, BTreeMap<_, u64>>::new();
        for row in case.table("instructions.tsv") {
            let offset = u64::from_str_radix(row["offset"].trim_start_matches("0x"), 16).unwrap();
            let event = event(&report, &row)["name"].as_str().unwrap();
            let function = (row["dso"].clone(), row["symbol"].clone(), offset);
            expected.entry(event).or_default().insert(function, row["samples"].parse().unwrap());
        }
        for (event, expected) in expected {
            let mut found = BTreeMap::new();
            for function in items(&case.json(&["annotate", "--all", "--event", event])["functions"])
            {
                let [dso, symbol] =
                    ["dso", "symbol"].map(|field| function[field].as_str().unwrap());
                let is_listed = expected.keys().any(|key| key.0 == dso && key.1 == symbol);
                for instruction in
                    items(&function["instructions"]).filter(|i| is_listed && i["samples"] != 0)
                {
                    let key = (
                        dso.to_owned(),
                        symbol.to_owned(),
                        instruction["offset"].as_u64().unwrap(),
                    );
                    *found.entry(key).or_default() += instruction["samples"].as_u64().unwrap();
                }
            }
            assert_eq!(found, expected, "{:?} {event}", case.0);
        }
    }
}

#[test]
fn each_load_has_its_own_samples() {
    for case in ["arm64-jit", "ppc64-jit"].map(Case::named) {
        let loads = case.table("jit-loads.tsv").into_iter().filter(|row| row["samples"] != "0");
        let mut expected =
            Vec::from_iter(loads.map(|row| format!("{} {}", row["address"], row["samples"])));
        let annotated = case.json(&["annotate", "--all"]);
        let line = |f: &Value| {
            format!(
                "{} {}",
                f["address"].as_str().unwrap(),
                sum(items(&f["instructions"]), "samples")
            )
        };
        let generated = items(&annotated["functions"])
            .filter(|f| f["dso"] == "[jit]" && f["symbol"] != "[unknown]");
        let mut found = Vec::from_iter(generated.map(line));
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{:?}", case.0);
    }
}

#[test]
fn reused_code_has_the_name_that_the_program_itself_logged_for_the_time() {
    let case = Case::named("x86-reuse");
    let mut checked = 0;
    for line in case.expected("timeline.txt").lines() {
        let [_, tid, start, end, name] = Vec::from_iter(line.splitn(5, ' '))[..] else {
            panic!("{line}")
        };
        let seconds =
            |time: &str| format!("{}.{}", &time[..time.len() - 9], &time[time.len() - 9..]);
        let times = format!("{},{}", seconds(start), seconds(end));
        let report = case.json(&["report", "--tid", tid, "--time", &times]);
        for row in items(&report["events"][0]["symbols"])
            .filter(|row| row["dso"] == "[jit]" && row["samples"] != 0)
        {
            assert_eq!(row["symbol"], name, "{line}");
            checked += row["samples"].as_u64().unwrap();
        }
    }
    assert_eq!(checked, 3228);
}

#[test]
fn headers_say_what_perfs_say() {
    const LABELS: [&str; 14] = [
        "data size",
        "hostname",
        "os release",
        "perf version",
        "arch",
        "nrcpus online",
        "cpudesc",
        "cpuid",
        "total memory",
        "cmdline",
        "event",
        "pmu mappings",
        "time of last sample",
        "cpu pmu capabilities",
    ];
    let words = |line: &str| {
        line.replace(':', " ")
            .split_whitespace()
            .filter(|word| !["#", ","].contains(word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for name in [
        "ppc64-jit",
        "ppc64le-user",
        "arm64-user",
        "arm64-jit",
        "arm32-user",
        "ppc64-user",
        "ppc64-pipe",
    ] {
        let case = Case::named(name);
        let ours: Vec<_> = case.text(&["report", "--header-only"]).lines().map(words).collect();
        let perfs = case.expected("header.txt");
        let compared = perfs
            .lines()
            .map(words)
            .filter(|line| LABELS.iter().any(|label| line.starts_with(label)))
            // perf prints zeros for what a pipe does not say.
            .filter(|line| {
                !["data size 0", "time of last sample 0.000000"].contains(&line.as_str())
            });
        assert!(
            compared
                .inspect(|line| assert!(ours.contains(line), "{name}: {line}\n{ours:#?}"))
                .count()
                > 10
        );
    }
}

#[test]
fn another_reader_counts_as_many_samples() {
    for name in
        ["x86-native", "x86-native-two-events", "x86-native-dwarf", "x86-reuse", "ppc64-user"]
    {
        let case = Case::named(name);
        let mut reader =
            PerfFileReader::parse_file(fs::File::open(case.0.join("perf.data")).unwrap()).unwrap();
        let mut counts = vec![0; reader.perf_file.event_attributes().len()];
        while let Some(record) = reader.record_iter.next_record(&mut reader.perf_file).unwrap() {
            if let PerfFileRecord::EventRecord { attr_index, record } = record {
                counts[attr_index] += u64::from(record.record_type == RecordType::SAMPLE);
            }
        }
        let report = case.json(&["report"]);
        let ours = items(&report["events"]).map(|event| event["samples"].as_u64().unwrap());
        assert_eq!(ours.collect::<Vec<_>>(), counts, "{name}");
    }
}

#[test]
fn every_run_gives_the_same_output() {
    let case = Case::named("x86-reuse");
    assert_eq!(
        case.text(&["annotate", "--all", "--json"]),
        case.text(&["annotate", "--all", "--json"])
    );
}
