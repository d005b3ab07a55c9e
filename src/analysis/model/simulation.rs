//! The report that `llvm-mca -json` writes.

use serde::Deserialize;

/// A port counts as a bottleneck if it is busy for at least this fraction of `port_cycles`.
const BOTTLENECK_SHARE: f64 = 0.9;

/// How many iterations of a loop are simulated.
#[derive(Clone, Copy)]
pub struct Iterations {
    /// The report has the times of these first ones, which also fill the pipeline.
    pub timed: u32,
    /// These follow, and give the cycles per iteration.
    pub steady: u32,
}

/// The result for one loop. See [`super::Model`] for the fields that it shares.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(serde::Serialize))]
pub struct Simulation {
    pub tool: String,
    #[serde(skip)]
    pub is_stored: bool,
    pub cpu: &'static str,
    pub cycles: f64,
    pub port_cycles: f64,
    pub busiest: Vec<String>,
    /// By position on the hot path.
    pub latencies: Vec<u32>,
    /// The times of each instruction in the first few iterations, in order of execution.
    pub timeline: Vec<Times>,
}

/// The cycles in which an instruction had its inputs, and in which it started.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(serde::Serialize))]
pub struct Times {
    pub ready: i32,
    pub issued: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    code_regions: Vec<Region>,
    target_info: TargetInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TargetInfo {
    resources: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Region {
    summary_view: Summary,
    instruction_info_view: List<Info>,
    resource_pressure_view: List<Pressure>,
    timeline_view: List<TimelineRow>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TimelineRow {
    cycle_ready: i32,
    cycle_issued: i32,
    cycle_retired: u32,
}

#[derive(Deserialize)]
struct List<T> {
    #[serde(alias = "InstructionList", alias = "ResourcePressureInfo", alias = "TimelineInfo")]
    items: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Summary {
    total_cycles: u32,
    block_r_throughput: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Info {
    latency: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pressure {
    /// The index after the last instruction stands for the sum over all instructions.
    instruction_index: usize,
    resource_index: usize,
    resource_usage: f64,
}

impl Simulation {
    /// Returns `None` unless `json` is a report on loops with exactly these numbers of instructions.
    pub fn read_all(
        json: &str,
        lens: &[usize],
        iterations: Iterations,
        tool: &str,
        cpu: &'static str,
    ) -> Option<Vec<Self>> {
        let Report { code_regions, target_info } = serde_json::from_str(json).ok()?;
        if code_regions.len() != lens.len() {
            return None;
        }
        let read =
            |(region, &len)| Self::read(region, &target_info, len, iterations, tool.into(), cpu);
        code_regions.into_iter().zip(lens).map(read).collect()
    }

    fn read(
        region: Region,
        target_info: &TargetInfo,
        len: usize,
        iterations: Iterations,
        tool: String,
        cpu: &'static str,
    ) -> Option<Self> {
        let summary = region.summary_view;
        let infos = region.instruction_info_view.items;
        if infos.len() != len {
            return None;
        }
        let timeline = region.timeline_view.items;
        // Cycles are numbered from 0.
        let warm_up = timeline.iter().map(|row| row.cycle_retired).max()?.saturating_add(1);
        let limits = |it: &&Pressure| {
            it.instruction_index == len
                && it.resource_usage >= BOTTLENECK_SHARE * summary.block_r_throughput
        };
        let pressures = region.resource_pressure_view.items.iter().filter(limits);
        let names = pressures.filter_map(|it| target_info.resources.get(it.resource_index));
        // The units of one port are numbered after a dot, in some versions by a raw byte.
        let mut busiest: Vec<String> =
            names.filter_map(|name| name.split('.').next()).map(Into::into).collect();
        busiest.dedup();
        Some(Self {
            tool,
            is_stored: false,
            cpu,
            cycles: f64::from(summary.total_cycles.checked_sub(warm_up)?)
                / f64::from(iterations.steady),
            port_cycles: summary.block_r_throughput,
            busiest,
            latencies: infos.iter().map(|info| info.latency).collect(),
            timeline: timeline
                .iter()
                .map(|row| Times { ready: row.cycle_ready, issued: row.cycle_issued })
                .collect(),
        })
    }
}
