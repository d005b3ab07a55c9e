//! The JSON of memory samples. Each field is present only if the samples have it.

use serde::Serialize;

use crate::query::{Accesses, DataSymbol};

#[derive(Default, Serialize)]
pub(super) struct MemorySamples {
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<f64>,
    /// The number of samples that `latency` is the mean of.
    #[serde(skip_serializing_if = "Option::is_none")]
    latency_samples: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    data_sources: Vec<DataSource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    data: Vec<Data>,
}

#[derive(Serialize)]
struct DataSource {
    source: String,
    samples: u64,
}

#[derive(Serialize)]
struct Data {
    symbol: Option<String>,
    mapping: String,
    samples: u64,
    #[serde(flatten)]
    memory: MemorySamples,
}

impl MemorySamples {
    pub fn new(accesses: &Accesses, data: Vec<(DataSymbol, Accesses)>) -> Self {
        let source = |(name, samples): (&str, u64)| DataSource { source: name.into(), samples };
        let place = |(DataSymbol { symbol, mapping }, own): (_, Accesses)| Data {
            symbol,
            mapping,
            samples: own.samples,
            memory: Self::new(&own, Vec::new()),
        };
        Self {
            latency: accesses.mean_latency(),
            latency_samples: (accesses.timed > 0).then_some(accesses.timed),
            data_sources: accesses.sources().into_iter().map(source).collect(),
            data: data.into_iter().map(place).collect(),
        }
    }
}
