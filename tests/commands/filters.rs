//! The flags that select samples.

use crate::support::{Event, Folder, Perf, field};
use crate::{items, json, run, squeezed, text};

/// The answers are the sums of `perf report -n --no-children --sort comm,pid,dso FLAGS` in perf 6.1.
/// With fewer sort keys, perf filters rows that it has already merged.
#[test]
fn totals_are_perfs() {
    for (case, flags, samples) in [
        ("x86-reuse", "--tid 10013", 284),
        ("x86-reuse", "--tid 10013,10014", 571),
        ("x86-reuse", "--pid 10023", 728),
        ("x86-reuse", "--pid 9865", 2664),
        ("x86-reuse", "--time 1501.870731572,1502.012895171", 242),
        ("x86-reuse", "--time 1503.5,", 891),
        ("x86-reuse", "--time 10%-50%", 1355),
        ("x86-reuse", "--time 10%/2", 330),
        ("x86-reuse", "--time 10%/1,10%/5", 559),
        ("x86-reuse", "--tid 9865 --time 1503.3,1503.9", 436),
        ("x86-reuse", "--dsos reuse", 1),
        ("x86-reuse", "--dsos [kernel.kallsyms]", 151),
        ("x86-native-threads", "--tid 11770", 6),
        ("x86-native-threads", "--tid 11777", 797),
        ("x86-native-threads", "--time 1569.6,1569.7", 451),
        ("x86-native-threads", "--time 10%-50%", 652),
        ("x86-native-threads", "--time 10%/2", 147),
        ("x86-native-threads", "--dsos libhash.so", 159),
        ("x86-native-threads", "--dsos app,libhash.so", 1434),
        ("x86-native-threads", "--dsos [kernel.kallsyms]", 153),
        ("x86-native-threads", "--comms app", 1586),
    ] {
        let event = &json(case, &format!("report {flags}"))["events"][0];
        let rows: u64 =
            items(&event["symbols"]).iter().map(|row| row["samples"].as_u64().unwrap()).sum();
        assert_eq!((event["samples"].as_u64(), rows), (Some(samples), samples), "{case} {flags}");
    }
}

#[test]
fn as_in_perf_a_thread_filter_hides_samples_and_a_time_filter_removes_them() {
    let share = |flags| {
        let rows = squeezed(&text("x86-reuse", &format!("report -q --sort tid {flags}")));
        rows[0].split(' ').next().unwrap().to_owned()
    };
    assert_eq!(share("--tid 10013"), "8.37%");
    assert_eq!(share("--tid 10013 --percentage relative"), "100.00%");
    assert_eq!(share("--tid 9865 --time 1503.3,1503.9"), "57.22%");
}

#[test]
fn a_filter_applies_to_the_instructions() {
    let samples = |flags| {
        let function = &json("x86-reuse", &format!("annotate inherited {flags}"))["functions"][0];
        let each = items(&function["instructions"]).iter().map(|i| i["samples"].as_u64().unwrap());
        each.sum::<u64>()
    };
    let parent = samples("--pid 9865");
    let child = samples("--pid 10023");
    assert!(0 < parent && parent < child);
    assert_eq!(parent + child, 816);
}

#[test]
fn samples_are_grouped_by_thread() {
    let report = json("x86-reuse", "report --sort tid");
    let groups: Vec<_> = (items(&report["events"][0]["groups"]).iter())
        .map(|group| format!("{} {}", group["tid"], group["samples"]))
        .collect();
    assert_eq!(groups, ["9865 2093", "10023 728", "10014 287", "10013 284"]);
}

#[test]
fn a_filter_that_matches_nothing_says_how_to_undo_it() {
    for (flags, hint) in [
        ("--tid 1", "The filter is thread 1: widen it or drop its flag"),
        ("--time 1,2", "outside the recording's 1501.397"),
        ("--cpu 0", "perf record --sample-cpu"),
    ] {
        let (status, out, err) = run("x86-reuse", &format!("report {flags}"));
        assert!(status == 0 && out.lines().all(|line| line.starts_with('#')), "{out}");
        assert!(err.contains(hint), "{err}");
    }
}

/// Each row's total, as `perf report --children -g none` has it.
#[test]
fn totals_keep_their_callees_under_an_object_filter_and_other_sort_keys() {
    let has = |flags, row: &str| {
        let rows = squeezed(&text("x86-native", &format!("report -q --children {flags}")));
        assert!(rows.iter().any(|line| line.ends_with(row)), "{flags}: {rows:#?}");
        rows
    };
    let rows = has("-d app", "42.52% 2 app main");
    assert!(rows.iter().all(|row| row.contains(" app ")), "{rows:#?}");
    has("--sort comm,dso,sym", "42.52% 2 app app main");
    has("--sort dso", "99.12% 2,009 app");
    let folded = text("x86-native", "report --folded -d libhash.so");
    let counts =
        folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), 195);
}

#[test]
fn a_thread_goes_by_its_last_name_whatever_the_order_of_the_file() {
    let out = text("x86-native-threads", "report --sort tid --tid 11777");
    assert!(out.contains("thread 11777 (app)") && out.contains("11777 app"), "{out}");
}

#[test]
fn a_time_filter_needs_times() {
    let timeless = Event { fields: field::IP | field::TID, ..Event::named("cpu-clock") };
    let folder = Folder::with(Perf::of(timeless).hit(0, 7, 0x1000).file());
    let output = folder.run(&["report", "--time", "10%-50%"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("have no times; drop --time"));
}

#[test]
fn filters_on_symbols_choose_rows() {
    let names = |flags| -> Vec<_> {
        let rows = squeezed(&text("ppc64-user", &format!("report -q --children {flags}")));
        rows.iter().map(|row| row.rsplit(' ').next().unwrap().to_owned()).collect()
    };
    assert_eq!(names("-S interpret,main"), ["main", "interpret"]);
    assert_eq!(names("--symbol-filter op_"), ["op_scale", "op_add", "op_rotate", "op_odd"]);
    assert!(names("-U")[0] == "main" && !names("-U").contains(&"[unknown]".into()));
}
